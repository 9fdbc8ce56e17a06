"""A layer's weights, fully or sparsely connected, and the loops that read or replay them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Floats, Floats2D, Ints, Ints2D, Longs
from weightd.core.compiled import kernel, prefetch, step
from weightd.core.features.matrix import Matrix, Sparse, gathered
from weightd.core.growing import lengthened

# How many features before their turn weights are fetched from memory.
_AHEAD = 12


class Layer(NamedTuple):
    """`weights` is features × units, so that a sparse row reads whole lines of memory.

    A sparse layer has `starts`, and one column of weights: those of feature `f` lie from
    `starts[f]` to `starts[f + 1]`, and belong to the `units` at the same places. All others are 0.
    """

    weights: Floats2D
    bias: Floats
    starts: Longs = np.empty(0, np.int64)
    units: Ints = np.empty(0, np.int32)

    @classmethod
    def zeros(cls, features: int, units: int) -> Layer:
        return cls(np.zeros((features, units), np.float32), np.zeros(units, np.float32))

    @property
    def is_sparse(self) -> bool:
        return len(self.starts) > 0

    def divided(self, divisor: float) -> Layer:
        by = np.float32(divisor)
        return self._replace(weights=self.weights / by, bias=self.bias / by)

    def take(self, features: Longs) -> Layer:
        """A copy with only some features. Those past the last have no weights yet."""
        if not self.is_sparse:
            weights = self.weights.take(features, axis=0, mode="clip")
            weights[features >= len(self.weights)] = 0
            return Layer(weights, self.bias.copy())
        starts, cells = gathered(self.lengthened(int(features.max(initial=0)) + 1).starts, features)
        return Layer(self.weights[cells], self.bias.copy(), starts, self.units[cells])

    def lengthened(self, features: int) -> Layer:
        """With weights of 0 for more features, up to so many."""
        if not self.is_sparse:
            return Layer(lengthened(self.weights, features), self.bias)
        more = max(0, features + 1 - len(self.starts))
        return self._replace(starts=np.pad(self.starts, (0, more), "edge")) if more else self

    def of_unit(self, unit: int) -> Floats:
        """One unit's weight for each feature."""
        if not self.is_sparse:
            return self.weights[:, unit]
        cells, weights = np.flatnonzero(self.units == unit), np.zeros(len(self.starts) - 1, "f4")
        weights[self.starts.searchsorted(cells, "right") - 1] = self.weights[cells, 0]
        return weights

    def of_units(self, units: range) -> Iterator[Floats]:
        """`of_unit` for each. A sparse layer is searched once for all of them."""
        if not self.is_sparse:
            return map(self.of_unit, units)
        rows = self.by_unit().tocsr()
        return (rows[unit : unit + 1].toarray()[0] for unit in units)

    def connected(self) -> Sparse:
        """A sparse layer's weights as features × units."""
        return Sparse(self.starts, self.units, self.weights.ravel(), len(self.bias))

    def by_unit(self) -> Any:
        """A view as units × features: an array, or a scipy matrix."""
        return self.connected().scipy().T if self.is_sparse else self.weights.T

    def scores(self, matrix: Matrix, fill: Array) -> Doubles2D:
        terms = matrix.terms or Sparse.empty(len(matrix))
        return _score_rows(self, matrix.dense, fill, *terms[:3])


@kernel
def _score_rows(
    layer: Layer, dense: Floats2D, fill: Doubles, starts: Longs, indices: Ints, values: Floats
) -> Doubles2D:
    """Rows × units, summed in float64. Missing cells take `fill`; terms follow the dense block."""
    weights, bias = layer.weights, layer.bias
    scores = np.empty((len(dense), len(bias)))
    width = dense.shape[1]
    for row in range(len(dense)):
        for unit in range(len(bias)):
            scores[row, unit] = bias[unit]
        if len(layer.starts):
            for i in range(starts[row], starts[row + 1]):
                for cell in range(layer.starts[indices[i]], layer.starts[indices[i] + 1]):
                    scores[row, layer.units[cell]] += np.float64(values[i]) * weights[cell, 0]
            continue
        for column in range(width):
            value = fill[column] if math.isnan(dense[row, column]) else dense[row, column]
            for unit in range(len(bias)):
                scores[row, unit] += value * weights[column, unit]
        for i in range(starts[row], starts[row + 1]):
            ahead = (width + indices[min(i + _AHEAD, len(indices) - 1)]) * len(bias)
            prefetch(weights, ahead)
            prefetch(weights, ahead + len(bias) - 1)
            feature, value = np.uint64(width + indices[i]), np.float64(values[i])
            for unit in range(len(bias)):
                scores[row, unit] += value * weights[feature, unit]
    return scores


@step
def _cell(starts: Longs, units: Ints, feature: int, unit: int) -> int:
    """Where a sparse layer has this weight, or -1."""
    for cell in range(starts[feature], starts[feature + 1]):
        if units[cell] == unit:
            return cell
    return -1


@kernel
def supported_scores(
    layer: Layer, scores: Doubles2D, width: int, starts: Longs, indices: Ints, values: Floats
) -> Doubles:
    """Each row's best score, times how much of its text speaks for it. Terms start at `width`."""
    supported = np.empty(len(scores))
    for row in range(len(scores)):
        winner = 0
        for unit in range(1, scores.shape[1]):
            if scores[row, unit] > scores[row, winner]:
                winner = unit
        side = -1.0 if scores.shape[1] == 1 and scores[row, 0] <= 0 else 1.0
        support = 0.0
        for i in range(starts[row], starts[row + 1]):
            if len(layer.starts):
                cell = _cell(layer.starts, layer.units, indices[i], winner)
                weight = layer.weights[cell, 0] if cell >= 0 else 0.0
            else:
                weight = layer.weights[width + indices[i], winner]
            support += values[i] ** 2 * (side * weight > 0)
        supported[row] = side * scores[row, winner] * support
    return supported


@kernel
def move(
    layer: Layer, starts: Longs, features: Ints, values: Floats, units: Ints2D, sizes: Floats2D
) -> None:
    """Add each sparse row `r`, times `sizes[r, i]`, to the weights of the unit `units[r, i]`."""
    weights = layer.weights
    for row in range(len(units)):
        for slot in range(units.shape[1]):
            unit, size = np.uint32(units[row, slot]), sizes[row, slot]
            if size != 0 and len(layer.starts):
                for i in range(starts[row], starts[row + 1]):
                    cell = _cell(layer.starts, layer.units, features[i], units[row, slot])
                    if cell >= 0:
                        weights[cell, 0] += values[i] * size
            elif size != 0:
                for i in range(starts[row], starts[row + 1]):
                    weights[np.uint32(features[i]), unit] += values[i] * size
