"""The `learn` calls of one transaction: learning their rows on a private copy, and storing both."""

import time
from typing import NamedTuple

import numpy as np

from weightd.actions.documents import summary_of
from weightd.actions.learning import refits
from weightd.core.dataset import Dataset
from weightd.core.network import LearnBatch
from weightd.core.online.replay_buffer import ReplayBuffer, Stored
from weightd.engine.lessons import read_and_predict
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import Connection, Row, examples, history, idempotency, journal, models, versions
from weightd.store.idempotency import Retry
from weightd.store.packing import from_bytes, to_bytes
from weightd.store.versions import Head


class Call(NamedTuple):
    table: Table
    options: Json
    retry: Retry | None


class PendingUpdate(NamedTuple):
    """A call that the network has learned, but that has no number yet. No `data`: all skipped."""

    reply: Json
    data: Dataset | None = None
    payload: bytes = b""
    metrics: Json | None = None


def learn_call(
    state: VersionState, buffer: ReplayBuffer, call: Call, defaults: Json, limits: Limits
) -> PendingUpdate:
    """Changes the network, unless the call is refused. Needs no database if `buffer` is loaded."""
    network = state.network
    reply, data = read_and_predict(network, call.table, call.options, defaults, limits)
    if data is None:
        return PendingUpdate(reply)
    update = network.plan(LearnBatch(data, buffer, limits))
    # From the stored bytes, so that this process applies just what every other will.
    network.apply(from_bytes(payload := to_bytes(update.effects)))
    return PendingUpdate(reply | {"error": update.metrics["error"]}, data, payload, update.metrics)


class GroupCommit:
    """Numbers the updates of a locked model's active version, and writes them together."""

    def __init__(
        self,
        connection: Connection,
        model: Row,
        head: Head,
        state: VersionState,
        buffer: ReplayBuffer,
    ) -> None:
        self.state, self.buffer = state, buffer
        self.revision = head.revision
        self.entries: list[journal.Entry] = []
        self._connection, self._model, self._head = connection, model, head
        self._end, self._rows_before = model.next_example, len(state.examples)
        self._rows: list[Stored] = []
        self._points: list[Json] = []

    def add(self, update: PendingUpdate, retry: Retry | None) -> Json:
        """The call's reply."""
        state, version = self.state, self._head.number
        if (data := update.data) is not None:
            row_numbers = np.arange(self._end, self._end + len(data))
            self._end, self.revision = self._end + len(data), self.revision + 1
            self.entries.append(
                journal.Entry(state.updates + 1, row_numbers, update.payload, self.revision)
            )
            state.record(self.entries[-1])
            self.buffer.extend(row_numbers, data)
            self._rows.append(Stored(data, row_numbers, taught=True))
            point = history.point(None, state.updates, None, time.time())
            self._points.append(
                point | {"version": version, "rows": len(data)} | (update.metrics or {})
            )
        reply = {"model": self._model.name, "version": version, "updates": state.updates}
        return idempotency.add(self._connection, retry, reply | update.reply)

    def save(self) -> None:
        if not self.entries:
            return
        connection, model, version_id = self._connection, self._model, self._head.version_id
        batch_ids = examples.add(connection, model.id, examples.TAUGHT, self._rows, {})
        journal.append(connection, version_id, dict(zip(batch_ids, self.entries, strict=True)))
        position = {"updates": self.state.updates, "revision": self.revision, "seen": self._end}
        versions.change(connection, version_id, summary=summary_of(self.state.network), **position)
        models.change(connection, model, len(self.entries), next_example=self._end)
        history.append(connection, model.id, self._points)
        if refits.is_due(self._rows_before, len(self.state.examples)):
            version = versions.get(connection, model, self._head.number)
            refits.request_refit(connection, model, version, self._end)
