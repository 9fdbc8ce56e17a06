"""What an ART network stores. Lessons and answers both work on this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weightd.core.arrays import Floats2D, Ints, require_shape
from weightd.core.common.prototypes.network import Prototypes
from weightd.core.dataset import Dataset
from weightd.core.kinds.art import engine, settings
from weightd.core.kinds.art.kernels import FUZZY, Assignments, Rows, Rule, Units
from weightd.core.kinds.art.novelty import Novelty
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class ArtState(Prototypes):
    """The stored fields of `Art`, and what follows from them alone."""

    params: settings.ResolvedParams
    #: Features × units: directions, bits, or the low corners of boxes.
    weights: Floats2D
    #: The high corners of boxes; no rows unless the variant is fuzzy.
    highs: Floats2D
    novelty: Novelty

    def __post_init__(self) -> None:
        width, count = self.features.width, self.unit_count
        require_shape("weights", self.weights, width, count)
        require_shape("highs", self.highs, width * (self.rule.variant == FUZZY), count)
        super().__post_init__()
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
        return engine.units_of(self.weights, self.highs, self.rule.variant, self.stats.votes)

    def assign(self, data: Dataset, codes: Ints | None = None) -> tuple[Rows, Assignments]:
        matrix = self.features.transform(data)
        rows = engine.rows_of(matrix, self.rule.variant, self.features.scaling.mean, codes)
        known = np.flatnonzero(matrix.known())
        return rows, engine.assign(rows, known, self.units, self.rule, self.unit_count)

    def answers(self, data: Dataset, assignments: Assignments) -> Json:
        """A unit that only unlabelled rows made takes its label from the nearest that has one."""
        by_label = self.stats.answers(
            assignments.labelled, self.labels, [], self.taught_codes(data)
        )
        return by_label | self.stats.answers(assignments.nearest, [], self.targets)
