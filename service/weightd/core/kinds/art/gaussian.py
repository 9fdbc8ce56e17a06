"""A run of the variant `gaussian`, whose units start as the groups that the rows form.

Presented one by one, rows open units in an order that no vigilance turns into good groups. So the
vigilance is here the share of the variance that units must explain in Ward's hierarchy, which
settles their number. Matches are then scaled so that ordinary rows reach it, for later lessons.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Floats2D
from weightd.core.common.prototypes.groups import Partition
from weightd.core.common.prototypes.neighbours import means_of
from weightd.core.common.prototypes.row_sample import RowSample
from weightd.core.common.prototypes.whitening import Whitening
from weightd.core.kinds.art.settings import TrainingParams
from weightd.core.network import Epoch
from weightd.errors import Invalid
from weightd.schema import Json

# A row opens a unit if its squared distance is this multiple of what 99% of the rows stay under.
_BEYOND_ORDINARY = 1.5


@dataclass(eq=False)
class Metric:
    """Takes scaled rows to where their match with a unit is 1 less their squared distance."""

    whitening: Whitening
    factor: float

    def __post_init__(self) -> None:
        if not 1e-20 < self.factor < 1e20:
            raise Invalid("The numbers are too small or too large to compare. Set `input.scale`.")

    @classmethod
    def around(cls, points: Array) -> Self:
        """For units that a user gives: their own spread sets the scale."""
        spread = float(points.var(axis=0).sum()) or 1.0
        return cls(Whitening.none(points.shape[1]), spread**-0.5)

    def apply(self, rows: Array) -> Floats2D:
        return np.ascontiguousarray(self.whitening.apply(rows) * self.factor, np.float32)

    def undo(self, rows: Array) -> Array:
        return self.whitening.undo(rows.astype(np.float64)) / self.factor


@dataclass(frozen=True, eq=False)
class GaussianFit:
    vigilance: float
    metric: Metric
    #: Features × units, in the metric.
    weights: Floats2D
    #: For all of the job's rows.
    winners: Array
    metrics: Json


def fit(row_sample: RowSample, params: TrainingParams) -> Generator[Epoch, None, GaussianFit]:
    explained, vigilance = row_sample.grouping.explained, params.vigilance
    if vigilance is None:
        count = params.units or row_sample.grouping.natural_count()
        vigilance = _vigilance_for(min(count, params.max_units, len(explained)), explained)
    count = min(int(np.searchsorted(explained, vigilance)) + 1, params.max_units)
    first = row_sample.grouping.groups(count)
    yield Epoch(0.5, {})
    sample = row_sample.matrix.filled(row_sample.axes.mean[: row_sample.matrix.dense.shape[1]])
    partition = Partition.of(sample, first, np.random.default_rng(params.seed))
    known, whitening = np.sort(row_sample.inputs.order), partition.whitening
    rows = whitening.completed(row_sample.inputs.matrix.dense[known], partition.means)
    codes, factor = partition.codes(rows), 0.0
    for epoch in range(1, params.epochs + 1):
        means, before = means_of(rows, codes)
        codes = Partition(means, whitening).codes(rows)
        gaps = whitening.apply(rows - means[codes])
        squares = np.vecdot(gaps, gaps).astype(np.float64)
        factor = factor or _factor(squares, whitening.apply(sample), vigilance)
        moved, used = int(np.count_nonzero(codes != before)), np.unique(codes)
        point: Json = {
            "error": float(squares.mean()) * factor**2,
            "units": len(used),
            "moved": moved,
        }
        yield Epoch(0.5 + epoch / params.epochs / 2 if moved else 1.0, point)
        if not moved:
            break
    metric, winners = Metric(whitening, factor), np.full(len(row_sample.inputs.matrix), -1)
    winners[known] = np.searchsorted(used, codes)
    metrics = point | {"epochs": epoch, "stable": not moved, "unplaced": 0}
    return GaussianFit(vigilance, metric, metric.apply(means[used]).T.copy(), winners, metrics)


def _vigilance_for(count: int, explained: Array) -> float:
    """One of few digits that gives this count."""
    if count == 1:
        return 0.0
    low, high = explained[count - 2 : count].tolist()
    rounded = (round((low + high) / 2, digits) for digits in range(2, 16))
    return float(next((value for value in rounded if low < value <= high), high))


def _factor(squares: Array, rows: Array, vigilance: float) -> float:
    """The scale at which the ordinary reach has the vigilance as its match, if there is a reach."""
    spread = float(rows.var(axis=0, dtype=np.float64).sum()) or 1.0
    reach = _BEYOND_ORDINARY * float(np.quantile(squares, 0.99))
    if vigilance == 1 or reach < 1e-9 * spread:
        return float(spread**-0.5)
    return float(((1 - vigilance) / reach) ** 0.5)
