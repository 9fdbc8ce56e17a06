"""Queries on the stored vectors of examples. `encoder` is an encoder's fingerprint."""

from collections.abc import Iterator, Sequence

from sqlalchemy import bindparam, exists, insert, or_, select

from weightd.core.arrays import Floats2D, Hashes
from weightd.core.state import State
from weightd.store import Connection
from weightd.store.examples import CHOSEN_IDS, END, TAUGHT
from weightd.store.packing import from_bytes, to_bytes
from weightd.store.tables import batches, embeddings, example_blocks

_BLOCK = example_blocks.c
_OWN = embeddings.c.block_id == _BLOCK.id, embeddings.c.encoder == bindparam("encoder")
_BLOCKS_AT_ONCE = 16
_STORED = (
    select(_BLOCK.first_example + _BLOCK.size, embeddings.c.payload)
    .select_from(example_blocks.join(batches).join(embeddings))
    .where(
        *_OWN, _BLOCK.model_id == bindparam("model"), or_(batches.c.source == TAUGHT, CHOSEN_IDS)
    )
    .where(_BLOCK.first_example + _BLOCK.size > bindparam("start"))
    .where(_BLOCK.first_example < bindparam("end"))
    .order_by(_BLOCK.first_example)
    .limit(_BLOCKS_AT_ONCE)
)


def read(
    connection: Connection,
    model_id: int,
    encoder: str,
    uploads: Sequence[int],
    start: int = 0,
    end: int = END,
) -> Iterator[tuple[Hashes, Floats2D]]:
    """Keys and vectors of some uploads and the taught rows, from the example `start` to `end`."""
    chosen = {"model": model_id, "encoder": encoder, "ids": uploads, "end": end}
    while found := connection.execute(_STORED, chosen | {"start": start}).all():
        for _, payload in found:
            arrays = from_bytes(payload).arrays
            yield arrays["keys"], arrays["vectors"]
        start = found[-1][0]


def blocks_without(
    connection: Connection, model_id: int, encoder: str, start: int, most: int
) -> list[tuple[int, int, int]]:
    """The id, first example and size of the next blocks that have no vectors."""
    query = select(*_BLOCK["id", "first_example", "size"]).where(~exists().where(*_OWN))
    query = query.where(_BLOCK.model_id == model_id, _BLOCK.first_example + _BLOCK.size > start)
    rows = connection.execute(
        query.order_by(_BLOCK.first_example).limit(most), {"encoder": encoder}
    )
    return [(id, first, size) for id, first, size in rows]


def add(
    connection: Connection, block_id: int, encoder: str, keys: Hashes, vectors: Floats2D
) -> None:
    payload = to_bytes(State({}, {"keys": keys, "vectors": vectors}))
    connection.execute(
        insert(embeddings), {"block_id": block_id, "encoder": encoder, "payload": payload}
    )
