"""`forget`: erasing rows, and all that was learned from them."""

import time
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.rows.relabelling import drop_unused_names
from weightd.actions.training.ending import rows_removed
from weightd.actions.training.runs import get_run
from weightd.actions.versions.repair import UPDATES, WEIGHTS, request_repair
from weightd.core.arrays import Longs
from weightd.core.labels import Label, spelling
from weightd.core.online.replay_buffer import Stored, among
from weightd.engine.row_objects import objects_of
from weightd.errors import NotFound, listed
from weightd.schema import Json
from weightd.store import (
    Connection,
    Row,
    erasures,
    examples,
    idempotency,
    journal,
    models,
    runs,
    snapshots,
    versions,
)
from weightd.store.snapshots import Outdated

_ROWS_SHOWN = 100


class _Found:
    """The stored rows that have some ids or numbers."""

    def __init__(self, ids: list[Label], row_numbers: list[int]) -> None:
        self._ids, self._numbers = {spelling(id): id for id in ids}, np.array(row_numbers, np.int64)
        self._start = 0
        self.parts: list[Stored] = []
        self.taught: list[int] = []

    def search(self, connection: Connection, model_id: int) -> None:
        """Look at the blocks that have come since the last search."""
        for source, block in examples.every_block(connection, model_id, self._start):
            wanted = np.isin(block.row_numbers, self._numbers)
            if self._ids and block.data.ids:
                wanted |= [id is not None and spelling(id) in self._ids for id in block.data.ids]
            self.parts += among([block], block.row_numbers[wanted])
            if source in (examples.TAUGHT, examples.UNDONE):
                self.taught += block.row_numbers[wanted].tolist()
            self._start = int(block.row_numbers[-1]) + 1

    def row_numbers(self) -> Longs:
        return np.concatenate([np.empty(0, np.int64), *(part.row_numbers for part in self.parts)])

    def report(self, name: str) -> Json:
        if not self.parts:
            asked = {"ids": list(self._ids.values()), "numbers": self._numbers.tolist()}
            named = " or ".join(f"the {key} {listed(them)}" for key, them in asked.items() if them)
            raise NotFound(f"The model {name!r} has no example with {named}.")
        ids = {spelling(id) for part in self.parts for id in part.data.ids or () if id is not None}
        return {
            "model": name,
            "forgotten": len(self.row_numbers()),
            "unknown_ids": [id for spelled, id in self._ids.items() if spelled not in ids],
            "unknown_numbers": np.setdiff1d(self._numbers, self.row_numbers()).tolist(),
        }


class _Effect(NamedTuple):
    """What becomes of a version that learned from the rows."""

    version: Row
    tainted: str
    first_update: int | None
    #: False if the version is deleted at once.
    repaired: bool


def forget(service: Service, name: str, options: Json, retry: Retry | None) -> Json:
    """The reply includes the run that repairs the active version, which answers until it ends."""
    if options["dry_run"]:
        return _dry_run(service, name, _Found(options["ids"], options["numbers"]))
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


def _dry_run(service: Service, name: str, found: _Found) -> Json:
    with service.database.read() as connection:
        model = models.get(connection, name)
        found.search(connection, model.id)
        reply = found.report(name)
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
    found = _Found(options["ids"], options["numbers"])
    with service.database.read() as connection:
        before = models.get(connection, name)
        found.search(connection, before.id)
    with service.database.write() as connection:
        model = models.lock_again(connection, before)
        if model.removals != before.removals:
            raise Outdated
        found.search(connection, model.id)
        reply, erased = found.report(name), found.row_numbers()
        effects = _effects(connection, model, found)
        examples.erase(connection, model.id, erased)
        drop_unused_names(connection, model.id)
        rows_removed(connection, model, int(erased[0]))
        idempotency.strip_results(connection, name)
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


def _effects(connection: Connection, model: Row, found: _Found) -> list[_Effect]:
    """With the active version first."""
    erased, effects = found.row_numbers(), []
    chosen = {model.active_version, *(run.target for run in runs.unpublished(connection, model.id))}
    for version in versions.all_of(connection, model.id):
        first_update = _first_update_with(connection, version, erased)
        trained = np.isin(erased, snapshots.trained_on(connection, version.id)).any()
        # A version that `learn` started took its vocabulary and scaling from taught rows.
        fitted = version.source == "learn" and any(number < version.seen for number in found.taught)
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
