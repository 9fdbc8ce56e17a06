"""Estimating missing cells from the cells that a row has."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, require_shape
from weightd.core.common.projections.principal import nipals, principal_axes
from weightd.core.common.projections.rows import blocks, has_gaps, squares
from weightd.core.settings import KindParams, setting
from weightd.errors import Invalid
from weightd.schema import number, whole

_MOST_AXES, _SAMPLE, _NIPALS_ROUNDS = 20, 3000, 20


class GapParams(KindParams):
    """How missing cells are estimated."""

    epochs: int = setting(whole(30, "The most rounds spent on estimating missing cells.", low=1))
    tolerance: float = setting(
        number(
            1e-3,
            "Those rounds end when the estimates move by less than this share of the noise.",
            high=1,
        )
    )
    seed: int = setting(whole(0, "Decides which rows are held out or sampled."))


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


def completed(rows: Array, centre: Array, params: GapParams) -> tuple[Array, Array, Plane | None]:
    """Centred rows without gaps, their centre, and the plane that filled them, if one was needed.

    No label or target has a say in the estimates, so cross-validation on them stays honest.
    """
    if not has_gaps(rows):
        return rows, centre, None
    sample = np.random.default_rng(params.seed).permutation(len(rows))[:_SAMPLE]
    plane = _fitted_plane(rows[sample], params.tolerance, params.epochs)
    rows = plane.filled(rows)
    shift = rows.mean(axis=0)
    rows -= shift
    return rows, centre + shift, Plane(plane.mean - shift, plane.spans, plane.noise)


def _fitted_plane(rows: Array, tolerance: float, rounds: int) -> Plane:
    """Start from NIPALS, whose axes pass their errors on to the later ones, and refit them all."""
    gaps = np.isnan(rows)
    count = max(1, min(_MOST_AXES, 2 * rows.shape[1] // 3, len(rows) // 4))
    scores, axes = nipals(rows, count, tolerance, _NIPALS_ROUNDS)
    guess = np.where(gaps, scores.T @ axes, rows)
    for _ in range(rounds):
        mean = guess.mean(axis=0)
        around = guess - mean
        axes, sums = principal_axes(around, count)
        total = float(np.vdot(around, around)) / len(rows)
        plane = Plane.of(mean, axes, sums / len(rows), total)
        # An axis has its share of the noise in it, which is not to be copied into the gaps.
        plane.spans *= np.sqrt(np.maximum(1 - plane.noise * len(rows) / sums, 0))[:, None]
        before, guess = guess, plane.filled(rows)
        if squares((guess - before)[gaps]) <= tolerance * plane.noise * gaps.sum():
            break
    return plane
