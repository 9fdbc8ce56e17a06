"""Queries on examples: the rows that calls brought."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

from sqlalchemy import insert, select

from service.core.dataset import Columns, Dataset, concatenate
from service.core.state import State
from service.errors import NotFound
from service.schema import Json
from service.store import Connection, Row
from service.store.packing import from_bytes, to_bytes
from service.store.tables import batches, example_blocks

_BLOCK_BYTES = 32_000
_LISTS = ("texts", "categories", "labels", "ids", "groups")


def add(
    connection: Connection, model: Row, training_set: int, data: Dataset, reading: Json
) -> None:
    """Store rows under the locked model's next example numbers."""
    batch = {
        "model_id": model.id,
        "training_set": training_set,
        "first_example": model.next_example,
        "size": len(data),
        "roles": asdict(data.columns),
        "reading": reading,
        "created": time.time(),
    }
    batch_id = connection.execute(insert(batches).returning(batches.c.id), batch).scalar_one()
    owners = {"batch_id": batch_id, "model_id": model.id}
    blocks = (
        owners | {"first_example": model.next_example + start, "payload": payload}
        for start, payload in _blocks(data)
    )
    while some := list(islice(blocks, 256)):
        connection.execute(insert(example_blocks), some)


def batches_of(connection: Connection, model_id: int, training_set: int, end: int) -> list[Row]:
    """A training set's batches that start before the example `end`, oldest first."""
    query = select(batches).where(
        batches.c.model_id == model_id,
        batches.c.training_set == training_set,
        batches.c.first_example < end,
    )
    return list(connection.execute(query.order_by(batches.c.first_example)))


def read(connection: Connection, batch: Row) -> Dataset:
    query = select(example_blocks.c.payload).where(example_blocks.c.batch_id == batch.id)
    columns = Columns(**batch.roles)
    payloads = connection.execute(query.order_by(example_blocks.c.id)).scalars()
    if not (parts := [_decode(payload, columns) for payload in payloads]):
        raise NotFound("The examples were deleted meanwhile.")
    return concatenate(parts)


def _blocks(data: Dataset) -> Iterator[tuple[int, bytes]]:
    size = data.numbers.nbytes + sum(sum(map(len, texts)) for texts in data.texts) + 16 * len(data)
    rows = max(1, len(data) * _BLOCK_BYTES // size)
    for start in range(0, len(data), rows):
        yield start, _encode(data.take(slice(start, start + rows)))


def _encode(data: Dataset) -> bytes:
    arrays = {"numbers": data.numbers} | ({} if data.targets is None else {"targets": data.targets})
    return to_bytes(State({name: getattr(data, name) for name in _LISTS}, arrays))


def _decode(payload: bytes, columns: Columns) -> Dataset:
    state = from_bytes(payload)
    return Dataset(
        columns, state.arrays["numbers"], targets=state.arrays.get("targets"), **state.meta
    )
