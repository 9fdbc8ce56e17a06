"""Finding each row's winner, in the map's own distance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weightd.core.arrays import Array, Floats, Floats2D
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.growing import lengthened
from weightd.core.kinds.som import kernels
from weightd.core.kinds.som.kernels import COSINE, MANHATTAN, SQUARED, Match, unit_sizes
from weightd.core.threads import in_parallel, spans

METRICS = {"euclidean": SQUARED, "sqeuclidean": SQUARED, "cosine": COSINE, "manhattan": MANHATTAN}
NO_TERMS = Sparse.empty(0)

# Multiplications that make handing rows to another thread worth while.
_THREAD_WORK = 4_000_000
_BLOCK_CELLS = 1 << 17
# What float32 rounding can add to a bound, as a share of the squared lengths.
_ROUNDING = 3e-5


def row_lengths(matrix: Matrix) -> Floats:
    """Each row's length over the cells that it has."""
    cells = np.nan_to_num(matrix.dense)
    squares = np.einsum("ij,ij->i", cells, cells)
    if matrix.terms is not None:
        terms = matrix.terms.scipy()
        terms.data = terms.data**2
        squares += terms.sum(axis=1)
    lengths: Floats = np.sqrt(squares)
    return lengths


def comparable(matrix: Matrix, distance: str) -> Matrix:
    """Rows as a codebook takes them: of length 1 for the cosine."""
    if distance != "cosine":
        return matrix
    lengths, terms = row_lengths(matrix), matrix.terms
    lengths[lengths == 0] = 1
    if terms is not None:
        values: Array = terms.values / np.repeat(lengths, np.diff(terms.starts))
        terms = terms._replace(values=values)
    return Matrix(matrix.dense / lengths[:, None], terms)


def novelty_scores(
    distances: Floats, matrix: Matrix, distance: str, unknown: Array | float
) -> Array:
    """Distances as if each row had every cell and term, so that gaps do not look ordinary."""
    if distance == "cosine":
        return distances
    texts = matrix.terms is not None
    parts = matrix.dense.shape[1] + texts
    factors = parts / np.maximum(parts - np.isnan(matrix.dense).sum(axis=1), 1)
    if distance == "euclidean":
        return np.asarray(np.hypot(distances * np.sqrt(factors), np.sqrt(unknown)))
    return np.asarray(distances * factors)


def squared_lengths(weights: Array) -> Floats:
    squares: Floats = np.einsum("ij,ij->j", weights, weights)
    return squares


@dataclass(frozen=True, eq=False)
class Sketch:
    """Wide, complete rows as a few coordinates and the length of the rest, to bound distances."""

    axes: Floats2D
    rows: Floats2D

    @classmethod
    def of(cls, dense: Floats2D, axes: Floats2D) -> Sketch:
        parts = in_parallel(lambda rows: _sketched(dense[rows], axes), spans(len(dense), 128))
        return cls(axes, np.concatenate(parts))

    def take(self, rows: Array) -> Sketch:
        return Sketch(self.axes, self.rows[rows])

    def against(self, by_unit: Floats2D) -> Floats2D:
        """The matrix whose product with `rows` is at most each squared distance."""
        units = Sketch.of(by_unit, self.axes).rows
        return np.vstack([-2 * units[:, :-2].T, units[:, -1], units[:, -2]])


def _sketched(points: Floats2D, axes: Floats2D) -> Floats2D:
    along = points @ axes
    squares = squared_lengths(points.T)
    rest = np.sqrt(np.maximum(squares * (1 + _ROUNDING) - squared_lengths(along.T), 0))
    return np.column_stack([along, rest, squares * (1 - _ROUNDING), np.ones_like(rest)])


class Codebook:
    """Weights (features × units) that are ready to be matched with `comparable` rows."""

    def __init__(self, weights: Floats2D, dense_width: int, distance: str) -> None:
        self.dense_width, self.distance, self.metric = dense_width, distance, METRICS[distance]
        self.weights = np.ascontiguousarray(weights)
        if self.metric == COSINE:
            lengths: Array = np.sqrt(unit_sizes(self.weights, False))
            self.weights = self.weights / (lengths + (lengths == 0))

    def refresh(self, weights: Floats2D, moved: Array) -> None:
        """Follow `weights`, in which only some units have moved, and which may have new terms."""
        part = Codebook(weights.take(moved, axis=1), self.dense_width, self.distance)
        if self.metric == COSINE:
            weights = lengthened(self.weights, len(weights))
            weights[:, moved] = part.weights
        self.weights = weights
        self._base[moved] = part._base

    @cached_property
    def _base(self) -> Floats:
        base = unit_sizes(self.weights[self.dense_width :], self.metric == MANHATTAN)
        if self.metric == COSINE:
            # A unit of zeros is at a right angle to everything.
            base += ~self.weights.any(axis=0)
        return base

    def match(self, matrix: Matrix, sketch: Sketch | None = None, activity: bool = False) -> Match:
        """The exact best two units of each row. A sketch of the rows only saves time."""
        count, terms = len(matrix), matrix.terms or NO_TERMS
        dense, units = np.ascontiguousarray(matrix.dense), self.weights.shape[1]
        first, second = np.empty((2, count), np.int32)
        everywhere = np.empty((count, units if activity else 0), np.float32)
        match = Match(first, second, np.empty(count, np.float32), everywhere)
        cells = self.dense_width + len(terms.values) // max(count, 1) + 1
        parts = spans(count, 1 + _THREAD_WORK // (cells * units))
        base = self._base

        def scan(rows: slice) -> None:
            own = terms._replace(starts=terms.starts[rows.start :])
            kernels.scan(dense[rows], own, self.weights, base, self.metric, match.take(rows))

        if sketch is None:
            in_parallel(scan, parts)
        else:
            self._scan_pruned(dense, sketch, parts, match)
        if self.metric == COSINE:
            # A row of zeros is at a right angle to every unit.
            zeros = row_lengths(matrix) == 0
            match.distance[zeros], everywhere[zeros] = 2, 2
        return Match(first, second, self.finished(match.distance), self.finished(everywhere))

    def _scan_pruned(
        self, dense: Floats2D, sketch: Sketch, parts: list[slice], match: Match
    ) -> None:
        by_unit = np.ascontiguousarray(self.weights.T)
        against, length = sketch.against(by_unit), max(1, _BLOCK_CELLS // len(by_unit))
        against[-1] += self._base

        def scan_pruned(part: slice) -> None:
            for start in range(part.start, part.stop, length):
                rows = slice(start, min(start + length, part.stop))
                bounds = sketch.rows[rows] @ against
                kernels.scan_pruned(dense[rows], by_unit, bounds, match.take(rows))

        in_parallel(scan_pruned, parts)

    def between(self, first: Array, second: Array) -> Floats:
        """The distance within each pair of units."""
        sums = np.zeros(len(first), np.float32)
        length = max(1, 8 * _BLOCK_CELLS // max(len(first), 1))
        for start in range(0, len(self.weights), length):
            block = self.weights[start : start + length]
            gaps = block[:, first] - block[:, second]
            sums += np.abs(gaps).sum(axis=0) if self.metric == MANHATTAN else squared_lengths(gaps)
        return self.finished(sums)

    def finished(self, sums: Floats) -> Floats:
        if self.distance == "euclidean":
            return np.sqrt(sums)
        return sums / np.float32(2) if self.metric == COSINE else sums
