"""Bringing a version in line with the taught rows: learning new ones, and losing undone ones.

The work is done on a private copy and outside any transaction. Only the last few lessons and the
storing need the model's lock.
"""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Self

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.documents import summary_of
from weightd.actions.learning import refits
from weightd.actions.rows.recipes import stored_rows
from weightd.actions.versions.creation import NewVersion
from weightd.actions.versions.repair import UPDATES
from weightd.core.network import LearnBatch, Network
from weightd.core.online.replay_buffer import ReplayBuffer, Stored, joined
from weightd.engine.reading import answer_columns
from weightd.engine.training_set import conforming, relabelled, warn_of_misfits, without_skipped
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits
from weightd.runtime.version_state import VersionState
from weightd.schema import Json, choice
from weightd.store import (
    Connection,
    Row,
    embeddings,
    erasures,
    examples,
    journal,
    relabels,
    snapshots,
    traffic,
    versions,
)
from weightd.store.journal import Entry
from weightd.store.packing import from_bytes, numbers_in, to_bytes
from weightd.store.snapshots import Outdated, Snapshot

#: Writes a snapshot that no version has yet, and gives its id.
Stage = Callable[[Snapshot], int]
# The most rows that a request learns itself, and that are learned while the model is locked.
_INLINE_ROWS, _LOCKED_ROWS, _BYTES_A_ROW = 256, 32, 4000
# Of more lessons than the first number, all but so many are learned as one. Undoing those is cheap.
_ONE_BY_ONE, _LAST_APART = 64, 16
_ROUNDS = 4


class UpdatesOption(Schema):
    updates = choice("keep", "`drop`: this version does not learn the taught rows.", "keep", "drop")


class _TaughtBatch(NamedTuple):
    batch_id: int
    rows: Stored


def load_rows(
    buffer: ReplayBuffer,
    connection: Connection,
    model_id: int,
    recipe: Json,
    network: Network,
    limits: Limits,
) -> None:
    """Give a replay buffer the rows of a version with this recipe, and their stored vectors."""
    columns = answer_columns(network.features.columns, network.labels)

    def fetch(start: int, end: int) -> Iterator[Stored]:
        if (encoder := network.features.encoder) is not None:
            chosen = encoder.fingerprint, recipe["uploads"] or [], start, end
            buffer.embeddings.add(chosen[0], embeddings.read(connection, model_id, *chosen))
        parts = stored_rows(connection, model_id, recipe, start=start, end=end)
        return conforming(parts, columns, limits, [])

    buffer.fetch = fetch
    buffer.load()


