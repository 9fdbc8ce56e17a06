"""Teaching stored rows to a version, and bringing a version up to date before it goes live."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.rows.reading import conformed, fitting, warn_of_misfits
from weightd.core.dataset import Columns, Dataset
from weightd.core.network import Lesson, Network, Update
from weightd.core.online.replay_buffer import Stored
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits
from weightd.runtime.cache import Loaded, load
from weightd.schema import choice
from weightd.store import Connection, Row, examples, journal, models, versions

#: How long a catch-up holds the model's lock before it lets other writers in.
_SLICE_SECONDS = 0.5
_PAUSE_SECONDS = 0.05
_BATCHES_AT_ONCE = 1000


class UpdatesOption(Schema):
    updates = choice("keep", "`drop`: this version does not learn the taught rows.", "keep", "drop")


def lesson_columns(network: Network) -> Columns:
    """Weights that were set by hand can have labels, but never had a column of them."""
    columns = network.features.columns
    return replace(columns, label="label") if network.labels and not columns.label else columns


def plan(
    connection: Connection,
    loaded: Loaded,
    data: Dataset,
    limits: Limits,
    unsaved: Sequence[Stored] = (),
) -> Update:
    """The update that `data` would make. The caller has locked the model.

    `unsaved` are rows that the version has learned, and that the database does not have yet.
    """
    head, columns = loaded.head, lesson_columns(loaded.network)

    def fetch(start: int, end: int) -> Iterator[Stored]:
        sets = (head.training_set, examples.TAUGHT)
        stored = examples.read(connection, head.model_id, sets, start, end)
        return fitting(chain(stored, unsaved), columns, limits, [])

    loaded.memory.fetch = fetch
    return loaded.network.plan(Lesson(data, loaded.memory, limits))


class CatchUp:
    """Teaches one version batches that it has not learned, on a copy of its own."""

    def __init__(self, name: str, number: int, limits: Limits, warnings: list[str]) -> None:
        self._name, self.number, self._limits, self._warnings = name, number, limits, warnings
        self._loaded: Loaded | None = None

    def advance(self, connection: Connection, model: Row, drop: bool = False) -> bool:
        """Work for a moment within the caller's transaction. True once nothing is left."""
        version = versions.get(connection, model, self.number)
        deadline = time.monotonic() + _SLICE_SECONDS
        wanted = (model.id, examples.TAUGHT, version.seen, _BATCHES_AT_ONCE)
        batches = [] if drop else examples.batches_of(connection, *wanted)
        for batch in batches:
            self.teach(connection, batch.id, seen=batch.first_example + 1)
            if time.monotonic() > deadline:
                return False
        if len(batches) == _BATCHES_AT_ONCE:
            return False
        versions.change(connection, version.id, seen=model.next_example)
        return True

    def teach(self, connection: Connection, batch_id: int, seen: int) -> None:
        head = versions.head(connection, self._name, self.number)
        if self._loaded is None or self._loaded.head.token != head.token:
            self._loaded = load(connection, head)
        loaded = self._loaded
        loaded.catch_up(connection, head)
        try:
            if (rows := examples.read_batch(connection, batch_id)) is not None:
                data = conformed(rows.data, lesson_columns(loaded.network), self._limits)
                effects = plan(connection, loaded, data, self._limits).effects
                entry = journal.Entry.of(head.updates + 1, rows.numbers, effects)
                journal.append(connection, head.version_id, {batch_id: entry}, seen)
                loaded.advance(entry, data)
                return
        except (Invalid, TooLarge) as error:
            warn_of_misfits(error, self._warnings)
        versions.change(connection, head.version_id, seen=seen)


def pause() -> None:
    """Between two slices of a catch-up: SQLite's lock is not fair to those who wait."""
    time.sleep(_PAUSE_SECONDS)


def activate(service: Service, model: Row, number: int, drop: bool) -> list[str]:
    """Make a version active once it has caught up. Returns warnings."""
    warnings: list[str] = []
    catch_up = CatchUp(model.name, number, service.config, warnings)
    while True:
        with service.database.write() as connection:
            model = models.lock(connection, model.id)
            if catch_up.advance(connection, model, drop):
                models.activate(connection, model, number)
                return warnings
        pause()
