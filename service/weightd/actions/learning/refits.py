"""Fitting a version that has only lessons afresh, whenever its rows have grown by a share.

The fit becomes a checkpoint of the same version. So the updates keep their numbers, and `undo` and
`forget` can still rewind it.
"""

import math

from weightd.core.jobs import resolved_settings
from weightd.core.kinds import KINDS
from weightd.store import Connection, Row, runs, versions

_FEWEST_ROWS, _GROWTH = 32, 1.15


def is_due(rows_before: int, rows: int) -> bool:
    return _stage(rows) > _stage(rows_before)


def _stage(rows: int) -> int:
    return -1 if rows < _FEWEST_ROWS else int(math.log(rows / _FEWEST_ROWS, _GROWTH))


def request_refit(connection: Connection, model: Row, version: Row, end_example: int) -> None:
    """Of the locked model's lessons before that example. An open refit starts again with them."""
    # Weights that were set, or imported and so perhaps set, must not be overwritten.
    fitted = version.source in ("learn", "run")
    if version.recipe["uploads"] != [] or not (fitted and KINDS[model.kind].refits):
        return
    for run in runs.unpublished(connection, model.id):
        if (run.task, run.target) == (runs.REFIT, version.number):
            runs.restart(connection, run.id, end_example=end_example)
            return
    runs.create(
        connection,
        model_id=model.id,
        task=runs.REFIT,
        target=version.number,
        recipe=version.recipe,
        settings=resolved_settings(model.kind, version.recipe),
        end_example=end_example,
    )


def refit_target(connection: Connection, model: Row, run: Row) -> Row | None:
    """The run's version, if it is still active and waits for no repair, which asks again."""
    if model.active_version != run.target:
        return None
    version = versions.get(connection, model, run.target)
    return None if version.tainted or version.stale_from else version
