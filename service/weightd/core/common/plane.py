"""Estimating missing cells from the cells that a row has."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, blocks, require_shape, squares
from weightd.errors import Invalid


@dataclass(eq=False)
class Plane:
    """Rows seen as a mean, plus standard normal amounts of each of `spans`, plus even noise."""

    mean: Doubles
    spans: Doubles2D
    noise: float

    def __post_init__(self) -> None:
        require_shape("plane.spans", self.spans, len(self.spans), len(self.mean))
        if type(self.noise) is not float or not self.noise > 0:
            raise Invalid("A stored plane's noise must be above zero.")

    @classmethod
    def of(cls, mean: Array, loadings: Array, variances: Array, total: float) -> Self:
        """From uncorrelated scores with these variances, of rows whose own sum to `total`."""
        spans = loadings * np.sqrt(variances)[:, None]
        noise = (total - np.vdot(spans, spans)) / max(1, len(mean) - len(spans))
        return cls(mean, spans, float(max(noise, 1e-12 * total, 1e-300)))

    def filled(self, rows: Array) -> Array:
        """A copy, with the expected value in each missing cell."""
        rows, count = rows.copy(), len(self.spans)
        places = np.flatnonzero(np.isnan(squares(rows)))
        for block in blocks(len(places), count * rows.shape[1]):
            part = rows[places[block]]
            gaps = np.isnan(part)
            seen = self.spans * ~gaps[:, None]
            precision = seen @ self.spans.T + self.noise * np.eye(count)
            evidence = np.where(gaps, 0, part - self.mean) @ self.spans.T
            amounts = np.linalg.solve(precision, evidence[..., None])[..., 0]
            rows[places[block]] = np.where(gaps, amounts @ self.spans + self.mean, part)
        return rows
