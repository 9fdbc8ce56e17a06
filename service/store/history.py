"""Queries on error history, which is only ever appended to."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    runs: Sequence[int] = ()
    source: str | None = None
    start: float | None = None
    end: float | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        found = [history.c.model_id == self.model_id]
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


def curves(connection: Connection, chosen: Filter) -> Array:
    """Points × (id, error, validation error), oldest first, with NaN for gaps."""
    query = select(*history.c["id", "error", "validation_error"]).where(*chosen.conditions())
    rows = connection.execute(query.order_by(history.c.id))
    return np.array(list(map(tuple, rows)), np.float64).reshape(-1, 3)


def points(connection: Connection, chosen: Filter, ids: Sequence[int] | None = None) -> list[str]:
    """The JSON of all chosen points, or of those among them with `ids`, oldest first."""
    query = select(history.c.point).where(*chosen.conditions()).order_by(history.c.id)
    if ids is None:
        return list(connection.execute(query).scalars())
    parts = (history.c.id.in_(ids[start : start + 10_000]) for start in range(0, len(ids), 10_000))
    return [point for part in parts for point in connection.execute(query.where(part)).scalars()]


def _finite(value: Any) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
