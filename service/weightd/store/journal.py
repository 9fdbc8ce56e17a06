"""Queries on updates: what each taught batch changed in a version."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, case, delete, func, insert, select

from weightd.core.arrays import Longs
from weightd.store import Connection, Row
from weightd.store.examples import TAUGHT
from weightd.store.packing import numbers_in, ranges_of
from weightd.store.snapshots import Outdated
from weightd.store.tables import batches, updates

#: The payload of an update whose effects only a checkpoint holds.
COMPACTED = b""


class Entry(NamedTuple):
    number: int
    examples: Longs
    payload: bytes
    revision: int = 0


_PAGE = 256
_APPEND = insert(updates)
_FROM = (
    select(
        updates.c.number,
        updates.c.examples,
        case((updates.c.number > bindparam("after"), updates.c.payload)),
        updates.c.revision,
    )
    .where(updates.c.version_id == bindparam("version"))
    .where(updates.c.number.between(bindparam("after"), bindparam("last")))
    .order_by(updates.c.number)
    .limit(_PAGE)
)
_OUTLINE = select(*updates.c["number", "batch_id", "examples"], batches.c.first_example).join(
    batches, batches.c.id == updates.c.batch_id
)


def append(connection: Connection, version_id: int, by_batch: Mapping[int, Entry]) -> None:
    """Add the next updates of a locked model's version, each under the id of its batch."""
    rows = [
        {"version_id": version_id, "batch_id": batch_id, **entry._asdict()}
        | {"examples": ranges_of(entry.examples)}
        for batch_id, entry in by_batch.items()
    ]
    if rows:
        connection.execute(_APPEND, rows)


def entries(
    connection: Connection, version_id: int, after: int, revision: int, last: int
) -> Iterator[Entry]:
    """The updates up to `last` for a network that had update `after` as of `revision`.

    Raises `Outdated` if that update has been undone or redone since, or a payload is compacted.
    """
    while True:
        where = {"version": version_id, "after": after, "last": last}
        rows = connection.execute(_FROM, where).all()
        if after and not (rows and rows[0].number == after and rows[0].revision <= revision):
            raise Outdated
        later = rows[1:] if after else rows
        if (after != last and not later) or any(row[2] == COMPACTED for row in later):
            raise Outdated
        for after, ranges, payload, revision in later:
            yield Entry(after, numbers_in(ranges), payload, revision)
        if after == last:
            return


def outline(
    connection: Connection, version_id: int, after: int = 0, limit: int | None = None
) -> list[Row]:
    """Later updates' `number`, `batch_id`, `examples` as ranges and `first_example`, in order."""
    query = _OUTLINE.where(updates.c.version_id == version_id, updates.c.number > after)
    return list(connection.execute(query.order_by(updates.c.number).limit(limit)))


def counting(
    connection: Connection, version_id: int, first: int, last: int, latest: int | None = None
) -> list[Row]:
    """The `outline` from update `first` to `last` without undone ones, or its `latest` updates."""
    query = _OUTLINE.where(
        updates.c.version_id == version_id, updates.c.number.between(first, last)
    )
    query = query.where(batches.c.source == TAUGHT).order_by(updates.c.number.desc()).limit(latest)
    return list(connection.execute(query))[::-1]


def last_before(connection: Connection, version_id: int, number: int) -> int:
    own = updates.c.version_id == version_id, updates.c.number < number
    return connection.execute(select(func.max(updates.c.number)).where(*own)).scalar() or 0


def first_of_batches(connection: Connection, batch_ids: Sequence[int]) -> dict[int, int]:
    """By the id of each version that learned some of these batches: its first such update."""
    query = select(updates.c.version_id, func.min(updates.c.number)).group_by(updates.c.version_id)
    chosen = updates.c.batch_id.in_(bindparam("ids", expanding=True, literal_execute=True))
    rows = connection.execute(query.where(chosen), {"ids": batch_ids})
    return {version_id: number for version_id, number in rows}  # noqa: C416


def payload_bytes(connection: Connection, version_id: int, after: int) -> int:
    own = updates.c.version_id == version_id, updates.c.number > after
    query = select(func.sum(func.length(updates.c.payload))).where(*own)
    return int(connection.execute(query).scalar() or 0)


def truncate(connection: Connection, version_id: int, kept: int) -> None:
    connection.execute(
        delete(updates).where(updates.c.version_id == version_id, updates.c.number > kept)
    )


def compact(connection: Connection, version_id: int, after: int, last: int) -> None:
    """Empty the payloads of some updates. Rows that only shrank would keep a page each."""
    own = updates.c.version_id == version_id, updates.c.number > after, updates.c.number <= last
    kept = updates.c["version_id", "number", "revision", "batch_id", "examples"]
    if rows := connection.execute(delete(updates).where(*own).returning(*kept)).mappings().all():
        connection.execute(_APPEND, [{**row, "payload": COMPACTED} for row in rows])
