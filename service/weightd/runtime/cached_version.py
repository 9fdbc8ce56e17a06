"""One version in memory, which answers and learns at the same time.

A version that learns has two copies. Readers get the live one, which never changes. Updates go to
the standby, and then the two swap, so neither side waits for the other. The standby is also the
state before the latest updates, which makes undoing those cheap.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from weightd.core.online.replay_buffer import ReplayBuffer
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import Connection, journal
from weightd.store.journal import Entry
from weightd.store.snapshots import Outdated
from weightd.store.versions import Head

# Readers that keep the standby for longer than this keep it for good, and a new one is cloned.
_READER_SECONDS = 0.02
_SWAPS_BETWEEN_WEIGHINGS = 16


class CachedVersion:
    """Every method but `reading` needs the lock `writing`."""

    live: VersionState

    def __init__(self) -> None:
        #: The version's revision that `live` is at least as new as.
        self.revision = -1
        self.writing = threading.Lock()
        #: Lets one reader at a time take a database connection in order to `refresh`.
        self.refreshing = threading.Lock()
        #: Short work takes turns: side by side, threads would only pass the GIL back and forth.
        self.small_request_lock = threading.Lock()
        #: Only the thread that serves the model's commit queue uses it.
        self.buffer: ReplayBuffer | None = None
        self.recipe: Json | None = None
        self._standby: VersionState | None = None
        #: What `live` has that the standby lacks.
        self._lag: Sequence[Entry] = ()
        self._readers_changed = threading.Condition()
        self._state_bytes = self._swaps = 0

    @property
    def nbytes(self) -> int:
        copies, buffer = 1 if self._standby is None else 2, self.buffer
        return copies * self._state_bytes + (0 if buffer is None else buffer.nbytes) + 2**16

    @contextmanager
    def reading(self) -> Iterator[VersionState]:
        with self._readers_changed:
            state = self.live
            state.readers += 1
        try:
            yield state
        finally:
            with self._readers_changed:
                state.readers -= 1
                if state is not self.live:
                    self._readers_changed.notify()

    def refresh(self, connection: Connection, head: Head) -> None:
        if self.revision < head.revision:
            state, added = self.take_latest(connection, head)
            self.publish(state, head.revision, added)

    def take_latest(
        self, connection: Connection, head: Head
    ) -> tuple[VersionState, list[Entry] | None]:
        """A private state as of `head`, and the updates that lead to it from `live`, if any do."""
        for start in (self.live, self._standby) if self.revision >= 0 else ():
            with suppress(Outdated):
                if start is None:
                    break
                entries = []
                if self.revision != head.revision:
                    place = start.updates, start.revision, head.updates
                    entries = list(journal.entries(connection, head.version_id, *place))
                if state := self.take_copy(start.updates):
                    for entry in entries:
                        state.apply(entry)
                    return state, entries if start is self.live else None
        return VersionState.load(connection, head, head.updates), None

    def sync_standby(self) -> None:
        """Bring the standby up to `live` now, so that a transaction need not."""
        if self._lag and self._standby is not None:
            self._standby, self._lag = self.take_copy(self.live.updates), ()

    def take_copy(self, last: int) -> VersionState | None:
        """A state after update `last` that no other thread sees, if a copy leads there."""
        standby = self._standby
        if standby is not None and standby.updates <= last:
            self._standby = None
            with self._readers_changed:
                free = self._readers_changed.wait_for(lambda: not standby.readers, _READER_SECONDS)
            state = standby if free else standby.clone()
            for entry in self._lag:
                if entry.number <= last:
                    state.apply(entry)
            return state
        return self.live.clone() if self.live.updates == last else None

    def publish(
        self, state: VersionState, revision: int, added: Sequence[Entry] | None = None
    ) -> None:
        """Make `state` the live copy. `added` are the updates that lead to it from that one."""
        with self._readers_changed:
            self._standby, self._lag = (None, ()) if added is None else (self.live, added)
            self.live, self.revision = state, revision
        self._swaps += 1
        large = added is None or sum(len(entry.examples) for entry in added) > 64
        if large or self._swaps % _SWAPS_BETWEEN_WEIGHINGS == 0:
            self._state_bytes = state.nbytes()
