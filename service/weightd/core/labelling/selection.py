"""Which unlabelled rows are worth a person's time: first typical ones, then varied unsure ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Floats2D, Longs, squares
from weightd.core.common.prototypes.inputs import MOST_WEIGHTED_TERMS, USUAL_DIMENSIONS, fit_inputs
from weightd.core.common.prototypes.neighbours import k_means, nearest
from weightd.core.common.prototypes.row_sample import RowSample
from weightd.core.common.prototypes.summaries import typical_rows
from weightd.core.network import Job
from weightd.core.settings import KindParams

#: So many labels are asked for typical rows, before a model's doubts are worth following.
TYPICAL_ROWS = 150
#: Varied rows are chosen among this many times as many unsure ones.
CANDIDATES = 15
_ROWS_A_GROUP, _ROUNDS = 8, 5


@dataclass(frozen=True, eq=False)
class Layout:
    """Where rows lie, whatever model there is. It leaves out those with nothing to go by."""

    #: Places among the rows that it was made of.
    rows: Longs
    points: Floats2D
    #: Places among `rows`: the middle of each group, in an order whose every start is spread out.
    typical: Longs

    @classmethod
    def of(cls, job: Job[KindParams]) -> Self:
        settings = replace(job.input, scale="pooled")
        dimensions = USUAL_DIMENSIONS if job.data.texts else 0
        sample = RowSample(
            fit_inputs(job, settings, MOST_WEIGHTED_TERMS, dimensions), job.params.seed
        )
        points = sample.points
        count = max(1, min(TYPICAL_ROWS, len(points) // _ROWS_A_GROUP))
        codes = sample.grouping.groups(count)
        middles = typical_rows(points[: len(codes)], codes, 1)
        order = _spread_out(points[middles], np.bincount(codes)[codes[middles]], len(middles))
        return cls(sample.rows, points, middles[order])


def varied(points: Floats2D, count: int) -> Longs:
    """The places of the middle points of `count` groups. Earlier points are the more wanted."""
    if len(points) <= count:
        return np.arange(len(points))
    seeds = _spread_out(points, np.linspace(2, 1, len(points)), count)
    middles = typical_rows(points, k_means(points, nearest(points, points[seeds]), _ROUNDS), 1)
    # Equal points leave fewer groups.
    others = np.setdiff1d(np.arange(count), middles)[: count - len(middles)]
    return np.sort(np.concatenate([middles, others]))


def _spread_out(points: Floats2D, weights: Array, count: int) -> Longs:
    """One by one, the point with the most weight times squared distance from those before."""
    chosen, gaps = [int(weights.argmax())], np.full(len(points), np.inf)
    for _ in range(count - 1):
        gaps = np.minimum(gaps, squares(points - points[chosen[-1]]))
        gaps[chosen[-1]] = -1
        chosen.append(int((weights * gaps).argmax()))
    return np.array(chosen)
