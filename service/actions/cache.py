"""Loaded networks, in bounded memory. The database says on every request which one is current."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from service.core.kinds import KINDS
from service.core.kinds.base import Network
from service.core.state import unpack
from service.store import snapshots, versions
from service.store.database import Database
from service.store.versions import Head


@dataclass(eq=False)
class _Entry:
    loading: threading.Lock = field(default_factory=threading.Lock)
    network: Network | None = None
    size: int = 0


class NetworkCache:
    def __init__(self, database: Database, budget: int) -> None:
        self._database = database
        self._budget = budget
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def reading(self, name: str, number: int | None = None) -> Iterator[tuple[Head, Network]]:
        """The given version of a model, or the active one, as of now."""
        with self._database.read() as connection:
            head = versions.head(connection, name, number)
        with self._lock:
            entry = self._entries.get(head.token) or self._entries.setdefault(head.token, _Entry())
            self._entries.move_to_end(head.token)
        with entry.loading:
            if entry.network is None:
                with self._database.read() as connection:
                    state = snapshots.read(connection, head.version_id)
                entry.network = unpack(KINDS[head.kind], state)
                entry.size = sum(array.nbytes for array in state.arrays.values()) + 2**16
                self._evict()
        yield head, entry.network

    def _evict(self) -> None:
        """Drop the least recently used. One network always stays, however large."""
        with self._lock:
            excess = sum(entry.size for entry in self._entries.values()) - self._budget
            while excess > 0 and len(self._entries) > 1:
                excess -= self._entries.popitem(last=False)[1].size
