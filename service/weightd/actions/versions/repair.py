"""Asking a trainer to take rows out of a version that has learned them."""

from weightd.core.jobs import resolved_settings
from weightd.store import Connection, Row, runs, versions

#: What holds rows that must go. Updates are learned again, and weights are trained again.
UPDATES, WEIGHTS = "updates", "weights"


def request_repair(
    connection: Connection, model: Row, version: Row, first_update: int | None, tainted: str | None
) -> int:
    """The id of the run. A `tainted` version is deleted if no run repairs it."""
    if first_update is not None:
        versions.mark_stale(connection, version.id, first_update)
    if tainted and version.tainted != WEIGHTS:
        versions.change(connection, version.id, tainted=tainted)
    for run in runs.asked_for(connection, model.id):
        if run.target == version.number:
            runs.restart(connection, run.id)
            return int(run.id)
    return runs.create(
        connection,
        model_id=model.id,
        task=runs.REPAIR,
        target=version.number,
        recipe=version.recipe,
        settings=resolved_settings(model.kind, version.recipe),
        end_example=model.next_example,
    )
