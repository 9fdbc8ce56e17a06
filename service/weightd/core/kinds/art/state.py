"""What an ART network stores. Lessons and answers both work on this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weightd.core.arrays import Array, Floats2D, Ints, require_shape
from weightd.core.common.prototypes.network import Prototypes
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.art import engine, settings
from weightd.core.kinds.art.gaussian import Metric
from weightd.core.kinds.art.kernels import FUZZY, GAUSSIAN, Assignments, Rows, Rule, Units
from weightd.core.kinds.art.novelty import Novelty
from weightd.errors import Invalid
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class ArtState(Prototypes):
    """The stored fields of `Art`, and what follows from them alone."""

    params: settings.ResolvedParams
    #: Features × units: means, directions, bits, or the low corners of boxes.
    weights: Floats2D
    #: The high corners of boxes; no rows unless the variant is fuzzy.
    highs: Floats2D
    novelty: Novelty
    #: For the variant `gaussian`: the metric in which rows are matched and `weights` are kept.
    metric: Metric | None = None

    def __post_init__(self) -> None:
        width, count = self.features.width, self.unit_count
        require_shape("weights", self.weights, width, count)
        require_shape("highs", self.highs, width * (self.rule.variant == FUZZY), count)
        super().__post_init__()
        if (self.metric is None) == (self.rule.variant == GAUSSIAN):
            raise Invalid("The variant `gaussian` has a metric, and no other does.")
        if self.metric is not None:
            axes = self.metric.whitening.axes
            require_shape("axes", axes, len(axes), width)
            require_shape("weights", self.weights, self.features.dense_width, max(count, 1))
        if self.novelty.lengths is not None:
            require_shape("lengths", self.novelty.lengths, count)

    @property
    def unit_count(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def rule(self) -> Rule:
        return engine.rule_of(self.params)

    @cached_property
    def units(self) -> Units:
        return engine.units_of(
            self.weights, self.highs, self.rule.variant, self.stats.votes, self.stats.hits
        )

    def assign(self, matrix: Matrix, codes: Ints | None = None) -> tuple[Rows, Assignments]:
        rows, known = self.rows_of(matrix, codes), np.flatnonzero(matrix.known())
        return rows, engine.assign(rows, known, self.units, self.rule, self.unit_count)

    def rows_of(self, matrix: Matrix, codes: Ints | None = None) -> Rows:
        if (metric := self.metric) is not None:
            dense = matrix.dense
            if np.isnan(dense).any():
                dense = metric.whitening.completed(dense, metric.undo(self.weights.T))
            matrix = Matrix(metric.apply(dense))
        return engine.rows_of(matrix, self.rule.variant, self.features.scaling.mean, codes)

    @property
    def unit_clusters(self) -> Array:
        return np.arange(self.unit_count)

    def _points(self, units: Array) -> Array:
        width = self.features.dense_width
        points = self.weights[:width, units].T.astype(np.float64)
        if self.metric is not None:
            points = self.metric.undo(points)
        elif self.rule.variant == FUZZY:
            points = (points + self.highs[:width, units].T) / 2
        elif self.novelty.lengths is not None:
            lengths = np.maximum(np.linalg.norm(points, axis=1), 1e-30)
            points *= (self.novelty.lengths[units] / lengths)[:, None]
        return points

    def _term_weights(self, units: Array) -> Array:
        return np.asarray(self.weights[:, units] + (self.highs[:, units] if len(self.highs) else 0))

    def answers(self, data: Dataset, assignments: Assignments) -> Json:
        """A unit that only unlabelled rows made takes its label from the nearest that has one."""
        by_label = self.stats.answers(
            assignments.labelled, self.labels, [], self.taught_codes(data)
        )
        return by_label | self.stats.answers(assignments.nearest, [], self.targets)
