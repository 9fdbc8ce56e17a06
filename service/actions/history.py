"""Reading error history."""

import numpy as np

from service.actions.context import Service
from service.core.arrays import Array
from service.errors import NotFound
from service.schema import Json
from service.store import history, models, runs

POINT_FIELDS = tuple(history.point(None, 0, None, 0))


def read_history(service: Service, name: str, options: Json) -> Json:
    """`points` holds each point as JSON text, ready to be sent."""
    with service.database.read() as connection:
        model = models.get(connection, name)
        for run_id in options["run"]:
            if runs.get(connection, run_id).model_id != model.id:
                raise NotFound(f"The model {name!r} has no run {run_id}.")
        chosen = history.Filter(
            model.id, options["run"], options["source"], options["start"], options["end"]
        )
        if most := options["max_points"]:
            curves = history.curves(connection, chosen)
            if len(curves) > most:
                ids = curves[sample(curves[:, 1:], most), 0].astype(np.int64).tolist()
                points = history.points(connection, chosen, ids)
                return {"points": points, "total": len(curves), "sampled": True}
        points = history.points(connection, chosen)
    return {"points": points, "total": len(points), "sampled": False}


def sample(curves: Array, most: int) -> Array:
    """At most `most` places: both ends, and each curve's highest and lowest in equal stretches."""
    size = len(curves)
    present = [curve for curve in curves.T if not np.isnan(curve).all()]
    stretches = max(1, (most - 2) // (2 * max(1, len(present))))
    length = -(-size // stretches)
    starts = np.arange(0, size, length)
    places = [0, size - 1]
    for sign in (1, -1):
        for curve in present:
            padded = np.full(len(starts) * length, -np.inf)
            padded[:size] = np.nan_to_num(sign * curve, nan=-np.inf)
            places += (starts + padded.reshape(-1, length).argmax(axis=1)).tolist()
    return np.sort(list(dict.fromkeys([*places, *starts.tolist()]))[:most])
