"""Taking back what was learned: undoing updates, and forgetting rows."""

import numpy as np

from weightd.actions.context import Service
from weightd.actions.learning.catch_up import CatchUp
from weightd.actions.training.runs import get_run
from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Dataset
from weightd.core.labels import Label, spelling
from weightd.errors import Conflict, NotFound, listed
from weightd.schema import Json
from weightd.store import (
    Connection,
    Row,
    examples,
    journal,
    models,
    receipts,
    runs,
    snapshots,
    versions,
)
from weightd.store.packing import numbers_in, ranges_of


def undo(service: Service, name: str, to: int | None) -> Json:
    """Keep the active version's first `to` updates, and set the later ones' rows aside."""
    with service.database.write() as connection:
        model = models.get(connection, name, locked=True)
        head = versions.head(connection, name)
        kept = head.updates - 1 if to is None else to
        if not 0 <= kept <= head.updates:
            raise Conflict(
                f"Version {head.number} has {head.updates} updates. Rows that a run trained on "
                "are taken back by `forget`, or by setting an earlier `active_version`."
            )
        if undone := journal.outline(connection, head.version_id)[kept:]:
            erased = numbers_in([span for update in undone for span in update.examples])
            examples.set_aside(connection, (update.batch_id for update in undone))
            runs.restart_open(connection, model.id, int(erased.min()))
            for version in versions.all_of(connection, model.id):
                _replay_without(service, connection, model, version, erased)
            models.change(connection, model)
    return {"model": name, "version": head.number, "updates": kept}


def forget(service: Service, name: str, ids: list[Label], wait: float) -> Json:
    """Erase the rows with `ids` and every version that learned from them.

    The active version answers until the run that replaces it ends, however that ends.
    """
    unseen = set(wanted := {spelling(id): id for id in ids})

    def keep(data: Dataset) -> Flags:
        spelled = [None if id is None else spelling(id) for id in data.ids or [None] * len(data)]
        unseen.difference_update(spelled)
        return np.array([id not in wanted for id in spelled])

    run_id = None
    with service.database.write() as connection:
        model = models.get(connection, name, locked=True)
        if not len(erased := examples.erase_rows(connection, model.id, keep)):
            raise NotFound(f"The model {name!r} has no example with the ids {listed(ids)}.")
        runs.restart_open(connection, model.id, int(erased.min()))
        receipts.strip_results(connection, model.id)
        runs.scrub(connection, model.id)
        examples.scrub_reports(connection, model.id)
        for version in versions.all_of(connection, model.id):
            trained = np.isin(erased, snapshots.trained_on(connection, version.id)).any()
            if not trained and _first_update_with(connection, version, erased) is None:
                continue
            if not trained and not version.training_set and version.source != "learn":
                # No run could bring back weights that were set by hand or imported bare.
                _replay_without(service, connection, model, version, erased)
            elif version.number != model.active_version:
                versions.purge(connection, version)
            else:
                run_id = _replace(connection, model, version)
        models.change(connection, model)
    reply = {"model": name, "forgotten": len(erased), "unknown_ids": [wanted[id] for id in unseen]}
    if run_id is None:
        service.database.reclaim(rewrite=True)
        return reply
    return get_run(service, run_id, wait, must_succeed=True) | reply


def _replace(connection: Connection, model: Row, version: Row) -> int:
    """Queue a run with the version's own settings and rows, not with the model's latest."""
    learned = ranges_of(snapshots.trained_on(connection, version.id))
    learned += [
        span for update in journal.outline(connection, version.id) for span in update.examples
    ]
    run_id = runs.create(
        connection,
        model_id=model.id,
        training_set=version.training_set,
        end_example=model.next_example,
        settings=version.recipe,
        replaces=learned,
    )
    versions.change(connection, version.id, doomed_by=version.doomed_by or run_id)
    return run_id


def _first_update_with(connection: Connection, version: Row, erased: Longs) -> int | None:
    """The place in the version's journal of the first update that learned an erased row."""
    rising = np.sort(erased)
    for place, update in enumerate(journal.outline(connection, version.id)):
        if np.diff(np.searchsorted(rising, update.examples)).any():
            return place
    return None


def _replay_without(
    service: Service, connection: Connection, model: Row, version: Row, erased: Longs
) -> None:
    """Rewind a version to before the erased rows, and teach it again what came after."""
    if (kept := _first_update_with(connection, version, erased)) is None:
        return
    if not kept and version.source == "learn":
        # Its vocabulary and scaling came from those rows, so nothing of it is left.
        versions.purge(connection, version)
        return
    later = journal.outline(connection, version.id)[kept:]
    journal.rewind(connection, version.id, kept)
    catch_up = CatchUp(model.name, version.number, service.config, [])
    for update in later:
        catch_up.teach(connection, update.batch_id, version.seen)
