"""A network's arrays, in chunks that both databases read and write quickly."""

from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import delete, insert, select, update

from service.core.arrays import Array
from service.core.state import FORMAT, State
from service.errors import Conflict, NotFound
from service.schema import Json
from service.store import Connection
from service.store.packing import layout_of
from service.store.tables import chunks, snapshots

_CHUNK_BYTES = 1 << 20
_PORTION_BYTES = 32 << 20


def begin(connection: Connection, model_id: int, state: State, run_id: int | None = None) -> int:
    """A snapshot that nobody reads until `attach`. Its arrays follow through `add`."""
    values = {"model_id": model_id, "run_id": run_id, "format": FORMAT, "meta": state.meta}
    statement = insert(snapshots).returning(snapshots.c.id)
    return int(connection.execute(statement, values | {"layout": layout_of(state)}).scalar_one())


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


def write(connection: Connection, model_id: int, state: State) -> int:
    """A whole snapshot within the caller's transaction."""
    snapshot_id = begin(connection, model_id, state)
    for portion in portions(state):
        add(connection, snapshot_id, portion)
    return snapshot_id


def attach(connection: Connection, snapshot_id: int, version_id: int) -> None:
    statement = update(snapshots).where(snapshots.c.id == snapshot_id)
    connection.execute(statement.values(version_id=version_id, run_id=None))


def discard_staged(connection: Connection, run_id: int) -> None:
    connection.execute(delete(snapshots).where(snapshots.c.run_id == run_id))


def read(connection: Connection, version_id: int) -> State:
    query = select(snapshots).where(snapshots.c.version_id == version_id)
    if (snapshot := connection.execute(query).first()) is None:
        raise NotFound("The version was deleted meanwhile.")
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
        raise NotFound("The version was deleted meanwhile.")
    return State(snapshot.meta, arrays)


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
