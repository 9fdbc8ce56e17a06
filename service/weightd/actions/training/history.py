"""Reading error history."""

from collections.abc import Iterable
from itertools import chain, zip_longest

import numpy as np

from weightd.actions.context import Service
from weightd.core.arrays import Array
from weightd.errors import NotFound
from weightd.schema import Json
from weightd.store import history, models, runs

POINT_FIELDS = tuple(history.point(None, 0, None, 0))
#: Two ends, and the highest and lowest of two curves.
_OUTLINE = 6


def read_history(service: Service, name: str, options: Json) -> Json:
    """`points` holds each point as JSON text, ready to be sent."""
    with service.database.read() as connection:
        model = models.get(connection, name)
        for run_id in options["run"]:
            if runs.get(connection, run_id).model_id != model.id:
                raise NotFound(f"The model {name!r} has no run {run_id}.")
        cursor = history.newest(connection, model.id)
        filters = {key: options[key] for key in ("source", "start", "end", "after")}
        chosen = history.Filter(model.id, cursor, options["run"], **filters)
        ids, total = None, 0
        if most := options["max_points"]:
            curves = history.curves(connection, chosen)
            if (total := len(curves)) > most:
                places = sample(curves[:, 2:], curves[:, 1], most)
                ids = curves[places, 0].astype(np.int64).tolist()
        points = history.points(connection, chosen, ids)
    total = total if ids else len(points)
    return {"points": points, "total": total, "sampled": bool(ids), "cursor": cursor}


def sample(curves: Array, series: Array, most: int) -> Array:
    """At most `most` places in points × curves. `series` says which run each point is of.

    Each run is sampled by itself. Where there is no room for all outlines, ends come first.
    """
    order = np.argsort(series, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(series[order])) + 1)
    ranked, left = [], most
    # Shortest first, so that what a short run does not need goes to the longer ones.
    for done, group in enumerate(sorted(groups, key=len)):
        share = max(_OUTLINE, left // (len(groups) - done))
        ranked.append(group[_thinned(curves[group], share)].tolist())
        left -= len(ranked[-1])
    in_turns = (place for turn in zip_longest(*ranked) for place in turn if place is not None)
    return np.sort(_first_distinct(chain(_outline(curves, 1), in_turns), most))


def _thinned(curves: Array, most: int) -> list[int]:
    """The outline of the whole, then of as many stretches as fit, then evenly spaced places."""
    size = len(curves)
    present = curves[:, ~np.isnan(curves).all(axis=0)]
    stretches = min(size, (most - 2) // (2 * max(1, present.shape[1])))
    evenly = range(0, size, -(-size // most))
    return _first_distinct(chain(_outline(present, 1), _outline(present, stretches), evenly), most)


def _outline(curves: Array, stretches: int) -> list[int]:
    """Both ends, and each curve's highest and lowest in equal stretches."""
    size = len(curves)
    starts = np.arange(stretches) * size // stretches
    lengths = np.diff(starts, append=size)
    places = [0, size - 1]
    for extreme in (np.fmax, np.fmin):
        for curve in curves.T:
            found = np.flatnonzero(curve == extreme.reduceat(curve, starts).repeat(lengths))
            first = np.searchsorted(found, starts)
            places += found[first[first < len(found)]].tolist()
    return places


def _first_distinct(places: Iterable[int], most: int) -> list[int]:
    return list(dict.fromkeys(places))[:most]
