"""How unlike its training rows a perceptron finds a row.

Probability cannot tell: it only compares the labels with each other.
"""

from dataclasses import dataclass

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Floats, Floats2D, require_shape
from weightd.core.common.novelty import unfamiliarity
from weightd.core.compiled import kernel
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.features.numeric import LARGEST_SCALED
from weightd.core.kinds.perceptron.kernels import squared_lengths
from weightd.core.kinds.perceptron.layer import Layer, supported_scores

# How far past its range a number may lie.
_LEEWAY = 0.5
# A number this many widened ranges out counts as missing: it is an id, or a code such as 9999.
_ABSURD = 5


@dataclass(eq=False)
class Novelty:
    """A row is novel if a cell is outside `low` to `high`, or its text is too unfamiliar."""

    low: Floats
    high: Floats
    #: Where one label wins, familiarity is its score times how much of the text speaks for it.
    #: Elsewhere it is how much of the text is known.
    by_winner: bool = False
    least_familiarity: float | None = None
    #: Whether `within_range` changes the cells outside that range.
    clips: bool = False
    #: With an encoder, unknown words can be evidence too, so the winner's score counts whole.
    whole_score: bool = False

    def __post_init__(self) -> None:
        require_shape("high", self.high, len(self.low))

    @classmethod
    def around(cls, dense: Array, features: Features, by_winner: bool, clips: bool) -> Novelty:
        low, high = ranges_of(dense, features.column_width)
        return cls(low, high, by_winner, clips=clips, whole_score=features.encoder is not None)

    @property
    def seen(self) -> tuple[Floats, Floats]:
        """The range of the training rows themselves."""
        leeway = (self.high - self.low) * np.float32(_LEEWAY / (1 + 2 * _LEEWAY))
        return self.low + leeway, self.high - leeway

    def within_range(self, matrix: Matrix, features: Features) -> tuple[Matrix, Doubles]:
        """The rows as they are scored, and the novelty of their cells.

        One number far out would outweigh all other inputs of a linear model. So it is clipped, or
        if it is absurdly far out and the row has other inputs, taken as missing.
        """
        if not (width := features.column_width):
            return matrix, np.zeros(len(matrix))
        low, high = self.low[:width], self.high[:width]
        novelty = _cell_novelty(matrix.dense, features.scaling.mean, low, high)
        if self.clips and (rows := novelty > 1).any():
            dense, cells = matrix.dense.copy(), matrix.dense[rows, :width]
            nearest = cells.clip(*(ends[:width] for ends in self.seen))
            absurd = np.abs(cells - nearest) > _ABSURD * (high - low)
            if matrix.terms is None:
                absurd &= ~(absurd | np.isnan(cells)).all(axis=1, keepdims=True)
            outside = (cells < low) | (cells > high)
            dense[rows, :width] = np.where(absurd, np.nan, np.where(outside, nearest, cells))
            dense[rows] = features.expanded(dense[rows, : features.given_width])
            matrix = Matrix(dense, matrix.terms)
        return matrix, novelty

    def familiarity(self, matrix: Matrix, scores: Doubles2D, layer: Layer) -> Doubles:
        terms = matrix.terms or Sparse.empty(len(matrix))
        if not self.by_winner:
            return squared_lengths(terms.starts, terms.values)
        if self.whole_score:
            return np.asarray(np.abs(scores[:, 0]) if scores.shape[1] == 1 else scores.max(axis=1))
        return supported_scores(layer, scores, len(self.low), *terms[:3])

    def combined(self, of_cells: Doubles, familiarities: Doubles | None) -> Doubles:
        if familiarities is None:
            return of_cells
        return np.maximum(of_cells, unfamiliarity(familiarities, self.least_familiarity))


def ranges_of(dense: Array, columns: int) -> tuple[Floats, Floats]:
    """Those of these rows, with some leeway. Features past `columns` have no range."""
    high = np.full(dense.shape[1], LARGEST_SCALED, np.float32)
    low, cells = -high, dense[:, :columns]
    least, most = np.nan_to_num([np.fmin.reduce(cells, axis=0), np.fmax.reduce(cells, axis=0)])
    leeway = _LEEWAY * (most - least)
    low[:columns], high[:columns] = least - leeway, most + leeway
    return low, high


@kernel
def _cell_novelty(dense: Floats2D, mean: Doubles, low: Floats, high: Floats) -> Doubles:
    """How far cells lie from their mean, where 1 is their range's end.

    A row has that of its furthest cell if one is outside, and else the root mean square.
    """
    novelty = np.empty(len(dense))
    above, below = np.empty(len(low)), np.empty(len(low))
    for column in range(len(low)):
        above[column] = 1 / max(high[column] - mean[column], 1e-3)
        below[column] = -1 / max(mean[column] - low[column], 1e-3)
    for row in range(len(dense)):
        squares, furthest = 0.0, 0.0
        for column in range(len(low)):
            value = dense[row, column]
            gap = value - mean[column] if value == value else 0.0
            gap = max(gap * above[column], gap * below[column])
            squares += gap * gap
            if value < low[column] or value > high[column]:
                furthest = max(furthest, gap, 1.00001)
        novelty[row] = furthest or min((squares / len(low)) ** 0.5, 1.0)
    return novelty
