"""The leading principal axes of a sample of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weightd.core.arrays import Array, Floats2D
from weightd.core.features.matrix import Matrix

_SAMPLE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Axes:
    """`directions` is features × axes and orthonormal, by falling standard deviation."""

    mean: Array
    directions: Floats2D
    deviations: Array

    def scores(self, rows: Any) -> Floats2D:
        """The coordinates of rows from `filled`."""
        return np.asarray(rows @ self.directions - self.mean @ self.directions, np.float32)


def filled(matrix: Matrix) -> Any:
    """One array, sparse if there are terms, with the column's mean in each missing cell."""
    missing = np.isnan(matrix.dense)
    if matrix.terms is None and not missing.any():
        return matrix.dense
    means = np.nansum(matrix.dense, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    if matrix.terms is not None:
        return matrix.sparse(means).scipy()
    return np.where(missing, means, matrix.dense).astype(np.float32)


def as_dense(rows: Any) -> Floats2D:
    return np.ascontiguousarray(rows if isinstance(rows, np.ndarray) else rows.toarray())


def principal_axes(matrix: Matrix, count: int, random: np.random.Generator) -> Axes:
    """At most `count` leading axes of a sample, by subspace iteration."""
    size = min(len(matrix), _SAMPLE_ROWS * (1 if matrix.terms is None else 4))
    rows = filled(matrix.take(np.sort(random.choice(len(matrix), size, replace=False))))
    mean = rows.mean(axis=0)

    def scores(basis: Array) -> Array:
        centered: Array = rows @ basis - mean @ basis
        return centered

    basis = random.standard_normal((len(mean), min(count, len(mean))), np.float32)
    # A few axes take more rounds to find the leading two than many do.
    for _ in range(2 if count > 16 else 4):
        along = scores(basis)
        along /= max(np.abs(along).max(), 1e-30)
        basis = np.linalg.qr(rows.T @ along - np.outer(mean, along.sum(axis=0))).Q
    along = scores(basis).astype(np.float64)
    variances, turn = np.linalg.eigh(along.T @ along / size)
    directions = (basis @ turn[:, ::-1]).astype(np.float32)
    # An axis has no sign of its own; this one makes a single column run from low to high.
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(len(turn))])
    return Axes(mean, directions, np.sqrt(np.maximum(variances[::-1], 0)))
