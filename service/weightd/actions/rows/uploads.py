"""Reading a call's rows in the light of the model's earlier uploads."""

from contextlib import suppress

from weightd.core.dataset import Columns
from weightd.engine.reading import Batch, read_addition, read_training_rows, role_options
from weightd.errors import Invalid
from weightd.formats.roles import assign_roles, named
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json
from weightd.store import Row


def read_new_set(
    table: Table, options: Json, model: Row, replaced: Row | None, limits: Limits
) -> Batch:
    """Without role options, those of the `replaced` upload hold again if they fit."""
    input_type = model.input.get("type")
    if not role_options(options) and replaced and (earlier := replaced.reading.get("options")):
        earlier = {key: it for key, it in earlier.items() if key != "ignore"} | _ignored(
            table, earlier
        )
        with suppress(Invalid):
            assign_roles(table, earlier, input_type)
            options = earlier
    return read_training_rows(table, options, input_type, limits)


def _ignored(table: Table, earlier: Json) -> Json:
    """A column that was ignored need not come again."""
    present = []
    for entry in earlier.get("ignore", ()):
        for name in [entry] if table.find(entry) else entry.split(","):
            with suppress(Invalid):
                present += named(table, {"ignore": [name]}, "ignore")
    return {"ignore": present} if present else {}


def read_appended(
    table: Table, options: Json, model: Row, first: Row | None, limits: Limits
) -> Batch:
    """More rows for the training set that has this `first` upload, or its first rows."""
    if first is None:
        return read_new_set(table, options, model, None, limits)
    return read_addition(table, options, Columns(**first.roles), label_separator_of(first), limits)


def label_separator_of(upload: Row) -> str | None:
    separator: str | None = upload.reading.get("options", {}).get("label_separator")
    return separator
