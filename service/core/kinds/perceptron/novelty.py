"""Telling rows that are unlike the training rows.

Probability cannot: it only compares the labels with each other.
"""

from dataclasses import dataclass

import numpy as np

from service.core.arrays import Array, Doubles2D, Flags, Floats, require_shape
from service.core.features.matrix import Matrix
from service.core.kinds.perceptron.kernels import squared_lengths

# The share of held-out texts that are flagged, and how far past its range a number may lie.
_FALSE_ALARMS, _LEEWAY = 0.05, 0.5


@dataclass(eq=False)
class Novelty:
    """A row is novel if a dense cell is outside `low` to `high`, or its text is too unfamiliar."""

    low: Floats
    high: Floats
    #: Whether familiarity is the winner's score. Else it is how much of the text is known.
    by_score: bool = False
    least_familiarity: float | None = None

    def __post_init__(self) -> None:
        require_shape("high", self.high, len(self.low))

    @classmethod
    def fit(cls, dense: Array, held: Matrix | None, scores: Doubles2D, by_score: bool) -> "Novelty":
        """From all training rows' dense block, and the held-out rows with their scores."""
        low, high = np.nan_to_num([np.fmin.reduce(dense, axis=0), np.fmax.reduce(dense, axis=0)])
        leeway = _LEEWAY * (high - low)
        novelty = cls(low - leeway, high + leeway, by_score)
        if held is not None and held.terms is not None:
            familiarity = novelty._familiarity(held, scores)
            # Just below, so that rounding cannot flag texts that are as familiar as can be.
            novelty.least_familiarity = float(np.quantile(familiarity, _FALSE_ALARMS)) - 1e-4
        return novelty

    def flags(self, matrix: Matrix, scores: Doubles2D) -> Flags:
        if self.least_familiarity is None:
            novel = np.zeros(len(scores), np.bool_)
        else:
            novel = self._familiarity(matrix, scores) < self.least_familiarity
        if len(self.low):
            novel |= ((matrix.dense < self.low) | (matrix.dense > self.high)).any(axis=1)
        return novel

    def _familiarity(self, matrix: Matrix, scores: Doubles2D) -> Array:
        if self.by_score or matrix.terms is None:
            return np.asarray(np.maximum.reduce(scores, axis=1))
        return squared_lengths(matrix.terms.starts, matrix.terms.values)


def as_if_new(matrix: Matrix, held: Flags) -> Matrix:
    """The held-out rows without the terms that only they have, which a new row would not know."""
    rows = matrix.take(np.flatnonzero(held))
    if matrix.terms is not None and rows.terms is not None:
        everywhere = np.bincount(matrix.terms.indices, minlength=matrix.terms.width)
        only_here = everywhere == np.bincount(rows.terms.indices, minlength=matrix.terms.width)
        rows.terms.values[only_here[rows.terms.indices]] = 0
    return rows
