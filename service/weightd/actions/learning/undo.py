"""`undo`: taking back updates of the active version."""

from functools import partial

from weightd.actions.context import Service
from weightd.actions.learning.catch_up import CatchUp
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.training.ending import rows_removed
from weightd.actions.training.runs import get_run
from weightd.actions.versions.repair import WEIGHTS, request_repair
from weightd.errors import Conflict
from weightd.schema import Json
from weightd.store import Connection, Row, examples, idempotency, journal, models, versions
from weightd.store.snapshots import Outdated

_TRAINED_ROWS = (
    "Rows that a run trained on are taken back by `forget`, or in an earlier `active_version`."
)


def undo(service: Service, name: str, options: Json, retry: Retry | None) -> Json:
    """If many later lessons must be learned again, a run does that, and the reply includes it."""
    work = partial(_undo, service, name, options, retry)
    reply = once(service, retry, lambda: optimistically(work))
    if "run" not in reply:
        return reply
    # The rows are undone even if the rest cannot train, so that is no refusal.
    run = get_run(service, reply["run"], options["wait"])
    with service.database.read() as connection:
        return _active(connection, name) | {"run": run}


def _undo(service: Service, name: str, options: Json, retry: Retry | None, inline: bool) -> Json:
    with service.database.read() as connection:
        before = models.get(connection, name)
        version = versions.get(connection, before, versions.head(connection, name).number)
        if options.get("version") not in (None, version.number):
            raise Conflict(f"Version {version.number} has gone live since. {_TRAINED_ROWS}")
        undone = _chosen(connection, version, options)
        catch_up = CatchUp.of_stored(service, connection, before, version, undone=undone)
        # A version that `learn` started has its first lesson's labels, vocabulary and scaling.
        first = bool(undone) and not journal.last_before(connection, version.id, undone[0].number)
    unfounded = first and version.source == "learn"
    if undone and inline and not (unfounded or version.tainted or version.stale_from):
        catch_up.prepare()
    with service.database.write() as connection:
        model = models.lock_again(connection, before)
        if (model.removals, model.active_version) != (before.removals, version.number):
            raise Outdated
        if not undone:
            return idempotency.add(connection, retry, _active(connection, name))
        if catch_up.prepared:
            catch_up.finish(connection, model)
        _set_aside(connection, model, undone)
        version = versions.get(connection, model, version.number)
        if catch_up.prepared:
            catch_up.store(connection, model, version)
        elif unfounded and not journal.counting(connection, version.id, 1, version.updates):
            versions.purge(connection, version)
        else:
            run_id = request_repair(
                connection, model, version, None, WEIGHTS if unfounded else None
            )
            return idempotency.add(connection, retry, {"run": run_id})
        reply = idempotency.add(connection, retry, _active(connection, name))
        head = versions.head(connection, name) if catch_up.prepared else None
    if head:
        service.cache.adopt(head, catch_up.state)
    return reply


def _chosen(connection: Connection, version: Row, options: Json) -> list[Row]:
    to, update, last = options["to"], options["update"], version.updates
    if to is not None and to <= last:
        return journal.counting(connection, version.id, to + 1, last)
    if to is None and (
        found := journal.counting(connection, version.id, update or 1, update or last, latest=1)
    ):
        return found
    if update is not None and update <= last:
        raise Conflict(f"Update {update} of version {version.number} is undone or erased already.")
    raise Conflict(f"Version {version.number} has {last} updates. {_TRAINED_ROWS}")


def _set_aside(connection: Connection, model: Row, undone: list[Row]) -> None:
    """Other versions that have learned the rows lose them before they next go live."""
    batch_ids = [update.batch_id for update in undone]
    examples.set_aside(connection, batch_ids)
    for version_id, number in journal.first_of_batches(connection, batch_ids).items():
        versions.mark_stale(connection, version_id, number)
    rows_removed(connection, model, undone[0].first_example)


def _active(connection: Connection, name: str) -> Json:
    if models.get(connection, name).active_version is None:
        return {"model": name, "version": None, "updates": 0}
    head = versions.head(connection, name)
    return {"model": name, "version": head.number, "updates": head.updates}
