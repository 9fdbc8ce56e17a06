"""Loaded versions, in bounded memory. The database says on every request which one is current."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from weightd.core.dataset import Dataset
from weightd.core.kinds import KINDS
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Recall
from weightd.core.state import pack, unpack
from weightd.errors import Unavailable
from weightd.runtime.locks import ReadWriteLock
from weightd.store import Connection, journal, snapshots, versions
from weightd.store.database import Database
from weightd.store.snapshots import Outdated, Snapshot
from weightd.store.versions import Head

_ATTEMPTS = 5


class Loaded:
    """A version in memory, with its journal replayed. Use it inside `with loaded.lock`."""

    network: Network
    memory: Recall

    def __init__(self, head: Head) -> None:
        self.head = head
        self.lock = ReadWriteLock()
        #: Short work takes turns: side by side, threads would only pass the GIL back and forth.
        self.turn = threading.Lock()
        self.updates = -1
        self._state_bytes = 0

    @property
    def nbytes(self) -> int:
        return self._state_bytes + (self.memory.nbytes if self.updates >= 0 else 0)

    def catch_up(self, connection: Connection, head: Head, patience: float | None = None) -> None:
        if self.updates >= head.updates:
            return
        with self.lock.writing(patience):
            if self.updates < 0:
                snapshot = snapshots.read(connection, head.version_id, head.token)
                self.network = unpack(KINDS[head.kind], snapshot.state)
                self.memory = Recall(snapshot.examples)
                self.updates = snapshot.updates
            for entry in journal.entries(connection, head, self.updates):
                self._apply(entry)
            self._weigh()

    def advance(self, entry: journal.Entry, data: Dataset) -> None:
        """Apply an update that this process wrote, unless a reader has replayed it already."""
        with self.lock.writing():
            self._apply(entry, data)
            self._weigh()

    @contextmanager
    def ahead(self, patience: float) -> Iterator[Callable[[journal.Entry, Dataset], None]]:
        """Gives a way to apply updates before their commit, which must be within the block.

        Readers wait meanwhile. If the block fails, the version is loaded anew. Can raise `Busy`.
        """
        with self.lock.writing(patience):
            try:
                yield self._apply
            except BaseException:
                self.updates = -1
                raise

    def snapshot(self) -> Snapshot:
        """Views of the arrays, good for as long as the lock is held."""
        return Snapshot(pack(self.network), self.memory.examples, self.updates)

    def _weigh(self) -> None:
        arrays = [self.memory.examples, *pack(self.network).arrays.values()]
        self._state_bytes = sum(array.nbytes for array in arrays) + 2**16

    def _apply(self, entry: journal.Entry, data: Dataset | None = None) -> None:
        if entry.number != self.updates + 1 or self.updates < 0:
            return
        # Should this fail halfway, the next request loads the version anew.
        self.updates = -1
        self.network.apply(entry.effects)
        self.memory.extend(entry.examples, data)
        self.updates = entry.number


def load(connection: Connection, head: Head) -> Loaded:
    """A copy that no other thread sees."""
    loaded = Loaded(head)
    loaded.catch_up(connection, head)
    return loaded


class VersionCache:
    def __init__(self, database: Database, budget: int) -> None:
        self._database = database
        self._budget = budget
        self._entries: OrderedDict[str, Loaded] = OrderedDict()
        self._active: dict[int, str] = {}
        self._lock = threading.Lock()

    @contextmanager
    def reading(self, name: str, number: int | None = None) -> Iterator[Loaded]:
        """The given version, or the active one, as of now and with no update half done."""
        for _ in range(_ATTEMPTS):
            head = versions.head(self._database, name, number)
            if (loaded := self._entry(head, number is None)).updates < head.updates:
                try:
                    with self._database.read() as connection:
                        loaded = self._current(connection, head)
                except Outdated:
                    continue
            with loaded.lock:
                if loaded.updates >= 0:
                    yield loaded
                    return
        raise Unavailable("The model keeps changing while it is loaded. Try again.")

    def _current(self, connection: Connection, head: Head, patience: float | None = None) -> Loaded:
        if (loaded := self._entry(head)).updates < head.updates:
            loaded.catch_up(connection, head, patience)
            self.trim()
        return loaded

    def exactly(self, connection: Connection, head: Head, patience: float) -> Loaded:
        """For a writer, within its transaction. Can raise `Busy`."""
        with self._lock:
            # The cache is ahead only if the database went back, as in a failover.
            if (loaded := self._entries.get(head.token)) and loaded.updates > head.updates:
                del self._entries[head.token]
        return self._current(connection, head, patience)

    def _entry(self, head: Head, active: bool = True) -> Loaded:
        with self._lock:
            if (loaded := self._entries.get(head.token)) is None:
                if active:
                    # Or a model that is retrained often would fill the cache with its past.
                    self._entries.pop(self._active.get(head.model_id, ""), None)
                    self._active[head.model_id] = head.token
                loaded = self._entries[head.token] = Loaded(head)
            self._entries.move_to_end(head.token)
        return loaded

    def trim(self) -> None:
        """Drop the least recently used. One version always stays, however large."""
        with self._lock:
            excess = sum(loaded.nbytes for loaded in self._entries.values()) - self._budget
            while excess > 0 and len(self._entries) > 1:
                excess -= self._entries.popitem(last=False)[1].nbytes
