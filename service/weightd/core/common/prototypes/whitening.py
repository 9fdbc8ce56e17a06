"""A metric in which the usual differences between rows count for less than unusual ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Floats, Floats2D, blocks, require_shape
from weightd.core.common.plane import Plane
from weightd.core.common.prototypes.axes import principal_axes
from weightd.core.features.matrix import Matrix
from weightd.errors import Invalid

# Up to this width every axis is whitened. Wider rows keep the leading ones.
_EXACT_WIDTH, _LEADING_AXES = 64, 24


@dataclass(eq=False)
class Whitening:
    """Keeps the share `kept` of a row along each of the orthonormal `axes`, and all of the rest.

    Distances are then Mahalanobis', up to a factor.
    """

    axes: Floats2D
    kept: Floats

    def __post_init__(self) -> None:
        require_shape("kept", self.kept, len(self.axes))
        if not ((self.kept > 1e-6) & (self.kept <= 1)).all():
            raise Invalid("A whitening keeps a share between 0 and 1 along each axis.")

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(np.empty((0, width), np.float32), np.empty(0, np.float32))

    @classmethod
    def of(cls, residuals: Array, shrinkage: float, random: np.random.Generator) -> Self:
        """For their covariance, pulled toward a sphere by `shrinkage`."""
        size, width = residuals.shape
        mean = float(np.square(residuals, dtype=np.float64).mean())
        if not mean:
            return cls.none(width)
        if width <= _EXACT_WIDTH:
            wide = residuals.astype(np.float64)
            variances, axes = np.linalg.eigh(wide.T @ wide / size)
            rest = variances[0]
        else:
            found = principal_axes(Matrix(residuals), _LEADING_AXES, random)
            variances, axes = found.deviations**2, found.directions
            rest = (mean * width - variances.sum()) / (width - len(variances))
        floor = shrinkage / (1 - shrinkage) * mean
        kept = np.sqrt((max(rest, 0) + floor) / (variances.clip(0) + floor)).clip(1e-3, 1)
        return cls(np.ascontiguousarray(axes.T, np.float32), kept.astype(np.float32))

    def apply(self, rows: Array) -> Array:
        return np.asarray(rows - (rows @ self.axes.T * (1 - self.kept)) @ self.axes)

    def undo(self, rows: Array) -> Array:
        return np.asarray(rows - (rows @ self.axes.T * (1 - 1 / self.kept)) @ self.axes)

    def completed(self, rows: Array, centres: Floats2D) -> Array:
        """With each missing cell as the row's other cells and their nearest centre let expect."""
        gaps = np.flatnonzero(np.isnan(rows).any(axis=1))
        if not len(gaps):
            return rows
        rows, present = rows.copy(), ~np.isnan(rows[gaps])
        for block in blocks(len(gaps), len(centres)):
            own = rows[gaps[block]]
            distances = present[block] @ np.square(centres.T) - 2 * np.nan_to_num(own) @ centres.T
            near = centres[distances.argmin(axis=1)]
            rows[gaps[block]] = near + self._plane.filled((own - near).astype(np.float64))
        return rows

    @cached_property
    def _plane(self) -> Plane:
        spans: Array = self.axes * np.sqrt(1 / self.kept.astype(np.float64) ** 2 - 1)[:, None]
        return Plane(np.zeros(self.axes.shape[1]), spans, 1.0)
