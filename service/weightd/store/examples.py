"""Queries on examples: the rows that calls brought."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import Select, Text, bindparam, delete, func, insert, select, type_coerce, update

from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Columns, Dataset, concatenate, dataset_from, dataset_state
from weightd.core.online.replay_buffer import Stored
from weightd.schema import Json
from weightd.store import Connection, Row
from weightd.store.packing import from_bytes, numbers_in, ranges_of, to_bytes
from weightd.store.tables import batches, example_blocks

#: The `training_set` of rows that `learn` brought. They belong to every set.
TAUGHT = -1
#: Nothing learns from undone rows, but `forget` must find them: some version may already have.
_UNDONE = -2
_BLOCK_BYTES = 128_000
_BLOCKS_AT_ONCE = 128

_FIRST = example_blocks.c.first_example
_ADD_BATCHES = insert(batches).returning(batches.c.first_example, batches.c.id)
_ADD_BLOCKS = insert(example_blocks)
_BLOCKS = (
    select(
        *example_blocks.c["id", "batch_id", "first_example", "size", "payload"],
        batches.c.training_set,
        type_coerce(batches.c.roles, Text),
    )
    .join(batches)
    .where(bindparam("start") <= _FIRST)
    .order_by(_FIRST)
    .limit(_BLOCKS_AT_ONCE)
)
_OF_MODEL = _BLOCKS.where(example_blocks.c.model_id == bindparam("model"))
_OF_SETS = _OF_MODEL.where(
    batches.c.training_set.in_(bindparam("sets", expanding=True)), bindparam("end") > _FIRST
)
_OF_TAUGHT_BATCH = _BLOCKS.where(
    example_blocks.c.batch_id == bindparam("batch"), batches.c.training_set == TAUGHT
)
_BLOCK_START = select(func.max(_FIRST)).where(
    example_blocks.c.model_id == bindparam("model"), bindparam("example") >= _FIRST
)


class _Block(NamedTuple):
    id: int
    batch_id: int
    first: int
    size: int
    payload: bytes
    training_set: int
    #: As JSON, which is parsed once for many blocks.
    roles: str


def add(
    connection: Connection, model_id: int, training_set: int, parts: Sequence[Stored], reading: Json
) -> list[int]:
    """Store each part as one batch of a locked model, and return the batches' ids."""
    shared = {"model_id": model_id, "reading": reading, "created": time.time()}
    rows = [
        {
            "training_set": TAUGHT if part.taught else training_set,
            "first_example": int(part.numbers[0]),
            "roles": vars(part.data.columns),
            **shared,
        }
        for part in parts
    ]
    # The database may return them in any order.
    by_first = {first: id for first, id in connection.execute(_ADD_BATCHES, rows)}  # noqa: C416
    ids = [by_first[row["first_example"]] for row in rows]
    _add_blocks(connection, model_id, dict(zip(ids, parts, strict=True)))
    return ids


def _add_blocks(connection: Connection, model_id: int, by_batch: Mapping[int, Stored]) -> None:
    blocks = (
        block | {"batch_id": batch_id, "model_id": model_id}
        for batch_id, part in by_batch.items()
        for block in _blocks(part.data, part.numbers)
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
    floor = connection.execute(_BLOCK_START, {"model": model_id, "example": start}).scalar()
    blocks = _scan(connection, _OF_SETS, floor or 0, model=model_id, sets=sets, end=end)
    for _, alike in groupby(blocks, lambda block: (block.training_set, block.roles)):
        yield _joined(alike)


def read_batch(connection: Connection, batch_id: int) -> Stored | None:
    """A taught batch. None if it is undone, or all its rows are erased."""
    blocks = list(_scan(connection, _OF_TAUGHT_BATCH, 0, batch=batch_id))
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
    for block in _scan(connection, _OF_MODEL, 0, model=model_id):
        rows = _joined([block])
        if not (kept := keep(rows.data)).all():
            connection.execute(delete(example_blocks).where(example_blocks.c.id == block.id))
            rest = Stored(rows.data.take(np.flatnonzero(kept)), rows.numbers[kept], rows.taught)
            _add_blocks(connection, model_id, {block.batch_id: rest})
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


def _scan(
    connection: Connection, query: Select[*tuple[Any, ...]], start: int, **values: Any
) -> Iterator[_Block]:
    """Some blocks at a time, because the Postgres driver holds a whole result in memory."""
    while blocks := connection.execute(query, values | {"start": start}).all():
        yield from map(_Block._make, blocks)
        if len(blocks) < _BLOCKS_AT_ONCE:
            return
        start = blocks[-1].first_example + blocks[-1].size


def _joined(blocks: Iterable[_Block]) -> Stored:
    """Some at a time, because a block of one row takes ten times the memory of that row."""
    parts, ranges, unread = [], [], iter(blocks)
    while some := list(islice(unread, _BLOCKS_AT_ONCE)):
        columns, taught = Columns(**orjson.loads(some[0].roles)), some[0].training_set == TAUGHT
        parts.append(concatenate([dataset_from(from_bytes(b.payload), columns) for b in some]))
        ranges.append(numbers_in([[block.first, block.first + block.size] for block in some]))
    return Stored(concatenate(parts), np.concatenate(ranges), taught)
