"""Reading rows to learn from, and giving stored rows the roles of other columns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from weightd.core.dataset import Columns, Dataset
from weightd.core.labels import Label, new_labels, number_key, spelling
from weightd.errors import Invalid, listed, quoted
from weightd.formats.matching import match_columns, table_of
from weightd.formats.options import RoleOptions
from weightd.formats.roles import ADDED_COLUMNS, assign_roles, ids_replace
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json

_ROLE_OPTIONS = frozenset(RoleOptions().fields)


@dataclass(frozen=True)
class Batch:
    """Rows to store. `reading` has the role options in force, and a `report` for the run."""

    data: Dataset
    reading: Json
    #: Whether the caller said that a row replaces an earlier one with its id.
    ids_replace: bool = False
    warnings: Sequence[str] = ()


def answer_columns(columns: Columns, labels: list[Label]) -> Columns:
    """Weights that were set by hand can have labels, but never had a column of them."""
    return replace(columns, label="label") if labels and not columns.label else columns


def role_options(options: Json) -> Json:
    return {key: value for key, value in options.items() if key in _ROLE_OPTIONS}


def read_training_rows(
    table: Table, options: Json, input_type: str | None, limits: Limits
) -> Batch:
    """Rows whose columns get their roles from the `options`, or else by their looks."""
    columns, left_out = assign_roles(table, given := role_options(options), input_type)
    batch = _batch(table, columns, given, left_out, limits)
    return batch if columns.id else replace(batch, data=replace(batch.data, ids=None))


def read_addition(
    table: Table, options: Json, columns: Columns, separator: str | None, limits: Limits
) -> Batch:
    """More rows for a set that has these columns, and whose labels had this separator."""
    given = ({"label_separator": separator} if separator else {}) | role_options(options)
    return _batch(table, columns, given, unused_columns(table, columns, given), limits)


def unused_columns(table: Table, columns: Columns, options: Json) -> dict[str, str]:
    """The table's columns that have no role among `columns`, each with the reason."""
    named = [
        *columns.inputs,
        *columns.targets,
        columns.label,
        columns.id,
        columns.group,
        *ADDED_COLUMNS,
    ]
    for option in ("text_column", "label_column", "target_column", "id_column", "ignore"):
        given = options.get(option, [])
        named += [given] if isinstance(given, str) else given
    if table.cells.keys() <= set(named):
        return {}
    named += [f"target{place}" for place in range(len(columns.targets))]
    used = {table.find(name) for name in (*filter(None, named), "text", "label", "target", "id")}
    return {name: "the model has no such column" for name in table.cells if name not in used}


def left_out_warnings(left_out: dict[str, str]) -> list[str]:
    first = list(left_out.items())[:20]
    return [f"The column {quoted(column)} was left out: {why}." for column, why in first]


def in_roles(table: Table, columns: Columns, options: Json, limits: Limits) -> Dataset:
    """Labels are kept only where they have a role. Rows that lack targets get gaps."""
    data = match_columns(table, columns, options, limits)
    if columns.targets and data.targets is None:
        data = replace(data, targets=np.full((len(data), len(columns.targets)), np.nan))
    return data if columns.label else replace(data, labels=None)


def respelled(data: Dataset, known: list[Label]) -> Dataset:
    """The label "1.50" as the known number 1.5, or the reverse. "1.10" and "1.1" stay apart."""
    cells = data.labels or []
    if data.columns.multi_label or float not in {*map(type, cells), *map(type, known)}:
        return data
    by_number = {number_key(spelling(label)): label for label in known}

    def own(label: Label) -> Label:
        other = by_number.get(key) if (key := number_key(spelling(label))) else None
        return label if other is None or float not in (type(label), type(other)) else other

    changes = {label: own(label) for label in new_labels(cells, known)}
    return replace(data, labels=data.labels and list(map(changes.get, cells, cells, strict=True)))


def conformed(data: Dataset, columns: Columns, limits: Limits) -> Dataset:
    """Stored rows in the roles of a later training set. Columns that they lack are missing."""
    if data.columns == columns:
        return data
    own = data.columns
    if (own.label and columns.targets and not columns.label) or (
        own.targets and columns.label and not own.label
    ):
        raise Invalid("They have labels where it has targets, or the reverse.")
    renamed = replace(own, label=columns.label or own.label, id=columns.id)
    for role in ("texts", "numbers", "targets"):
        ours, theirs = getattr(own, role), getattr(columns, role)
        positional = [f"x{place}" for place in range(len(ours))] in (ours, theirs)
        if len(ours) == len(theirs) and (positional or (len(ours) == 1 and role != "numbers")):
            renamed = replace(renamed, **{role: theirs})
    table = table_of(replace(data, columns=renamed))
    lacking = [name for name in columns.inputs if not table.find(name)]
    if len(lacking) == len(columns.inputs):
        raise Invalid(f"They have none of the columns {listed(lacking)}.")
    table = replace(table, cells=table.cells | {name: [None] * table.size for name in lacking})
    return in_roles(table, columns, {}, limits)


def _batch(
    table: Table, columns: Columns, options: Json, left_out: dict[str, str], limits: Limits
) -> Batch:
    data = in_roles(table, columns, options, limits)
    if gaps := int(np.count_nonzero(np.isnan(data.numbers))):
        table.notes.append(f"Missing cells among the numbers: {gaps:,}.")
    report: Json = {"columns": asdict(columns), "left_out": left_out, "notes": table.notes}
    if unanswered := _unanswered(data):
        report["unlabelled"] = unanswered
        table.notes.append(f"Rows without a label or target: {unanswered:,}.")
    return Batch(
        data, {"options": options, "report": report}, ids_replace(table, options), table.warnings
    )


def _unanswered(data: Dataset) -> int:
    if data.labels is not None:
        return data.labels.count(None)
    return 0 if data.targets is None else int(np.isnan(data.targets).all(axis=1).sum())
