"""Queries on error history. A stored point never changes."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, Text, bindparam, cast, func, insert, select

from weightd.core.arrays import Array
from weightd.schema import Json
from weightd.store import Connection
from weightd.store.tables import history, to_json
from weightd.times import iso_time

_APPEND = insert(history)
_AMONG, _IDS = history.c.id.in_(bindparam("ids", expanding=True)), 256


@dataclass(frozen=True)
class Filter:
    model_id: int
    #: The id of the last point to consider, so that several queries see the same points.
    newest: int
    runs: Sequence[int] = ()
    source: str | None = None
    start: float | None = None
    end: float | None = None
    after: int = 0

    def conditions(self) -> list[ColumnElement[bool]]:
        found = [history.c.model_id == self.model_id]
        found += [history.c.id > self.after, history.c.id <= self.newest]
        if self.runs:
            found.append(history.c.run_id.in_(self.runs))
        if self.source:
            of_update = history.c.run_id.is_(None)
            found.append(of_update if self.source == "update" else ~of_update)
        if self.start is not None:
            found.append(history.c.time >= self.start)
        if self.end is not None:
            found.append(history.c.time <= self.end)
        return found


def point(run: int | None, step: int, epoch: int | None, time: float) -> Json:
    """What every point has, with gaps for the errors. `time` is in seconds."""
    place = {"run": run, "step": step, "epoch": epoch, "time": time}
    return place | {"error": None, "validation_error": None}


def append(connection: Connection, model_id: int, points: Sequence[Json]) -> None:
    """The caller holds the model's lock, so its ids rise in commit order, as cursors need."""
    rows = [
        {
            "model_id": model_id,
            "run_id": point["run"],
            # Filters must agree with the milliseconds that readers see.
            "time": round(point["time"], 3),
            "curves": _curves_of(point),
            "point": to_json(point | {"time": iso_time(point["time"])}).decode(),
        }
        for point in points
    ]
    if rows:
        connection.execute(_APPEND, rows)


def count_of_run(connection: Connection, run_id: int) -> int:
    return connection.execute(select(func.count()).where(history.c.run_id == run_id)).scalar_one()


def newest(connection: Connection, model_id: int) -> int:
    """The id of the model's last point, or 0."""
    query = select(func.max(history.c.id)).where(history.c.model_id == model_id)
    return connection.execute(query).scalar() or 0


def curves(connection: Connection, chosen: Filter) -> Array:
    """Points × (id, run or 0, error, validation error), oldest first, with NaN for gaps."""
    # Fetching a row for each point would take four times as long.
    joined = func.aggregate_strings
    query = select(joined(cast(history.c.id, Text), " "), joined(history.c.curves, ""))
    ids, packed = connection.execute(query.where(*chosen.conditions())).one()
    numbers = np.fromstring(ids or "", np.int64, sep=" ")
    values = np.frombuffer(bytes.fromhex(packed or ""), "<f8").reshape(-1, 3)
    return np.column_stack([numbers, values])[np.argsort(numbers, kind="stable")]


def points(connection: Connection, chosen: Filter, ids: Sequence[int] | None = None) -> list[str]:
    """The JSON of all chosen points, or of those among them with `ids`, oldest first."""
    query = select(history.c.point).order_by(history.c.id)
    if ids is None:
        return list(connection.execute(query.where(*chosen.conditions())).scalars().all())
    # Each length of list is another statement, which every connection would prepare and keep.
    padded, query = [*ids, *[-1] * (-len(ids) % _IDS)], query.where(_AMONG)
    parts = ({"ids": padded[start : start + _IDS]} for start in range(0, len(padded), _IDS))
    return [point for part in parts for point in connection.execute(query, part).scalars()]


def _curves_of(point: Json) -> str:
    errors = (point["error"], point["validation_error"])
    finite = (e if e is not None and math.isfinite(e) else math.nan for e in errors)
    return struct.pack("<3d", point["run"] or 0, *finite).hex()
