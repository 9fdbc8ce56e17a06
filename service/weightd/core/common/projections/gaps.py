"""Fitting the plane that estimates the missing cells of training rows."""

import numpy as np

from weightd.core.arrays import Array, squares
from weightd.core.common.plane import Plane
from weightd.core.common.projections.principal import nipals, principal_axes
from weightd.core.common.projections.rows import has_gaps
from weightd.core.settings import KindParams, setting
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
