"""Queries on examples: the rows that calls brought."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import (
    Select,
    Text,
    bindparam,
    delete,
    func,
    insert,
    or_,
    select,
    type_coerce,
    update,
)

from weightd.core.arrays import Longs
from weightd.core.dataset import Columns, Dataset, concatenate, dataset_from, dataset_state
from weightd.core.online.replay_buffer import Stored, among
from weightd.schema import Json
from weightd.store import Connection, Row
from weightd.store.packing import from_bytes, numbers_in, ranges_of, to_bytes
from weightd.store.tables import batches, example_blocks

#: A batch's `source`. Taught rows belong to every training set. Nothing learns from undone rows,
#: but `forget` must find them, because some version may already have.
UPLOADED, TAUGHT, UNDONE, TEST = "train", "learn", "undone", "test"
#: Rows without answers: those that a user sent, and inputs of `predict` that were kept for being
#: unsure or novel, or at random.
POOLED, CAPTURED, SAMPLED = POOL_SOURCES = "pool", "capture", "sample"
CAPTURED_SOURCES = CAPTURED, SAMPLED
#: Past every example's number.
END = 2**62
_BLOCK_BYTES = 128_000
_BLOCKS_AT_ONCE = 128

_FIRST = example_blocks.c.first_example
_ADD_BATCHES = insert(batches).returning(batches.c.first_example, batches.c.id)
_ADD_BLOCKS = insert(example_blocks)
_BLOCKS = (
    select(
        *example_blocks.c["id", "batch_id", "first_example", "size", "payload"],
        batches.c.source,
        type_coerce(batches.c.roles, Text),
    )
    .join(batches)
    .where(bindparam("start") <= _FIRST)
    .order_by(_FIRST)
    .limit(_BLOCKS_AT_ONCE)
)
_OF_MODEL = _BLOCKS.where(
    example_blocks.c.model_id == bindparam("model"), bindparam("end") > _FIRST
)
# As literals, because a training set can have more uploads than a statement can have parameters.
CHOSEN_IDS = batches.c.id.in_(bindparam("ids", expanding=True, literal_execute=True))
_CHOSEN = _OF_MODEL.where(
    or_(batches.c.source.in_(bindparam("sources", expanding=True)), CHOSEN_IDS)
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
    source: str
    #: As JSON, which is parsed once for many blocks.
    roles: str


def add(
    connection: Connection, model_id: int, source: str, parts: Sequence[Stored], reading: Json
) -> list[int]:
    """Store each part as one batch of a locked model, and return the batches' ids."""
    shared = {"model_id": model_id, "reading": reading, "created": time.time()}
    rows = [
        {
            "source": source,
            "first_example": int(part.row_numbers[0]),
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
        for block in _blocks(part.data, part.row_numbers)
    )
    while some := list(islice(blocks, _BLOCKS_AT_ONCE)):
        connection.execute(_ADD_BLOCKS, some)


def _blocks(data: Dataset, row_numbers: Longs) -> Iterator[Json]:
    most = max(1, len(data) * _BLOCK_BYTES // max(1, data.nbytes))
    row = 0
    for start, end in ranges_of(row_numbers):
        for first in range(start, end, most):
            size = min(most, end - first)
            payload = to_bytes(dataset_state(data.take(slice(row, row + size))))
            yield {"first_example": first, "size": size, "payload": payload}
            row += size


def batch(connection: Connection, batch_id: int) -> Row | None:
    return connection.execute(select(batches).where(batches.c.id == batch_id)).first()


def first_upload(connection: Connection, uploads: Sequence[int] | None) -> Row | None:
    """The batch whose columns a training set has."""
    return batch(connection, uploads[0]) if uploads else None


def read(
    connection: Connection,
    model_id: int,
    uploads: Sequence[int] | None,
    sources: Sequence[str] = (),
    start: int = 0,
    end: int = END,
) -> Iterator[Stored]:
    """The blocks of some uploads and `sources` that hold examples from `start` to before `end`.

    Neighbours with the same source and columns come as one.
    """
    floor = connection.execute(_BLOCK_START, {"model": model_id, "example": start}).scalar()
    chosen = {"model": model_id, "ids": uploads or [], "sources": sources, "end": end}
    blocks = _scan(connection, _CHOSEN, floor or 0, **chosen)
    for _, alike in groupby(blocks, lambda block: (block.source, block.roles)):
        yield _joined(alike)


def lessons(
    connection: Connection, model_id: int, start: int, end: int
) -> Iterator[tuple[int, Stored]]:
    """Each taught batch's id and rows, from the example `start` to before `end`."""
    blocks = _scan(connection, _CHOSEN, start, model=model_id, ids=[], sources=[TAUGHT], end=end)
    for batch_id, own in groupby(blocks, lambda block: block.batch_id):
        yield batch_id, _joined(own)


def sizes(
    connection: Connection,
    model_id: int,
    uploads: Sequence[int] | None,
    sources: Sequence[str] = (),
) -> Longs:
    """Blocks × (first example, size), in order."""
    query = select(_FIRST, example_blocks.c.size).join(batches).order_by(_FIRST)
    chosen = batches.c.model_id == model_id, or_(batches.c.source.in_(sources), CHOSEN_IDS)
    rows = connection.execute(query.where(*chosen), {"ids": uploads or []})
    return np.array(list(map(tuple, rows)), np.int64).reshape(-1, 2)


def numbers_of(
    connection: Connection,
    model_id: int,
    sources: Sequence[str],
    uploads: Sequence[int] | None = None,
) -> Longs:
    return numbers_in(sizes(connection, model_id, uploads, sources).cumsum(axis=1).tolist())


def outline(
    connection: Connection, model_id: int, sources: Sequence[str], start: int = 0
) -> tuple[int, int]:
    """How many rows these sources have from the example `start` on, and the first one's number."""
    query = select(func.sum(example_blocks.c.size), func.min(_FIRST)).join(batches)
    own = batches.c.model_id == model_id, batches.c.source.in_(sources), start <= _FIRST
    rows, first = connection.execute(query.where(*own)).one()
    return int(rows or 0), END if first is None else first


def batches_of(connection: Connection, model_id: int, sources: Sequence[str]) -> list[Row]:
    """The `id` and `roles` of each, oldest first."""
    query = select(*batches.c["id", "roles"]).order_by(batches.c.id)
    return list(
        connection.execute(
            query.where(batches.c.model_id == model_id, batches.c.source.in_(sources))
        )
    )


def keep_newest(connection: Connection, model_id: int, sources: Sequence[str], rows: int) -> None:
    if (excess := outline(connection, model_id, sources)[0] - rows) <= 0:
        return
    own = batches.c.model_id == model_id, batches.c.source.in_(sources)
    query = select(_FIRST, _FIRST + example_blocks.c.size).join(batches).where(*own)
    oldest = connection.execute(query.order_by(_FIRST).limit(excess))
    erase(connection, model_id, numbers_in(list(map(list, oldest)))[:excess])
    filled = select(example_blocks.c.id).where(example_blocks.c.batch_id == batches.c.id).exists()
    connection.execute(delete(batches).where(*own, ~filled))


def taught_sizes(
    connection: Connection, model_id: int, start: int, end: int, most: int
) -> list[tuple[int, int, int]]:
    """The batch, rows and bytes of the first `most` taught blocks from `start` to before `end`."""
    blocks = example_blocks.c
    query = select(blocks.batch_id, blocks.size, func.length(blocks.payload)).join(batches)
    query = query.where(blocks.model_id == model_id, batches.c.source == TAUGHT)
    query = query.where(start <= _FIRST, end > _FIRST).order_by(_FIRST).limit(most)
    return [(batch_id, rows, size) for batch_id, rows, size in connection.execute(query)]


def every_block(connection: Connection, model_id: int, start: int) -> Iterator[tuple[str, Stored]]:
    """The source and the rows of each block from the example `start` on, whatever it belongs to."""
    for block in _scan(connection, _OF_MODEL, start, model=model_id, end=END):
        yield block.source, _joined([block])


def erase(connection: Connection, model_id: int, row_numbers: Longs) -> None:
    """Rewrite the blocks that hold these examples, whose numbers rise, without them."""
    while len(row_numbers):
        where = {"model": model_id, "example": int(row_numbers[0])}
        start = connection.execute(_BLOCK_START, where).scalar_one()
        (block,) = _scan(connection, _OF_MODEL, start, model=model_id, end=start + 1)
        rows = _joined([block])
        connection.execute(delete(example_blocks).where(example_blocks.c.id == block.id))
        for rest in among([rows], np.setdiff1d(rows.row_numbers, row_numbers)):
            _add_blocks(connection, model_id, {block.batch_id: rest})
        row_numbers = row_numbers[row_numbers >= block.first + block.size]


def scrub_reports(connection: Connection, model_id: int) -> None:
    """A report on how a batch was read can quote its labels."""
    own = (batches.c.model_id == model_id, batches.c.source == UPLOADED)
    for batch_id, reading in connection.execute(
        select(*batches.c["id", "reading"]).where(*own)
    ).all():
        statement = update(batches).where(batches.c.id == batch_id)
        connection.execute(statement.values(reading={"options": reading.get("options", {})}))


def set_aside(connection: Connection, batch_ids: Iterable[int]) -> None:
    statement = update(batches).where(CHOSEN_IDS).values(source=UNDONE)
    connection.execute(statement, {"ids": list(batch_ids)})


def remove(connection: Connection, model_id: int, source: str, kept: Iterable[int] = ()) -> int:
    """Delete a source's batches but for the `kept` ones, and count them."""
    own = batches.c.model_id == model_id, batches.c.source == source, ~CHOSEN_IDS
    return connection.execute(delete(batches).where(*own), {"ids": list(kept)}).rowcount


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
        columns, taught = Columns(**orjson.loads(some[0].roles)), some[0].source == TAUGHT
        parts.append(concatenate([dataset_from(from_bytes(b.payload), columns) for b in some]))
        ranges.append(numbers_in([[block.first, block.first + block.size] for block in some]))
    return Stored(concatenate(parts), np.concatenate(ranges), taught)
