"""The training rows as grouping, novelty and typical rows see them: a sample on its main axes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weightd.core.arrays import Array, Floats2D, Longs
from weightd.core.common.prototypes.axes import Axes, filled, principal_axes
from weightd.core.common.prototypes.groups import (
    MOST_GROUPS,
    TABLE_AXES,
    TEXT_AXES,
    Grouping,
    distinctness,
)
from weightd.core.common.prototypes.inputs import ENOUGH_TO_GROUP, Inputs
from weightd.core.features.matrix import Matrix

_SAMPLED_ROWS = 20_000
_DISTINCT, _ROWS_A_GROUP = 1.15, 10


@dataclass(frozen=True, eq=False)
class RowSample:
    inputs: Inputs
    seed: int

    @property
    def rows(self) -> Longs:
        """The sample's places among the job's rows, in a random order."""
        return self.inputs.order[:_SAMPLED_ROWS]

    @cached_property
    def matrix(self) -> Matrix:
        return self.inputs.matrix.take(self.rows)

    @cached_property
    def axes(self) -> Axes:
        count = TEXT_AXES if self.inputs.features.scaling.embedded else TABLE_AXES
        return principal_axes(self.matrix, count, np.random.default_rng(self.seed))

    @cached_property
    def points(self) -> Floats2D:
        return self.axes.scores(filled(self.matrix))

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping(self.points, self.inputs.features.columns.input_type == "text", self.seed)

    def warnings(self, codes: Array, noun: str, refined: bool = True) -> list[str]:
        """A warning if these groups of the sample are no more distinct than cuts of one cloud."""
        count = len(np.unique(codes))
        if (
            not 1 < count <= min(len(codes), MOST_GROUPS) // _ROWS_A_GROUP
            or len(codes) < ENOUGH_TO_GROUP
        ):
            return []
        if distinctness(self.points, codes, self.seed, refined) >= _DISTINCT:
            return []
        return [
            f"The {count:,} {noun} are hardly more distinct than parts of one cloud of rows would "
            "be. Their borders are arbitrary, so do not read them as kinds of row."
        ]
