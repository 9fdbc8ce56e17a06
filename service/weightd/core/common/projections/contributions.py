"""Which columns make up a row's T² and Q."""

import math

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.features import Features
from weightd.core.network import results_of
from weightd.schema import Json


def contributions(
    features: Features,
    parts: tuple[Array, Array],
    limits: tuple[float, float],
    cells: tuple[Array, Array],
    top: int,
) -> list[list[Json]]:
    """For each row, the features that take the largest shares of the limits.

    Each pair is of rows × features. `parts` add up to T² and to Q. `cells` are the scaled rows,
    and those rows as the components rebuild them.
    """
    sizes = parts[0] / limits[0] + parts[1] / limits[1]
    # An embedding's dimensions mean nothing to a reader.
    sizes[:, features.column_width : features.dense_width] = 0
    places = np.argsort(-sizes, axis=1, kind="stable")[:, :top]
    owners, ranks = np.nonzero(np.take_along_axis(sizes, places, 1) > 0)
    places, scaling = places[owners, ranks], features.scaling
    entries = results_of(
        feature=[features.names[place] for place in places.tolist()],
        t2=tidy(parts[0][owners, places]),
        q=tidy(parts[1][owners, places]),
    )
    dense = np.flatnonzero(places < features.column_width)
    spread, offset = scaling.spread[places[dense]], scaling.offset[places[dense]]
    shown = (tidy(it[owners[dense], places[dense]] * spread + offset, offset) for it in cells)
    for entry, value, expected in zip(dense.tolist(), *shown, strict=True):
        entries[entry] |= {"value": None if math.isnan(value) else value, "expected": expected}
    explained: list[list[Json]] = [[] for _ in range(len(sizes))]
    for row, found in zip(owners.tolist(), entries, strict=True):
        explained[row].append(found)
    return explained
