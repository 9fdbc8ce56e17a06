"""The leading eigenvectors of W⁻¹B, by one Cholesky factor and a problem of the labels' size."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.sparse import csc_array

from weightd.core.arrays import Array, blocks, squares
from weightd.core.common.projections.rows import ROUNDING, signs
from weightd.errors import Invalid

# Shares of a column's variance: what it must have to itself within labels, and else is given.
_LEAST_PIVOT, _RIDGE = 1e-12, 1e-8


class Fisher(NamedTuple):
    #: Scaled so that scores have a variance of 1 within a label, once that is shrunk.
    axes: Array
    #: Each axis's share of the variance between labels.
    explained: Array
    #: Labels × axes: the mean scores.
    centroids: Array
    log_priors: Array
    shrinkage: float
    singular: bool
    #: Axes × features: the sum over the rows of each score times each cell.
    products: Array
    #: The sum of squares of all cells.
    total: float


def log_odds(scores: Array, centroids: Array, log_priors: Array) -> Array:
    """Rows × labels: log probabilities, up to a constant for each row."""
    odds: Array = scores @ centroids.T
    odds += log_priors - squares(centroids) / 2
    return odds


def discriminants(rows: Array, codes: Array, shrinkage: float | None) -> Fisher:
    """`codes` number the labels from 0, and each occurs. No `shrinkage` means Ledoit and Wolf's."""
    size, width = rows.shape
    basis = None
    if width > size:
        # Every axis lies in the span of the rows, which is the smaller space.
        sums, vectors = np.linalg.eigh(rows @ rows.T)
        kept = sums > ROUNDING * sums.sum()
        basis = (vectors[:, kept] / np.sqrt(sums[kept])).T @ rows
        rows = rows @ basis.T
    counts = np.bincount(codes)
    means, within, fourth = _scatter(rows, codes, counts, shrinkage is None)
    if shrinkage is None:
        shrinkage = _ledoit_wolf(within, fourth, size, width)
    priors, scatter = counts / size, within + (means.T * counts) @ means
    between = (means - priors @ means) * np.sqrt(priors)[:, None]
    within /= max(1, size - len(counts))
    totals = within.diagonal() + squares(between.T)
    target = within.trace() / width
    within *= 1 - shrinkage
    # A constant column gets no weight whatever its variance is taken to be.
    within.flat[:: len(within) + 1] += shrinkage * target + (totals == 0)
    factor, singular = _factored(within, totals)
    turns, strengths, _ = np.linalg.svd(_solved(factor, between, False).T, False)
    ratios = strengths[: len(counts) - 1] ** 2
    ratios = ratios[ratios > max(1e-20 * ratios[0], 1e-24)]
    if not len(ratios):
        raise Invalid("All labels have the same mean, so no direction tells them apart.")
    axes = _solved(factor, turns.T[: len(ratios)], True)
    centroids, products = means @ axes.T, axes @ scatter
    if basis is not None:
        axes, products = axes @ basis, products @ basis
    sign = signs(axes)
    axes = np.ascontiguousarray(axes * sign[:, None])
    return Fisher(
        axes,
        ratios / ratios.sum(),
        centroids * sign,
        np.log(priors),
        shrinkage,
        singular,
        products * sign[:, None],
        float(scatter.trace()),
    )


def _factored(within: Array, totals: Array) -> tuple[Array, bool]:
    """The lower Cholesky factor, and whether it took a ridge."""
    with suppress(np.linalg.LinAlgError):
        factor = np.linalg.cholesky(within)
        if (factor.diagonal() ** 2 >= _LEAST_PIVOT * totals).all():
            return factor, False
    within.flat[:: len(within) + 1] += _RIDGE * totals
    return np.linalg.cholesky(within), True


def _solved(factor: Array, vectors: Array, transposed: bool) -> Array:
    """One vector at a time, which does not wake the threads of scipy's own BLAS beside numpy's."""
    return np.array([dtrsv(factor.T, vector, trans=not transposed) for vector in vectors])


def _scatter(
    rows: Array, codes: Array, counts: Array, with_fourth: bool
) -> tuple[Array, Array, float]:
    """The labels' means, the scatter around them, and the sum of those distances' 4th powers."""
    size, width = rows.shape
    members = csc_array((np.ones(size), codes, np.arange(size + 1)), (len(counts), size))
    sums = members @ rows
    means, fourth = sums / counts[:, None], 0.0
    within = rows.T @ rows - means.T @ sums
    for block in blocks(size if with_fourth else 0, 32 * width):
        fourth += float(squares(squares(rows[block] - means[codes[block]])))
    return means, within, fourth


def _ledoit_wolf(within: Array, fourth: float, size: int, width: int) -> float:
    """The shrinkage toward a sphere that brings the covariance closest to the true one."""
    norm = float(np.vdot(within, within))
    distance = norm - float(within.trace()) ** 2 / width
    return min(1.0, max(0.0, fourth - norm / size) / distance) if distance > 0 else 0.0
