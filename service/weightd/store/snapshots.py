"""A network's arrays, in chunks that both databases read and write quickly."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import delete, insert, select, update

from weightd.core.arrays import Array, Longs
from weightd.core.state import FORMAT, State
from weightd.errors import Conflict
from weightd.schema import Json
from weightd.store import Connection
from weightd.store.packing import layout_of, numbers_in, ranges_of
from weightd.store.tables import chunks, snapshots

_CHUNK_BYTES = 1 << 20
_PORTION_BYTES = 32 << 20


class Snapshot(NamedTuple):
    """`examples` has the number of each row that the network has learned from."""

    state: State
    examples: Longs
    updates: int = 0
    #: That of its last update.
    revision: int = 0


class Outdated(Exception):
    """What was being read has been deleted or rewound meanwhile."""


def begin(
    connection: Connection, model_id: int, snapshot: Snapshot, run_id: int | None = None
) -> int:
    """A snapshot that nobody reads until `attach`. Its arrays follow through `add`."""
    values = {
        "model_id": model_id,
        "run_id": run_id,
        "updates": snapshot.updates,
        "revision": 0,
        "examples": ranges_of(snapshot.examples),
        "format": FORMAT,
        "meta": snapshot.state.meta,
        "layout": layout_of(snapshot.state),
    }
    return int(connection.execute(insert(snapshots).returning(snapshots.c.id), values).scalar_one())


def portions(state: State) -> Iterator[list[Json]]:
    """The chunks, in groups that are small enough for one short transaction."""
    portion: list[Json] = []
    size = 0
    for name, array in state.arrays.items():
        for start in range(0, array.nbytes, _CHUNK_BYTES):
            payload = _bytes_of(array)[start : start + _CHUNK_BYTES].data
            portion.append({"array": name, "start": start, "payload": payload})
            if (size := size + len(payload)) >= _PORTION_BYTES:
                yield portion
                portion, size = [], 0
    if portion:
        yield portion


def add(connection: Connection, snapshot_id: int, portion: Iterable[Json]) -> None:
    connection.execute(insert(chunks), [chunk | {"snapshot_id": snapshot_id} for chunk in portion])


def write(connection: Connection, model_id: int, snapshot: Snapshot) -> int:
    """A whole snapshot within the caller's transaction."""
    snapshot_id = begin(connection, model_id, snapshot)
    for portion in portions(snapshot.state):
        add(connection, snapshot_id, portion)
    return snapshot_id


def attach(connection: Connection, snapshot_id: int, version_id: int, revision: int = 0) -> None:
    statement = update(snapshots).where(snapshots.c.id == snapshot_id)
    connection.execute(statement.values(version_id=version_id, run_id=None, revision=revision))


def has_staged_checkpoint(connection: Connection, run_id: int) -> bool:
    """Whether the run has begun a checkpoint that no version has yet."""
    query = select(snapshots.c.id).where(snapshots.c.run_id == run_id, snapshots.c.updates > 0)
    return connection.execute(query).first() is not None


def discard_staged(connection: Connection, run_id: int) -> None:
    connection.execute(delete(snapshots).where(snapshots.c.run_id == run_id))


def discard_checkpoints(connection: Connection, version_id: int) -> None:
    own = (snapshots.c.version_id == version_id, snapshots.c.updates > 0)
    connection.execute(delete(snapshots).where(*own))


def trained_on(connection: Connection, version_id: int) -> Longs:
    """The examples that a version had learned from before its first update."""
    own = (snapshots.c.version_id == version_id, snapshots.c.updates == 0)
    return numbers_in(connection.execute(select(snapshots.c.examples).where(*own)).scalar_one())


def nbytes(connection: Connection, version_id: int) -> int:
    """The size of the version's first snapshot."""
    own = (snapshots.c.version_id == version_id, snapshots.c.updates == 0)
    layout = connection.execute(select(snapshots.c.layout).where(*own)).scalar() or {}
    return sum(np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in layout.values())


def read(connection: Connection, version_id: int, last: int) -> Snapshot:
    """The version's latest snapshot that has no update past `last`."""
    query = select(snapshots).where(
        snapshots.c.version_id == version_id, snapshots.c.updates <= last
    )
    if (snapshot := connection.execute(query.order_by(snapshots.c.updates.desc())).first()) is None:
        raise Outdated
    if snapshot.format > FORMAT:
        raise Conflict(f"The version has format {snapshot.format}, from a newer weightd; upgrade.")
    arrays = {name: np.empty(shape, dtype) for name, (dtype, shape) in snapshot.layout.items()}
    lacking = sum(array.nbytes for array in arrays.values())
    parts = select(chunks.c.array, chunks.c.start, chunks.c.payload)
    for name, start, payload in connection.execute(
        parts.where(chunks.c.snapshot_id == snapshot.id)
    ):
        _bytes_of(arrays[name])[start : start + len(payload)] = np.frombuffer(payload, np.uint8)
        lacking -= len(payload)
    if lacking:
        raise Outdated
    state, examples = State(snapshot.meta, arrays), numbers_in(snapshot.examples)
    return Snapshot(state, examples, snapshot.updates, snapshot.revision)


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
