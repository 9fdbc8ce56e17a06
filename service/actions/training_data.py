"""Reading the data of a `train` call, and putting a run's stored examples together."""

from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np

from service.core.dataset import Columns, Dataset, concatenate
from service.errors import Conflict, Invalid, quoted
from service.formats.matching import match_columns
from service.formats.options import RoleOptions
from service.formats.roles import assign_roles
from service.formats.table import Table
from service.limits import Limits
from service.schema import Json
from service.store import Connection, Row, examples

_ROLE_OPTIONS = frozenset(RoleOptions().fields)


@dataclass(frozen=True)
class Batch:
    """Rows to store. `reading` has the role options in force, and a `report` for the run."""

    data: Dataset
    reading: Json


def role_options(options: Json) -> Json:
    return {key: value for key, value in options.items() if key in _ROLE_OPTIONS}


def read_new_set(
    table: Table, options: Json, model: Row, stored: list[Row], limits: Limits
) -> Batch:
    """Without role options, those of the set that is replaced hold again if they fit."""
    input_type = model.input.get("type")
    given = role_options(options)
    assigned = None
    if not given and stored and (earlier := stored[0].reading["options"]):
        with suppress(Invalid):
            assigned, given = assign_roles(table, earlier, input_type), earlier
    columns, left_out = assigned or assign_roles(table, given, input_type)
    return _batch(table, columns, given, left_out, limits)


def read_addition(table: Table, options: Json, stored: list[Row], limits: Limits) -> Batch:
    """More rows for a training set, in its columns' roles."""
    columns = Columns(**stored[0].roles)
    separator = stored[0].reading["options"].get("label_separator")
    given = ({"label_separator": separator} if separator else {}) | role_options(options)
    used = {*columns.inputs, *columns.targets, columns.label, columns.id, columns.group}
    read = {table.find(name) for name in (*filter(None, used), "text", "label", "target", "id")}
    unused = [name for name in table.cells if name not in read]
    left_out = dict.fromkeys(unused, "the training set has no such column")
    batch = _batch(table, columns, given, left_out, limits)
    require_answers(batch.data)
    return batch


def require_answers(data: Dataset) -> None:
    """Refuse rows that lack the labels or targets that their model learned from."""
    if data.columns.label and data.labels is None:
        raise Invalid(f"The data has no labels. Send the column {quoted(data.columns.label)}.")
    if data.columns.targets and data.targets is None:
        raise Invalid(f"The data has no targets. Send the columns {data.columns.targets}.")


def assemble(connection: Connection, stored: list[Row], added: Dataset | None = None) -> Dataset:
    """The rows that a run trains on."""
    parts = [examples.read(connection, batch) for batch in stored]
    if added is not None:
        parts.append(added)
    if not parts:
        raise Conflict("The model has no stored examples to train on. Send data.")
    return concatenate(parts)


def _batch(
    table: Table, columns: Columns, options: Json, left_out: dict[str, str], limits: Limits
) -> Batch:
    data = match_columns(table, columns, options, limits)
    if gaps := int(np.count_nonzero(np.isnan(data.numbers))):
        table.notes.append(f"Missing cells among the numbers: {gaps:,}.")
    report = {"columns": asdict(columns), "left_out": left_out, "notes": table.notes}
    return Batch(data, {"options": options, "report": report})
