"""`forget`: erasing rows, and all that was learned from them."""

import time
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.rows.found_rows import FoundRows
from weightd.actions.rows.pool import void_analyses
from weightd.actions.rows.relabelling import drop_unused_names
from weightd.actions.serving.traffic import write_traffic
from weightd.actions.training.ending import rows_removed
from weightd.actions.training.runs import get_run
from weightd.actions.versions.repair import UPDATES, WEIGHTS, request_repair
from weightd.core.arrays import Longs
from weightd.core.online.replay_buffer import among
from weightd.engine.row_objects import objects_of
from weightd.schema import Json
from weightd.store import (
    Connection,
    Row,
    erasures,
    examples,
    idempotency,
    journal,
    models,
    pool_marks,
    runs,
    snapshots,
    traffic,
    versions,
)
from weightd.store.snapshots import Outdated

_ROWS_SHOWN = 100


class _Effect(NamedTuple):
    """What becomes of a version that learned from the rows."""

    version: Row
    tainted: str
    first_update: int | None
    #: False if the version is deleted at once.
    repaired: bool


def forget(service: Service, name: str, options: Json, retry: Retry | None) -> Json:
    """The reply includes the run that repairs the active version, which answers until it ends."""
    write_traffic(service)
    if options["dry_run"]:
        return _dry_run(
            service, name, FoundRows(options["ids"], options["numbers"], service.config)
        )
    reply = dict(
        once(
            service, retry, lambda: optimistically(lambda _: _erase(service, name, options, retry))
        )
    )
    deadline = time.monotonic() + options["wait"]
    repairs = [
        get_run(service, run_id, max(0, deadline - time.monotonic()))
        for run_id in reply.pop("runs")
    ]
    ended = not any(run["state"] in runs.OPEN_STATES for run in repairs)
    erasure = "done" if ended and finish_erasures(service) else "pending"
    return (repairs[0] if repairs else {}) | reply | {"erasure": erasure}


def _dry_run(service: Service, name: str, found: FoundRows) -> Json:
    with service.database.read() as connection:
        model = models.get(connection, name)
        found.search(connection, model)
        reply = found.report(name) | {"same_input": found.same_input(connection, model)}
        effects = _effects(connection, model, found)
    shown = among(found.parts, found.row_numbers()[:_ROWS_SHOWN])
    return (
        reply
        | _versions_report(effects)
        | {
            "dry_run": True,
            "examples": [row for part in shown for row in objects_of(part)],
        }
    )


def _erase(service: Service, name: str, options: Json, retry: Retry | None) -> Json:
    found = FoundRows(options["ids"], options["numbers"], service.config)
    with service.database.read() as connection:
        before = models.get(connection, name)
        found.search(connection, before)
    with service.database.write() as connection:
        model = models.lock_again(connection, before)
        if model.removals != before.removals:
            raise Outdated
        found.search(connection, model)
        reply, erased = found.report(name), found.row_numbers()
        effects = _effects(connection, model, found)
        examples.erase(connection, model.id, erased)
        drop_unused_names(connection, model.id)
        rows_removed(connection, model, int(erased[0]))
        void_analyses(connection, model)
        pool_marks.remove_keys(connection, model.id, found.keys)
        idempotency.strip_results(connection, name)
        traffic.strip_deleted(connection, model.id)
        runs.scrub(connection, model.id)
        examples.scrub_reports(connection, model.id)
        repairs = []
        for version, tainted, first_update, repaired in effects:
            if repaired:
                repairs.append(request_repair(connection, model, version, first_update, tainted))
            else:
                versions.purge(connection, version)
        if not repairs:
            erasures.add(connection, rewrite=True)
        reply |= _versions_report(effects) | {"runs": repairs}
        return idempotency.add(connection, retry, reply)


def _effects(connection: Connection, model: Row, found: FoundRows) -> list[_Effect]:
    """With the active version first."""
    erased, effects = found.row_numbers(), []
    chosen = {model.active_version, *(run.target for run in runs.asked_for(connection, model.id))}
    for version in versions.all_of(connection, model.id):
        first_update = _first_update_with(connection, version, erased)
        trained = np.isin(erased, snapshots.trained_on(connection, version.id)).any()
        # A version that `learn` started took its vocabulary and scaling from lessons.
        earlier = (n < version.seen for n in found.numbers_from(examples.TAUGHT, examples.UNDONE))
        fitted = version.source == "learn" and any(earlier)
        if trained or fitted:
            effects.append(_Effect(version, WEIGHTS, first_update, version.number in chosen))
        elif first_update is not None:
            effects.append(_Effect(version, UPDATES, first_update, True))
    return sorted(effects, key=lambda effect: effect.version.number != model.active_version)


def _first_update_with(connection: Connection, version: Row, erased: Longs) -> int | None:
    for update in journal.outline(connection, version.id) if erased[0] < version.seen else ():
        if np.diff(np.searchsorted(erased, update.examples)).any():
            return int(update.number)
    return None


def _versions_report(effects: list[_Effect]) -> Json:
    return {
        "deleted_versions": sorted(e.version.number for e in effects if e.tainted == WEIGHTS),
        "repaired_versions": sorted(e.version.number for e in effects if e.tainted == UPDATES),
    }
