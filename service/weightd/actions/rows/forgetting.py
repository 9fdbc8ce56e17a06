"""`forget`: erasing rows, and all that was learned from them."""

import time
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.rows.pool import model_columns, void_analyses
from weightd.actions.rows.relabelling import drop_unused_names
from weightd.actions.rows.twins import Twins
from weightd.actions.training.ending import rows_removed
from weightd.actions.training.runs import get_run
from weightd.actions.versions.repair import UPDATES, WEIGHTS, request_repair
from weightd.core.arrays import Flags, Hashes, Longs
from weightd.core.labels import Label, spelling
from weightd.core.online.replay_buffer import Stored, among
from weightd.engine.row_objects import objects_of
from weightd.errors import NotFound, listed
from weightd.limits import Limits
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
    versions,
)
from weightd.store.snapshots import Outdated

_ROWS_SHOWN = 100


class _Found:
    """The stored rows that have some ids or numbers, and their twins in or from the pool."""

    def __init__(self, ids: list[Label], row_numbers: list[int], limits: Limits) -> None:
        self._ids, self._numbers = {spelling(id): id for id in ids}, np.array(row_numbers, np.int64)
        self._start, self._limits = 0, limits
        #: Each with its source.
        self._found: list[tuple[str, Stored]] = []
        self.keys: Hashes = np.empty(0, np.uint64)
        self._hidden = 0

    @property
    def parts(self) -> list[Stored]:
        return sorted((part for _, part in self._found), key=lambda part: part.row_numbers[0])

    def numbers_from(self, *sources: str) -> list[int]:
        return [n for own, part in self._found if own in sources for n in part.row_numbers.tolist()]

    def search(self, connection: Connection, model: Row) -> None:
        """Look at the blocks that have come since the last search."""
        start, columns = self._start, model_columns(connection, model)
        for source, block in examples.every_block(connection, model.id, start):
            wanted = np.isin(block.row_numbers, self._numbers)
            if self._ids and block.data.ids:
                wanted |= [id is not None and spelling(id) in self._ids for id in block.data.ids]
            self._add(source, block, wanted)
            self._start = int(block.row_numbers[-1]) + 1
        if columns is None or not self._found:
            return
        self.keys = Twins(self.parts, columns, self._limits).keys
        if not examples.outline(connection, model.id, examples.POOL_SOURCES)[0]:
            return
        labelled, pooled = (
            Twins((it for own, it in self._found if _in_pool(own) == side), columns, self._limits)
            for side in (False, True)
        )
        named = self.row_numbers()
        for source, block in examples.every_block(connection, model.id, start):
            if source != examples.TEST:
                twins = (labelled if _in_pool(source) else pooled).among(block)
                self._add(source, block, twins & ~np.isin(block.row_numbers, named))
        others = (part for source, part in self._found if not _in_pool(source))
        labelled = Twins(others, columns, self._limits)
        self._hidden = sum(
            int(labelled.among(it).sum()) for own, it in self._found if _in_pool(own)
        )

    def _add(self, source: str, block: Stored, wanted: Flags) -> None:
        self._found += [(source, part) for part in among([block], block.row_numbers[wanted])]

    def row_numbers(self) -> Longs:
        found = [np.empty(0, np.int64), *(part.row_numbers for part in self.parts)]
        return np.sort(np.concatenate(found))

    def report(self, name: str) -> Json:
        if not self.parts:
            asked = {"ids": list(self._ids.values()), "numbers": self._numbers.tolist()}
            named = " or ".join(f"the {key} {listed(them)}" for key, them in asked.items() if them)
            raise NotFound(f"The model {name!r} has no example with {named}.")
        ids = {spelling(id) for part in self.parts for id in part.data.ids or () if id is not None}
        return {
            "model": name,
            "forgotten": len(self.row_numbers()) - self._hidden,
            "unknown_ids": [id for spelled, id in self._ids.items() if spelled not in ids],
            "unknown_numbers": np.setdiff1d(self._numbers, self.row_numbers()).tolist(),
        }


def _in_pool(source: str) -> bool:
    return source in examples.POOL_SOURCES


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
        return _dry_run(service, name, _Found(options["ids"], options["numbers"], service.config))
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
        found.search(connection, model)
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
    found = _Found(options["ids"], options["numbers"], service.config)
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
    open_runs = (
        run for run in runs.unpublished(connection, model.id) if run.task not in runs.UNASKED
    )
    chosen = {model.active_version, *(run.target for run in open_runs)}
    for version in versions.all_of(connection, model.id):
        first_update = _first_update_with(connection, version, erased)
        trained = np.isin(erased, snapshots.trained_on(connection, version.id)).any()
        # A version that `learn` started took its vocabulary from lessons, and any scaling from the
        # pool too.
        sources = examples.TAUGHT, examples.UNDONE
        scaled = () if version.summary["input"].get("type") == "text" else examples.POOL_SOURCES
        earlier = (number < version.seen for number in found.numbers_from(*sources, *scaled))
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
