"""Ending and restarting runs, with what that means for the model's rows and versions."""

from functools import partial
from typing import Any

from weightd.actions.rows.recipes import recipe_of
from weightd.core.jobs import resolved_settings
from weightd.schema import Json
from weightd.store import Connection, Row, erasures, models, runs, snapshots, versions


def end_run(connection: Connection, run_id: int, state: str, **values: Any) -> None:
    """Does nothing to a run that has ended. One that did not succeed is taken back."""
    model = models.lock(connection, runs.get(connection, run_id).model_id)
    if (run := runs.get(connection, run_id)).state not in runs.OPEN_STATES:
        return
    runs.end(connection, run_id, state, **values)
    if state != "succeeded" and run.version is None:
        take_back(connection, model, run)
    purge_tainted(connection, model)


def purge_tainted(connection: Connection, model: Row) -> None:
    """Delete the versions with erased rows that no run is going to repair."""
    if tainted := versions.tainted(connection, model.id):
        targets = {run.target for run in runs.asked_for(connection, model.id)}
        for version in tainted:
            if version.number not in targets:
                versions.purge(connection, version)
                erasures.add(connection, rewrite=True)


def take_back(connection: Connection, model: Row, run: Row) -> None:
    """Take what a run brought out of the model's recipe, and out of the runs that build on it.

    `model` is as it was before the run made any version. Without one, it has nothing else to go
    back to, and keeps the upload.
    """
    if run.base is None or run.id <= model.overtaken_run:
        return
    base = run.base
    if model.active_version is None and not any(
        v.run_id != run.id for v in versions.all_of(connection, model.id)
    ):
        base = base | {"uploads": run.recipe["uploads"]}
    if base == run.recipe:
        return
    later = [
        other
        for other in runs.unpublished(connection, model.id)
        if other.id > run.id and other.base is not None
    ]
    uploading = (it for it in later if it.recipe["uploads"] != it.base["uploads"])
    appended = next((it.settings.get("append", False) for it in uploading), False)
    rebased = partial(_rebased, old=run.recipe, new=base, appended=appended)
    models.change(connection, model, **rebased(recipe_of(model)))
    for other in later:
        runs.change(connection, other.id, base=rebased(other.base))
        if other.task == runs.TRAIN and (recipe := rebased(other.recipe)) != other.recipe:
            settings = other.settings | resolved_settings(model.kind, recipe)
            runs.restart(connection, other.id, recipe=recipe, settings=settings)


def _rebased(recipe: Json, old: Json, new: Json, appended: bool) -> Json:
    """`recipe` with what it has from `old` replaced by that of `new`.

    If `old` has no uploads, only `appended` tells whether those of `recipe` were added to them.
    """
    rebased = {}
    for key, own in recipe.items():
        if own == old[key]:
            rebased[key] = new[key]
        elif isinstance(own, list) and own[: len(old[key] or ())] == old[key]:
            if key == "uploads" and not (old[key] or appended):
                continue
            added = own[len(old[key]) :]
            rebased[key] = None if new[key] is None else list(dict.fromkeys(new[key] + added))
    return recipe | rebased


def rows_removed(connection: Connection, model: Row, first_example: int) -> None:
    """Void all work on the locked model that may have read rows which are now undone or erased."""
    models.change(connection, model, removals=model.removals + 1)
    for run in runs.unpublished(connection, model.id):
        # One that is storing its weights may have caught up on later rows.
        if run.end_example > first_example or snapshots.has_staged_checkpoint(connection, run.id):
            runs.restart(connection, run.id)
