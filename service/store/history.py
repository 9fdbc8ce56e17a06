"""Queries on error history, which is only ever appended to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, func, insert, select

from service.core.arrays import Array
from service.schema import Json
from service.store import Connection
from service.store.tables import history, to_json
from service.times import iso_time

_APPEND = insert(history)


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
            "error": _finite(point["error"]),
            "validation_error": _finite(point["validation_error"]),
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
    run = func.coalesce(history.c.run_id, 0)
    query = select(history.c.id, run, history.c.error, history.c.validation_error)
    with connection.execute(query.where(*chosen.conditions()).order_by(history.c.id)) as result:
        # Straight from the driver: wrapping each row would double the time.
        rows: Any = result.cursor
        return np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 4)


def points(connection: Connection, chosen: Filter, ids: Sequence[int] | None = None) -> list[str]:
    """The JSON of all chosen points, or of those among them with `ids`, oldest first."""
    query = select(history.c.point).order_by(history.c.id)
    if ids is None:
        return list(connection.execute(query.where(*chosen.conditions())).scalars().all())
    parts = (history.c.id.in_(ids[start : start + 10_000]) for start in range(0, len(ids), 10_000))
    return [point for part in parts for point in connection.execute(query.where(part)).scalars()]


def _finite(value: Any) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
