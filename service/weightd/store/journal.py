"""Queries on updates: what each taught batch changed in a version."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, delete, insert, select

from weightd.core.arrays import Longs
from weightd.core.state import State
from weightd.store import Connection, Row, snapshots
from weightd.store import versions as version_store
from weightd.store.packing import from_bytes, numbers_in, ranges_of, to_bytes
from weightd.store.snapshots import Outdated
from weightd.store.tables import updates, versions
from weightd.store.versions import Head


class Entry(NamedTuple):
    number: int
    examples: Longs
    payload: bytes

    @classmethod
    def of(cls, number: int, examples: Longs, effects: State) -> "Entry":
        return cls(number, examples, to_bytes(effects))

    @property
    def effects(self) -> State:
        """From the stored bytes, so that the writer applies just what every reader will."""
        return from_bytes(self.payload)


_APPEND = insert(updates)
_AFTER = (
    select(updates.c.number, updates.c.examples, updates.c.payload)
    .join(versions)
    .where(versions.c.id == bindparam("version"), versions.c.token == bindparam("token"))
    .where(updates.c.number > bindparam("after"))
    .order_by(updates.c.number)
    .limit(256)
)


def append(
    connection: Connection, version_id: int, by_batch: Mapping[int, Entry], seen: int
) -> None:
    """Add the next updates of a locked model's version, each under the id of its batch."""
    rows = [
        {"version_id": version_id, "batch_id": batch_id}
        | {"number": entry.number, "examples": ranges_of(entry.examples), "payload": entry.payload}
        for batch_id, entry in by_batch.items()
    ]
    connection.execute(_APPEND, rows)
    version_store.change(connection, version_id, updates=rows[-1]["number"], seen=seen)


def entries(connection: Connection, head: Head, after: int) -> Iterator[Entry]:
    """The updates that follow number `after`, up to the head's at least."""
    while after < head.updates:
        where = {"version": head.version_id, "token": head.token, "after": after}
        if not (rows := connection.execute(_AFTER, where).all()):
            raise Outdated
        yield from (Entry(n, numbers_in(ranges), payload) for n, ranges, payload in rows)
        after = rows[-1].number


def outline(connection: Connection, version_id: int) -> list[Row]:
    """Each update's `number`, `batch_id` and `examples` as ranges, in order."""
    query = select(*updates.c["number", "batch_id", "examples"]).order_by(updates.c.number)
    return list(connection.execute(query.where(updates.c.version_id == version_id)))


def rewind(connection: Connection, version_id: int, kept: int) -> None:
    """Keep the first updates only. The new token makes every process load the version anew."""
    later = (updates.c.version_id == version_id, updates.c.number > kept)
    connection.execute(delete(updates).where(*later))
    snapshots.discard_checkpoints(connection, version_id)
    token = version_store.new_token()
    version_store.change(connection, version_id, updates=kept, checkpointed=0, token=token)
