"""A version's network after some of its updates."""

from dataclasses import dataclass, replace

from weightd.core.arrays import Longs
from weightd.core.growing import appended
from weightd.core.kinds import KINDS
from weightd.core.network import Network
from weightd.core.state import cloned, pack, unpack
from weightd.store import Connection, journal, snapshots
from weightd.store.packing import from_bytes
from weightd.store.snapshots import Snapshot
from weightd.store.versions import Head

# A taught answer's share of a list and a dictionary.
_BYTES_AROUND_A_LESSON = 350


@dataclass(eq=False)
class VersionState:
    network: Network
    #: The number of each row that the network has learned from.
    examples: Longs
    #: The number and the revision of its last update.
    updates: int = 0
    revision: int = 0
    readers: int = 0

    @classmethod
    def load(cls, connection: Connection, head: Head, last: int) -> VersionState:
        """The version as it was after update `last`. Can raise `Outdated`."""
        snapshot = snapshots.read(connection, head.version_id, last)
        state = cls(unpack(KINDS[head.kind], snapshot.state), *snapshot[1:])
        for entry in journal.entries(connection, head.version_id, *snapshot[2:], last):
            state.apply(entry)
        return state

    def apply(self, entry: journal.Entry) -> None:
        """From the stored bytes, so that the writer applies just what every reader will."""
        self.network.apply(from_bytes(entry.payload))
        self.record(entry)

    def record(self, entry: journal.Entry) -> None:
        """Count an update whose effects the network has."""
        self.examples = appended(self.examples, entry.examples)
        self.updates, self.revision = entry.number, entry.revision

    def clone(self) -> VersionState:
        return replace(self, network=cloned(self.network), examples=self.examples.copy(), readers=0)

    def snapshot(self) -> Snapshot:
        """Views of the arrays, good until the next update."""
        return Snapshot(pack(self.network), self.examples, self.updates, self.revision)

    def nbytes(self) -> int:
        arrays = pack(self.network).arrays
        lessons = _BYTES_AROUND_A_LESSON * len(arrays.get("taught.keys", ()))
        return sum(array.nbytes for array in arrays.values()) + self.examples.nbytes + lessons
