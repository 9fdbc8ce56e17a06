"""Loaded versions, in bounded memory. The database says on every request which one is current."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from weightd.core.network import Network
from weightd.errors import Unavailable
from weightd.runtime.cached_version import CachedVersion
from weightd.runtime.version_state import VersionState
from weightd.store import versions
from weightd.store.database import Database
from weightd.store.snapshots import Outdated
from weightd.store.versions import Head

_ATTEMPTS = 20


class Loaded(NamedTuple):
    """A version as one request sees it from start to end. `state` can be newer than `head`."""

    head: Head
    state: VersionState
    small_request_lock: threading.Lock

    @property
    def network(self) -> Network:
        return self.state.network

    @property
    def seen(self) -> int:
        """It has learned the taught examples below this number."""
        return max(self.head.seen, int(self.state.examples.max(initial=-1)) + 1)


class VersionCache:
    def __init__(self, database: Database, budget: int) -> None:
        self._database = database
        self._budget = budget
        self._entries: OrderedDict[str, CachedVersion] = OrderedDict()
        self._active: dict[int, str] = {}
        self._lock = threading.Lock()

    @contextmanager
    def reading(self, name: str, number: int | None = None) -> Iterator[Loaded]:
        """The given version, or the active one, as of now."""
        head, cached = self.current(name, number)
        with cached.reading() as state:
            yield Loaded(head, state, cached.small_request_lock)

    def current(self, name: str, number: int | None = None) -> tuple[Head, CachedVersion]:
        for _ in range(_ATTEMPTS):
            head = versions.head(self._database, name, number)
            cached = self._entry(head, number is None)
            if cached.revision >= head.revision:
                return head, cached
            with suppress(Outdated), cached.refreshing:
                if cached.revision < head.revision:
                    # The connection first: a lesson holds the write lock while it waits for this.
                    with self._database.read() as connection, cached.writing:
                        cached.refresh(connection, head)
                    self.trim()
                return head, cached
        raise Unavailable("The model keeps changing while it is loaded. Try again.")

    @contextmanager
    def writing(self, head: Head) -> Iterator[CachedVersion]:
        """The active version, for a transaction that has locked its model and read `head`."""
        with self._lock:
            # The cache is ahead only if the database went back, as in a failover.
            if (cached := self._entries.get(head.token)) and cached.revision > head.revision:
                del self._entries[head.token]
        cached = self._entry(head)
        with cached.writing:
            yield cached
        self.trim()

    def private(self, head: Head, last: int) -> VersionState:
        """A state after update `last` that no other thread sees. Can raise `Outdated`."""
        with self._lock:
            cached = self._entries.get(head.token)
        with self._database.read() as connection:
            if cached is not None:
                with cached.writing:
                    cached.refresh(connection, head)
                    if cached.revision == head.revision and (state := cached.take_copy(last)):
                        return state
            return VersionState.load(connection, head, last)

    def adopt(self, head: Head, state: VersionState) -> None:
        """Keep the state that this process has just committed as the active version's `head`."""
        cached = self._entry(head)
        with cached.writing:
            if cached.revision < head.revision:
                cached.publish(state, head.revision)
        self.trim()

    def _entry(self, head: Head, active: bool = True) -> CachedVersion:
        with self._lock:
            if (cached := self._entries.get(head.token)) is None:
                if active:
                    # Or a model that is retrained often would fill the cache with its past.
                    self._entries.pop(self._active.get(head.model_id, ""), None)
                    self._active[head.model_id] = head.token
                cached = self._entries[head.token] = CachedVersion()
            self._entries.move_to_end(head.token)
        return cached

    def trim(self) -> None:
        """Drop the least recently used. One version always stays, however large."""
        with self._lock:
            excess = sum(cached.nbytes for cached in self._entries.values()) - self._budget
            while excess > 0 and len(self._entries) > 1:
                excess -= self._entries.popitem(last=False)[1].nbytes
