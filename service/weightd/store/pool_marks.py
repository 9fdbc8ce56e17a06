"""Queries on what became of the pool's rows."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import bindparam, delete, insert, or_, select

from weightd.core.arrays import Hashes, Longs
from weightd.schema import Json
from weightd.store import Connection, Row
from weightd.store.database import clock
from weightd.store.packing import numbers_in, ranges_of
from weightd.store.tables import pool_marks

#: A row is `OFFERED` to one person for a while. `DRAWN` ones were suggested at random, and
#: `CLEARED` ones have left the pool but belong to an upload or a lesson.
OFFERED, SKIPPED, DRAWN, CLEARED = "offered", "skipped", "drawn", "cleared"
_MARKS = pool_marks.c
_CHOSEN = _MARKS.first_example.in_(bindparam("numbers", expanding=True, literal_execute=True))


def numbers(connection: Connection, model_id: int, mark: str) -> Longs:
    query = select(_MARKS.first_example, _MARKS.first_example + _MARKS.size)
    found = connection.execute(query.where(_MARKS.model_id == model_id, _MARKS.mark == mark))
    return numbers_in(list(map(list, found)))


def drawn_keys(connection: Connection, model_id: int) -> Hashes:
    query = select(_MARKS.key).where(_MARKS.model_id == model_id, _MARKS.mark == DRAWN)
    return np.array(list(map(int, connection.execute(query).scalars())), np.uint64)


def offers(connection: Connection, model_id: int) -> list[Row]:
    """The `first_example` and `labeller` of each offer that still holds, oldest first."""
    own = _MARKS.model_id == model_id, _MARKS.mark == OFFERED, _MARKS.until > clock(connection)
    query = select(*_MARKS["first_example", "labeller"]).where(*own).order_by(_MARKS.id)
    return list(connection.execute(query))


def offer(
    connection: Connection,
    model_id: int,
    row_numbers: list[int],
    labeller: str | None,
    seconds: float,
) -> None:
    """Ends the labeller's earlier offers, and all that have run out."""
    now = connection.execute(select(clock(connection))).scalar_one()
    ended = or_(_MARKS.until <= now, _CHOSEN, *([_MARKS.labeller == labeller] if labeller else []))
    own = _MARKS.model_id == model_id, _MARKS.mark == OFFERED
    connection.execute(delete(pool_marks).where(*own, ended), {"numbers": row_numbers})
    about = {"mark": OFFERED, "size": 1, "labeller": labeller, "until": now + seconds}
    add(connection, model_id, [about | {"first_example": number} for number in row_numbers])


def draw(connection: Connection, model_id: int, keys: dict[int, int]) -> None:
    """`keys` has the fingerprint of each drawn row's number."""
    remove(connection, model_id, list(keys), [DRAWN])
    rows = [{"mark": DRAWN, "first_example": n, "size": 1, "key": str(k)} for n, k in keys.items()]
    add(connection, model_id, rows)


def skip(connection: Connection, model_id: int, row_numbers: list[int], skipped: bool) -> None:
    remove(connection, model_id, row_numbers, [SKIPPED, OFFERED])
    rows = [{"mark": SKIPPED, "first_example": number, "size": 1} for number in row_numbers]
    add(connection, model_id, rows if skipped else [])


def clear(connection: Connection, model_id: int, row_numbers: Longs) -> None:
    ended = _MARKS.model_id == model_id, _MARKS.mark.in_([OFFERED, SKIPPED])
    connection.execute(delete(pool_marks).where(*ended))
    ranges = ranges_of(row_numbers)
    add(
        connection,
        model_id,
        [{"mark": CLEARED, "first_example": a, "size": b - a} for a, b in ranges],
    )


def lasting(connection: Connection, model_id: int) -> list[Json]:
    """All but the offers, as `add` takes them."""
    names = "mark", "first_example", "size", "key"
    query = select(*_MARKS[names]).order_by(_MARKS.id)
    found = connection.execute(query.where(_MARKS.model_id == model_id, _MARKS.mark != OFFERED))
    return [dict(zip(names, mark, strict=True)) for mark in found]


def add(connection: Connection, model_id: int, marks: list[Json]) -> None:
    if marks:
        connection.execute(insert(pool_marks), [mark | {"model_id": model_id} for mark in marks])


def remove(
    connection: Connection, model_id: int, row_numbers: list[int], marks: Sequence[str]
) -> None:
    statement = delete(pool_marks).where(
        _MARKS.model_id == model_id, _MARKS.mark.in_(marks), _CHOSEN
    )
    connection.execute(statement, {"numbers": row_numbers})


def remove_keys(connection: Connection, model_id: int, keys: Hashes) -> None:
    """A fingerprint would let an erased text be confirmed by a guess."""
    chosen = _MARKS.key.in_(bindparam("keys", expanding=True, literal_execute=True))
    statement = delete(pool_marks).where(_MARKS.model_id == model_id, chosen)
    connection.execute(statement, {"keys": list(map(str, keys.tolist()))})