class CatchUp:
    """`advance` or `prepare` it. Then, in one transaction, `finish` and `store` it."""

    def __init__(
        self,
        service: Service,
        model: Row,
        version: NewVersion | Row,
        load: Callable[[], VersionState],
        drop: bool,
    ) -> None:
        self.drop, self.prepared, self._refitted = drop, False, False
        self.warnings: list[str] = []
        self._service, self._model, self._version, self._load = service, model, version, load
        #: The last update that stays as it is, and the first example that is still to be learned.
        self._kept, self._next = 0, version.seen
        self._end = version.seen if drop else examples.END
        self._without: Collection[int] = ()
        self._state: VersionState | None = None
        self._buffer: ReplayBuffer | None = None
        self._entries: dict[int, Entry] = {}
        self._checkpoint: tuple[int, int] | None = None

    @classmethod
    def of_new(cls, service: Service, model: Row, new: NewVersion, drop: bool = False) -> Self:
        return cls(service, model, new, new.state.clone, drop)

    @classmethod
    def of_stored(
        cls,
        service: Service,
        connection: Connection,
        model: Row,
        version: Row,
        drop: bool = False,
        undone: Collection[Row] = (),
    ) -> Self:
        """`undone` are updates from its `journal.outline` that are about to be taken back."""
        head = versions.head(connection, model.name, version.number)
        self = cls(service, model, version, lambda: service.cache.private(head, self._kept), drop)
        self._kept, self._without = version.updates, {update.batch_id for update in undone}
        if stale := [*filter(None, [version.stale_from]), *(update.number for update in undone)]:
            kept = journal.last_before(connection, version.id, min(stale))
            # Before the checkpoint the journal is compacted, and only the start can be restored.
            self._kept = kept if kept >= version.checkpointed else 0
            if not (redone := journal.outline(connection, version.id, self._kept, 1)):
                raise Outdated
            self._next = redone[0].first_example
        return self

    def start_from(self, fitted: VersionState, last: Row, stage: Stage) -> None:
        """Let a network that was `fitted` to the lessons up to the update `last` replace those."""
        self._kept = last.number - 1
        self._state = fitted.clone()
        self._state.updates, learned = last.number, numbers_in(last.examples)
        # The update is written anew, by which other processes notice that they are out of date.
        self._entries = {last.batch_id: Entry(last.number, learned, journal.COMPACTED)}
        self._checkpoint = stage(self._state.snapshot()), last.number
        self._next, self._refitted = int(learned[-1]) + 1, True

    @property
    def state(self) -> VersionState:
        self._state = self._state or self._load()
        return self._state

    @property
    def buffer(self) -> ReplayBuffer:
        if self._buffer is None:
            self._buffer = ReplayBuffer(self.state.examples)
        return self._buffer

    @property
    def network(self) -> Network:
        """As far as it has learned. A new version's is not copied just for this."""
        if isinstance(self._version, NewVersion) and self._state is None:
            return self._version.state.network
        return self.state.network

    @property
    def _rewinds(self) -> bool:
        return not isinstance(self._version, NewVersion) and self._kept < self._version.updates

    def prepare(self) -> bool:
        """`advance`, if that is short enough for a request."""
        with self._service.database.read() as connection:
            short = self._pending_rows(connection, _INLINE_ROWS) <= _INLINE_ROWS
        if short:
            self.advance()
        return short

    def advance(self, stage: Stage | None = None) -> None:
        """Learn what is pending. With `stage`, many lessons are learned as one."""
        database = self._service.database
        if self._rewinds:
            _ = self.state
        for _round in range(_ROUNDS):
            with database.read() as connection:
                pending = self._pending_rows(connection, _LOCKED_ROWS)
            if not pending:
                break
            _ = self.buffer
            with database.read() as connection:
                self._load_rows(connection)
                lessons, row_numbers = self._read(connection)
            if (
                stage
                and len(lessons) > _ONE_BY_ONE
                and self._learn(lessons[:-_LAST_APART], row_numbers)
            ):
                self._entries = {
                    k: e._replace(payload=journal.COMPACTED) for k, e in self._entries.items()
                }
                self._checkpoint = stage(self.state.snapshot()), self.state.updates
                lessons = lessons[-_LAST_APART:]
            for lesson in lessons:
                self._learn([lesson], row_numbers)
            if len(lessons) < _LAST_APART:
                break
        self.prepared = True

    def _load_rows(self, connection: Connection) -> None:
        network, limits = self.state.network, self._service.config
        load_rows(self.buffer, connection, self._model.id, self._version.recipe, network, limits)

    def is_near(self, connection: Connection) -> bool:
        """Whether `finish` would be short."""
        pending = self._pending_rows(connection, _LOCKED_ROWS)
        return not pending or (pending <= _LOCKED_ROWS and self._buffer is not None)

    def finish(self, connection: Connection, model: Row) -> None:
        """Learn the last lessons of the locked model. Raises `Outdated` if it cannot be stored."""
        if model.removals != self._model.removals or not self.is_near(connection):
            raise Outdated
        if not isinstance(self._version, NewVersion):
            now, then = versions.get(connection, model, self._version.number), self._version
            if (now.checkpointed, now.skipped, now.stale_from) != (
                then.checkpointed,
                then.skipped,
                then.stale_from,
            ):
                raise Outdated
            self._version = now
        lessons, row_numbers = self._read(connection)
        for lesson in lessons:
            self._learn([lesson], row_numbers)

    def store(self, connection: Connection, model: Row, version: Row) -> None:
        """Write the journal of `version`, which is the one given before or has been made of it."""
        values: Json = {"seen": model.next_example, "stale_from": None}
        if self._end < model.next_example:
            values["skipped"] = [*version.skipped, [self._end, model.next_example]]
        if self._entries or self._rewinds:
            state, revision = self.state, version.revision + 1
            journal.truncate(connection, version.id, self._kept)
            entries = {k: entry._replace(revision=revision) for k, entry in self._entries.items()}
            journal.append(connection, version.id, entries)
            state.revision = revision if entries else state.revision
            values |= {
                "updates": state.updates,
                "revision": revision,
                "summary": summary_of(state.network),
            }
            if self._checkpoint or self._kept < version.checkpointed:
                snapshots.discard_checkpoints(connection, version.id)
                values["checkpointed"] = 0
                if not self._kept and not self._refitted and refits.is_due(0, len(state.examples)):
                    refits.request_refit(connection, model, version, model.next_example)
            if self._checkpoint:
                snapshot_id, values["checkpointed"] = self._checkpoint
                snapshots.attach(connection, snapshot_id, version.id, revision)
                journal.compact(connection, version.id, version.checkpointed, self._kept)
        if version.tainted == UPDATES:
            values["tainted"] = None
            traffic.strip_labels(connection, version)
            erasures.add(connection, rewrite=True)
        versions.change(connection, version.id, **values)

    def _pending_rows(self, connection: Connection, most: int) -> int:
        """The rows that are left to learn, counted until past `most`. Long ones count more."""
        span = self._next, self._end
        blocks = examples.taught_sizes(
            connection, self._model.id, *span, most + 1 + len(self._without)
        )
        counted = (block for block in blocks if block[0] not in self._without)
        return sum(max(rows, size // _BYTES_A_ROW) for _, rows, size in counted)

    def _read(self, connection: Connection) -> tuple[list[_TaughtBatch], dict[int, int]]:
        """The lessons since the last read, and by batch the numbers of those in the journal."""
        version, lessons = self._version, []
        rules = relabels.read(connection, version.recipe["relabels"])
        for batch_id, rows in examples.lessons(connection, self._model.id, self._next, self._end):
            self._next = int(rows.row_numbers[-1]) + 1
            if batch_id not in self._without:
                counting = relabelled(without_skipped([rows], version.skipped), rules)
                lessons += [_TaughtBatch(batch_id, part) for part in counting]
        if not lessons or isinstance(version, NewVersion):
            return lessons, {}
        outline = journal.outline(connection, version.id, self.state.updates)
        return lessons, {update.batch_id: update.number for update in outline}

    def _learn(self, lessons: list[_TaughtBatch], row_numbers: dict[int, int]) -> bool:
        """As one lesson, though each keeps an update of its own. False if that is refused."""
        state, limits = self.state, self._service.config
        columns = answer_columns(state.network.features.columns, state.network.labels)
        lessons = [
            lesson._replace(rows=rows)
            for lesson in lessons
            for rows in conforming([lesson.rows], columns, limits, self.warnings)
        ]
        if not lessons:
            return False
        data, example_numbers, _ = joined([lesson.rows for lesson in lessons])
        try:
            effects = state.network.plan(LearnBatch(data, self.buffer, limits)).effects
        except (Invalid, TooLarge) as error:
            if len(lessons) == 1:
                warn_of_misfits(error, self.warnings)
            return False
        payload = to_bytes(effects)
        state.network.apply(from_bytes(payload))
        self.buffer.extend(example_numbers, data)
        for batch_id, rows in lessons:
            entry = Entry(
                max(row_numbers.get(batch_id, 0), state.updates + 1), rows.row_numbers, payload
            )
            state.record(entry)
            self._entries[batch_id] = entry
        return True
