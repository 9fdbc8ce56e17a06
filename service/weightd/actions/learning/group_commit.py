"""The `learn` calls of one transaction: judging their rows, planning updates, and storing both."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.data import load_options, with_ids
from weightd.actions.documents import envelope, summary_of
from weightd.actions.learning.catch_up import CatchUp, lesson_columns, plan
from weightd.actions.rows.reading import (
    in_roles,
    left_out_warnings,
    read_addition,
    read_new_set,
    unused_columns,
)
from weightd.actions.settings import recipe_of
from weightd.core.dataset import Dataset
from weightd.core.kinds import KINDS
from weightd.core.labels import label_codes, spelling
from weightd.core.network import Job, Network
from weightd.core.online.replay_buffer import Stored
from weightd.core.state import pack
from weightd.errors import Conflict, Invalid, quoted, suggestion
from weightd.formats.table import Table
from weightd.runtime.cache import Loaded
from weightd.schema import Json
from weightd.store import (
    Connection,
    Row,
    examples,
    history,
    journal,
    models,
    receipts,
    snapshots,
    versions,
)
from weightd.store.receipts import Retry


class Call(NamedTuple):
    table: Table
    options: Json
    retry: Retry | None


class _Lesson(NamedTuple):
    entry: journal.Entry
    rows: Stored
    point: Json


class Sitting:
    """An update reaches the cache when the next lesson needs it, and the last after the commit."""

    def __init__(
        self,
        service: Service,
        connection: Connection,
        model: Row,
        until_committed: ExitStack,
        patience: float,
    ) -> None:
        self._service, self._connection, self._model = service, connection, model
        self._until_committed, self._patience = until_committed, patience
        self._end = model.next_example
        self._lessons: list[_Lesson] = []

    @cached_property
    def _loaded(self) -> Loaded:
        head = versions.head(self._connection, self._model.name)
        return self._service.cache.exactly(self._connection, head, self._patience)

    @cached_property
    def _apply_early(self) -> Callable[[journal.Entry, Dataset], None]:
        return self._until_committed.enter_context(self._loaded.ahead(self._patience))

    def answer(self, call: Call) -> Json:
        connection, model, (table, options, retry) = self._connection, self._model, call
        if (earlier := receipts.find(connection, model.id, retry)) is not None:
            return earlier
        if model.active_version is None:
            _start(self._service, connection, model, table, options)
            options = options | {"new_labels": "accept", "novel": "learn"}
        if self._lessons:
            self._apply_early(self._lessons[-1].entry, self._lessons[-1].rows.data)
            reply = self._teach(table, options)
        else:
            with self._loaded.lock:
                reply = self._teach(table, options)
        receipts.add(connection, model.id, retry, reply)
        return reply

    def _teach(self, table: Table, options: Json) -> Json:
        loaded, network = self._loaded, self._loaded.network
        data, warnings = _read(self._service, network, table, options)
        if options["new_labels"] == "reject":
            _refuse_new_labels(network, data)
        judged = network.predict(data, load_options({}, network.Options))
        learned = [not (options["novel"] == "skip" and result.get("novel")) for result in judged]
        results = [result | {"learned": it} for result, it in zip(judged, learned, strict=True)]
        reply = envelope(self._model.name, loaded) | {"error": None, "learned": sum(learned)}
        reply |= {"results": with_ids(results, data), "warnings": warnings}
        if not any(learned):
            return reply
        data = data if all(learned) else data.take(np.flatnonzero(learned))
        unsaved = [lesson.rows for lesson in self._lessons]
        update = plan(self._connection, loaded, data, self._service.config, unsaved)
        numbers, number = np.arange(self._end, self._end + len(data)), loaded.updates + 1
        point = history.point(None, number, None, time.time())
        point |= {"version": loaded.head.number, "rows": len(data), **update.metrics}
        entry = journal.Entry.of(number, numbers, update.effects)
        self._lessons.append(_Lesson(entry, Stored(data, numbers, taught=True), point))
        self._end += len(data)
        return reply | {"updates": number, "error": point["error"]}

    def save(self) -> None:
        if not self._lessons:
            return
        connection, model = self._connection, self._model
        entries, rows, points = zip(*self._lessons, strict=True)
        batch_ids = examples.add(connection, model.id, examples.TAUGHT, rows, {})
        by_batch = dict(zip(batch_ids, entries, strict=True))
        journal.append(connection, self._loaded.head.version_id, by_batch, seen=self._end)
        models.change(connection, model, len(by_batch), next_example=self._end)
        history.append(connection, model.id, points)

    def finish(self) -> None:
        """After the commit."""
        if self._lessons:
            self._loaded.advance(self._lessons[-1].entry, self._lessons[-1].rows.data)
            self._service.cache.trim()


def _read(
    service: Service, network: Network, table: Table, options: Json
) -> tuple[Dataset, list[str]]:
    columns = lesson_columns(network)
    left_out = unused_columns(table, columns, options)
    if not columns.label and (label := table.find("label")):
        left_out[label] = "the version was trained without labels"
    return in_roles(table, columns, options, service.config), left_out_warnings(left_out)


def _refuse_new_labels(network: Network, data: Dataset) -> None:
    cells = data.labels or []
    given = list(chain(*cells) if data.columns.multi_label else (c for c in cells if c is not None))
    for label, code in zip(given, label_codes(given, network.labels), strict=True):
        if code < 0:
            row = next(
                r for r, c in enumerate(cells, 1) if label in (c if isinstance(c, list) else [c])
            )
            hint = suggestion(spelling(label), map(spelling, network.labels))
            raise Invalid(
                f"Row {row}: the label {quoted(label)} is new, and new_labels=reject. {hint}"
            )


def _start(
    service: Service, connection: Connection, model: Row, table: Table, options: Json
) -> None:
    """Give an untrained model a blank version. A run that is open still replaces it."""
    if waiting := versions.all_of(connection, model.id):
        raise Conflict(
            f"No version is active. Set `active_version`, for instance to {waiting[-1].number}."
        )
    if stored := examples.batches_of(connection, model.id, model.training_set, limit=1):
        data = read_addition(table, options, stored, service.config).data
    else:
        data = read_new_set(table, options, model, [], service.config).data
    recipe = recipe_of(model.kind, model.params, model.input)
    network = KINDS[model.kind].blank(Job(data, **recipe, limits=service.config))
    snapshot = snapshots.Snapshot(pack(network), np.empty(0, np.int64))
    snapshot_id = snapshots.write(connection, model.id, snapshot)
    version = versions.add(connection, model, snapshot_id, summary_of(network), recipe, "learn")
    catch_up = CatchUp(model.name, version.number, service.config, [])
    while not catch_up.advance(connection, model):
        pass
    models.change(connection, model, active_version=version.number)
