"""Reading rows to learn from, and putting stored rows together."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import numpy as np

from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Columns, Dataset
from weightd.core.online.corrections import overruled
from weightd.core.online.replay_buffer import Stored, joined
from weightd.errors import Conflict, Invalid, listed, quoted
from weightd.formats.matching import match_columns, table_of
from weightd.formats.options import RoleOptions
from weightd.formats.roles import assign_roles
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json
from weightd.store import Row

_ROLE_OPTIONS = frozenset(RoleOptions().fields)


@dataclass(frozen=True)
class Batch:
    """Rows to store. `reading` has the role options in force, and a `report` for the run."""

    data: Dataset
    reading: Json


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """What a run trains on: rows, their example numbers, and which were taught."""

    data: Dataset
    examples: Longs
    taught: Flags | None
    warnings: list[str]


def role_options(options: Json) -> Json:
    return {key: value for key, value in options.items() if key in _ROLE_OPTIONS}


def read_new_set(
    table: Table, options: Json, model: Row, stored: list[Row], limits: Limits
) -> Batch:
    """Without role options, those of the set that is replaced hold again if they fit."""
    input_type = model.input.get("type")
    given = role_options(options)
    assigned = None
    if not given and stored and (earlier := stored[0].reading.get("options")):
        with suppress(Invalid):
            assigned, given = assign_roles(table, earlier, input_type), earlier
    columns, left_out = assigned or assign_roles(table, given, input_type)
    batch = _batch(table, columns, given, left_out, limits)
    return batch if columns.id else replace(batch, data=replace(batch.data, ids=None))


def read_addition(table: Table, options: Json, stored: list[Row], limits: Limits) -> Batch:
    """More rows for a training set, in its columns' roles."""
    columns = Columns(**stored[0].roles)
    separator = stored[0].reading.get("options", {}).get("label_separator")
    given = ({"label_separator": separator} if separator else {}) | role_options(options)
    return _batch(table, columns, given, unused_columns(table, columns, given), limits)


def unused_columns(table: Table, columns: Columns, options: Json) -> dict[str, str]:
    """The table's columns that have no role among `columns`, each with the reason."""
    named = [*columns.inputs, *columns.targets, columns.label, columns.id, columns.group]
    for option in ("text_column", "label_column", "target_column", "id_column"):
        given = options.get(option, [])
        named += [given] if isinstance(given, str) else given
    if table.cells.keys() <= set(named):
        return {}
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
    table = Table(table.size, table.cells | {name: [None] * table.size for name in lacking})
    return in_roles(table, columns, {}, limits)


def fitting(
    stored: Iterable[Stored], columns: Columns, limits: Limits, warnings: list[str]
) -> Iterator[Stored]:
    """The rows that can take the roles of `columns`. Others stay stored, and get a warning."""
    for part in stored:
        try:
            yield part._replace(data=conformed(part.data, columns, limits))
        except Invalid as error:
            warn_of_misfits(error, warnings)


def warn_of_misfits(error: Exception, warnings: list[str]) -> None:
    warning = f"Some taught rows do not fit this version, and stay stored but unused: {error}"
    if warning not in warnings and len(warnings) < 50:
        warnings.append(warning)


def assemble(stored: Iterable[Stored], limits: Limits) -> TrainingRows:
    """The rows that count, of a training set and the taught rows, given in order of arrival."""
    if not (parts := list(stored)):
        raise Conflict("The model has no stored examples to train on. Send data.")
    columns = next((part for part in parts if not part.taught), parts[-1]).data.columns
    warnings: list[str] = []
    data, numbers, taught = joined(list(fitting(parts, columns, limits, warnings)))
    if (data.ids or taught.any()) and (stale := overruled(data, taught)).any():
        warnings.append(
            f"Rows that a correction or a later row with the same id overrules: {stale.sum():,}."
            + (
                " If ids may repeat, name their column in `ignore` or `group_column`."
                * bool(data.ids)
            )
        )
        kept = np.flatnonzero(~stale)
        data, numbers, taught = data.take(kept), numbers[kept], taught[kept]
    return TrainingRows(data, numbers, taught if taught.any() else None, warnings)


def _batch(
    table: Table, columns: Columns, options: Json, left_out: dict[str, str], limits: Limits
) -> Batch:
    data = in_roles(table, columns, options, limits)
    if gaps := int(np.count_nonzero(np.isnan(data.numbers))):
        table.notes.append(f"Missing cells among the numbers: {gaps:,}.")
    report = {"columns": asdict(columns), "left_out": left_out, "notes": table.notes}
    return Batch(data, {"options": options, "report": report})
