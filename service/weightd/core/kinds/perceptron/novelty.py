"""Telling rows that are unlike the training rows.

Probability cannot: it only compares the labels with each other.
"""

from dataclasses import dataclass

import numpy as np

from weightd.core.arrays import (
    Array,
    Doubles,
    Doubles2D,
    Flags,
    Floats,
    Floats2D,
    Ints,
    Longs,
    require_shape,
)
from weightd.core.compiled import kernel
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.features.numeric import LARGEST_SCALED
from weightd.core.kinds.perceptron.kernels import squared_lengths

# How far past its range a number may lie.
_LEEWAY = 0.5


@dataclass(eq=False)
class Novelty:
    """A row is novel if a dense cell is outside `low` to `high`, or its text is too unfamiliar."""

    low: Floats
    high: Floats
    #: Where one label wins, familiarity is its score times how much of the text speaks for it.
    #: Elsewhere it is how much of the text is known.
    by_winner: bool = False
    least_familiarity: float | None = None

    def __post_init__(self) -> None:
        require_shape("high", self.high, len(self.low))

    @classmethod
    def around(cls, dense: Array, columns: int, by_winner: bool) -> "Novelty":
        """From the training rows' dense block. An embedding, past `columns`, has no range."""
        low, high = np.nan_to_num([np.fmin.reduce(dense, axis=0), np.fmax.reduce(dense, axis=0)])
        leeway = _LEEWAY * (high - low)
        leeway[columns:] = LARGEST_SCALED
        return cls(low - leeway, high + leeway, by_winner)

    def flags(self, matrix: Matrix, scores: Doubles2D, weights: Floats2D) -> Flags:
        if self.least_familiarity is None or matrix.terms is None:
            novel = np.zeros(len(scores), np.bool_)
        else:
            novel = self.familiarity(matrix.terms, scores, weights) < self.least_familiarity
        if len(self.low):
            novel |= ((matrix.dense < self.low) | (matrix.dense > self.high)).any(axis=1)
        return novel

    def familiarity(self, terms: Sparse, scores: Doubles2D, weights: Floats2D) -> Doubles:
        if self.by_winner:
            return _supported_scores(scores, weights[len(self.low) :], *terms[:3])
        return squared_lengths(terms.starts, terms.values)


def as_if_new(matrix: Matrix, places: Longs) -> Matrix:
    """Held-out rows without the terms that only they have, which a new row would not know."""
    rows = matrix.take(places)
    if matrix.terms is not None and rows.terms is not None:
        everywhere = np.bincount(matrix.terms.indices, minlength=matrix.terms.width)
        only_here = everywhere == np.bincount(rows.terms.indices, minlength=matrix.terms.width)
        rows.terms.values[only_here[rows.terms.indices]] = 0
    return rows


@kernel
def _supported_scores(
    scores: Doubles2D, weights: Floats2D, starts: Longs, indices: Ints, values: Floats
) -> Doubles:
    supported = np.empty(len(scores))
    for row in range(len(scores)):
        winner = 0
        for unit in range(1, scores.shape[1]):
            if scores[row, unit] > scores[row, winner]:
                winner = unit
        side = -1.0 if scores.shape[1] == 1 and scores[row, 0] <= 0 else 1.0
        support = 0.0
        for i in range(starts[row], starts[row + 1]):
            support += values[i] ** 2 * (side * weights[indices[i], winner] > 0)
        supported[row] = side * scores[row, winner] * support
    return supported
