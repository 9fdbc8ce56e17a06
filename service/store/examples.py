"""Queries on examples: the rows that calls brought."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice

import numpy as np
from sqlalchemy import ColumnElement, delete, func, insert, select, update

from service.core.arrays import Flags, Longs
from service.core.dataset import Columns, Dataset, concatenate, dataset_from, dataset_state
from service.core.memory import Stored
from service.schema import Json
from service.store import Connection, Row
from service.store.packing import from_bytes, ranges_of, to_bytes
from service.store.tables import batches, example_blocks

#: The `training_set` of rows that `learn` brought. They belong to every set.
TAUGHT = -1
#: Nothing learns from undone rows, but `forget` must find them: some version may already have.
_UNDONE = -2
_BLOCK_BYTES = 128_000
_BLOCKS_AT_ONCE = 128

_ADD_BATCH = insert(batches).returning(batches.c.id)
_ADD_BLOCKS = insert(example_blocks)
_FIRST = example_blocks.c.first_example


def add(
    connection: Connection, model_id: int, training_set: int, rows: Stored, reading: Json
) -> int:
    """Store rows as one batch of a locked model, and return the batch's id."""
    batch = {
        "model_id": model_id,
        "training_set": TAUGHT if rows.taught else training_set,
        "first_example": int(rows.numbers[0]),
        "roles": vars(rows.data.columns),
        "reading": reading,
        "created": time.time(),
    }
    batch_id: int = connection.execute(_ADD_BATCH, batch).scalar_one()
    _add_blocks(connection, model_id, batch_id, rows.data, rows.numbers)
    return batch_id


def _add_blocks(
    connection: Connection, model_id: int, batch_id: int, data: Dataset, numbers: Longs
) -> None:
    blocks = (
        block | {"batch_id": batch_id, "model_id": model_id} for block in _blocks(data, numbers)
    )
    while some := list(islice(blocks, _BLOCKS_AT_ONCE)):
        connection.execute(_ADD_BLOCKS, some)


def _blocks(data: Dataset, numbers: Longs) -> Iterator[Json]:
    most = max(1, len(data) * _BLOCK_BYTES // max(1, data.nbytes))
    row = 0
    for start, end in ranges_of(numbers):
        for first in range(start, end, most):
            size = min(most, end - first)
            payload = to_bytes(dataset_state(data.take(slice(row, row + size))))
            yield {"first_example": first, "size": size, "payload": payload}
            row += size


def batches_of(
    connection: Connection,
    model_id: int,
    training_set: int,
    start: int = 0,
    limit: int | None = None,
) -> list[Row]:
    """A training set's batches from the example `start` on, oldest first."""
    own = (batches.c.model_id == model_id, batches.c.training_set == training_set)
    query = select(batches).where(*own, batches.c.first_example >= start)
    return list(connection.execute(query.order_by(batches.c.first_example).limit(limit)))


def read(
    connection: Connection, model_id: int, sets: Sequence[int], start: int, end: int
) -> Iterator[Stored]:
    """The blocks of some training sets that hold examples from `start` to before `end`.

    Neighbours with the same columns come as one.
    """
    own = example_blocks.c.model_id == model_id
    floor = connection.execute(select(func.max(_FIRST)).where(own, start >= _FIRST)).scalar()
    blocks = _scan(connection, floor or 0, own, batches.c.training_set.in_(sets), end > _FIRST)
    for _, alike in groupby(blocks, lambda block: (block.training_set, block.roles)):
        yield _joined(alike)


def read_batch(connection: Connection, batch_id: int) -> Stored | None:
    """A taught batch. None if it is undone, or all its rows are erased."""
    own = (example_blocks.c.batch_id == batch_id, batches.c.training_set == TAUGHT)
    blocks = list(_scan(connection, 0, *own))
    return _joined(blocks) if blocks else None


def sizes(connection: Connection, model_id: int, sets: Sequence[int]) -> Longs:
    """Blocks × (first example, size), in order."""
    query = select(_FIRST, example_blocks.c.size).join(batches).order_by(_FIRST)
    rows = connection.execute(
        query.where(batches.c.model_id == model_id, batches.c.training_set.in_(sets))
    )
    return np.array(list(map(tuple, rows)), np.int64).reshape(-1, 2)


def erase_rows(connection: Connection, model_id: int, keep: Callable[[Dataset], Flags]) -> Longs:
    """Rewrite the blocks from which `keep` drops rows. Returns the erased examples' numbers."""
    erased = [np.empty(0, np.int64)]
    for block in _scan(connection, 0, example_blocks.c.model_id == model_id):
        rows = _joined([block])
        if not (kept := keep(rows.data)).all():
            connection.execute(delete(example_blocks).where(example_blocks.c.id == block.id))
            rest = rows.data.take(np.flatnonzero(kept))
            _add_blocks(connection, model_id, block.batch_id, rest, rows.numbers[kept])
            erased.append(rows.numbers[~kept])
    return np.concatenate(erased)


def scrub_reports(connection: Connection, model_id: int) -> None:
    """A report on how a batch was read can quote its labels."""
    own = (batches.c.model_id == model_id, batches.c.training_set >= 0)
    for batch_id, reading in connection.execute(
        select(*batches.c["id", "reading"]).where(*own)
    ).all():
        statement = update(batches).where(batches.c.id == batch_id)
        connection.execute(statement.values(reading={"options": reading.get("options", {})}))


def set_aside(connection: Connection, batch_ids: Iterable[int]) -> None:
    for batch_id in batch_ids:
        statement = update(batches).where(batches.c.id == batch_id)
        connection.execute(statement.values(training_set=_UNDONE))


def remove_other_sets(connection: Connection, model_id: int, kept: Iterable[int]) -> None:
    others = batches.c.training_set.not_in([TAUGHT, _UNDONE, *kept])
    connection.execute(delete(batches).where(batches.c.model_id == model_id, others))


def _scan(connection: Connection, start: int, *conditions: ColumnElement[bool]) -> Iterator[Row]:
    """Some blocks at a time, because the Postgres driver holds a whole result in memory."""
    query = select(example_blocks, batches.c.training_set, batches.c.roles).join(batches)
    query = query.where(*conditions).order_by(_FIRST).limit(_BLOCKS_AT_ONCE)
    while blocks := connection.execute(query.where(start <= _FIRST)).all():
        yield from blocks
        if len(blocks) < _BLOCKS_AT_ONCE:
            return
        start = blocks[-1].first_example + blocks[-1].size


def _joined(blocks: Iterable[Row]) -> Stored:
    parts, numbers = [], []
    for block in blocks:
        parts.append(dataset_from(from_bytes(block.payload), Columns(**block.roles)))
        numbers.append(np.arange(block.first_example, block.first_example + block.size))
    return Stored(concatenate(parts), np.concatenate(numbers), block.training_set == TAUGHT)
