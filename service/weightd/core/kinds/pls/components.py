"""The components of NIPALS, for all folds side by side, without ever deflating the rows.

This is Dayal and MacGregor's improved kernel form: it deflates the small matrix of the rows'
products with the targets, and meets the rows only through `XᵀX r`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Array, squares
from weightd.core.common.projections.rows import ROUNDING

_MOST_GRAM_CELLS = 2**25


class Components(NamedTuple):
    """Each array is fits × components × features or targets, and 0 where the rank ran out."""

    weights: Array
    axes: Array
    loadings: Array
    target_loadings: Array

    @classmethod
    def zeros(cls, fits: int, count: int, width: int, targets: int) -> Components:
        weights, axes, loadings = np.zeros((3, fits, count, width))
        return cls(weights, axes, loadings, np.zeros((fits, count, targets)))


def strongest(products: Array) -> Array:
    """Where the inner loop of NIPALS ends: the leading direction of … × targets × features."""
    targets, width = products.shape[-2:]
    if targets == 1:
        return products[..., 0, :]
    if targets > width:
        values, vectors = np.linalg.eigh(products.mT @ products)
        direction: Array = vectors[..., -1] * np.sqrt(np.abs(values[..., -1:]))
    else:
        direction = np.vecmat(np.linalg.eigh(products @ products.mT)[1][..., -1], products)
    return direction


def fit_folds(
    rows: Array, targets: Array, folds: list[Array], count: int
) -> tuple[Components, Array, Array]:
    """A fit on all the centred rows, then one without each fold; and each fit's two means."""
    size, width = rows.shape
    fits = len(folds) + 1
    through_gram = fits * width**2 <= _MOST_GRAM_CELLS and width <= min(size, 8 * fits * count)
    # Each fit's sums are those of all rows less those of its fold.
    products = np.repeat((targets.T @ rows)[None], fits, axis=0)
    grams = np.zeros((fits, width, width)) if through_gram else None
    means, target_means = np.zeros((fits, width)), np.zeros((fits, targets.shape[1]))
    for fit, fold in enumerate(folds, 1):
        part, answers, kept = rows[fold], targets[fold], size - len(fold)
        means[fit], target_means[fit] = (
            np.full(len(fold), -1 / kept) @ part,
            -answers.sum(axis=0) / kept,
        )
        products[fit] -= answers.T @ part + np.outer(kept * target_means[fit], means[fit])
        if grams is not None:
            grams[0] += (own := part.T @ part)
            grams[fit] -= own + np.outer(kept * means[fit], means[fit])
    if grams is not None:
        # The folds hold every row once.
        grams[0] = grams[0] if folds else rows.T @ rows
        grams[1:] += grams[0]
    scatter = _by_rows(rows, folds, means) if grams is None else lambda axes: np.matvec(grams, axes)
    total, target_total = float(np.vdot(rows, rows)), float(np.vdot(targets, targets))
    return _extract(products, scatter, count, total, target_total), means, target_means


def _by_rows(rows: Array, folds: list[Array], means: Array) -> Callable[[Array], Array]:
    kept = np.ones((len(means), len(rows)))
    for fit, fold in enumerate(folds, 1):
        kept[fit, fold] = 0

    def scatter(axes: Array) -> Array:
        scores = axes @ rows.T
        if folds:
            scores = (scores - np.vecdot(axes, means)[:, None]) * kept
        spread: Array = scores @ rows
        return spread

    return scatter


def _extract(
    products: Array,
    scatter: Callable[[Array], Array],
    count: int,
    total: float,
    target_total: float,
) -> Components:
    fits, targets, width = products.shape
    found = Components.zeros(fits, count, width, targets)
    weights, axes, loadings, target_loadings = found
    least_sum, least_product = ROUNDING * total, ROUNDING**2 * total * target_total
    for at in range(count):
        weight = strongest(products)
        strength = squares(weight)
        # Dividing by infinity gives the zeros that stand for a component that is not there.
        weight = weight / np.where(strength > least_product, np.sqrt(strength), np.inf)[:, None]
        axis = weight - np.vecmat(np.matvec(loadings[:, :at], weight), axes[:, :at])
        spread = scatter(axis)
        sums = np.vecdot(spread, axis)
        sums = np.where(sums > least_sum, sums, np.inf)[:, None]
        weights[:, at], axes[:, at], loadings[:, at] = weight, axis, spread / sums
        target_loadings[:, at] = effect = np.matvec(products, axis) / sums
        products -= effect[:, :, None] * spread[:, None]
    return found


def fit_with_gaps(
    rows: Array, targets: Array, kept: Array, count: int
) -> tuple[Components, Array, Array]:
    """One fit on the `kept` rows, by NIPALS that skips missing targets.

    Scores are not orthogonal over the rows that a target has, so each step regresses it on all
    of them anew. Also gives the targets' intercepts, and all rows' squared errors by component.
    """
    found = Components.zeros(1, count, rows.shape[1], targets.shape[1])
    weights, axes, loadings, effects = (array[0] for array in found)
    usable, known = ~np.isnan(targets.T) & kept, np.nan_to_num(targets.T)
    mean, least_sum = kept @ rows / kept.sum(), ROUNDING * np.vdot(rows, rows)
    # A constant, then each component's scores at unit length.
    basis, lengths = np.zeros((count + 1, len(rows))), np.ones(count + 1)
    basis[0] = len(rows) ** -0.5
    fitted = np.zeros((len(known), count + 1))
    grams, moments = np.zeros((len(known), count + 1, count + 1)), np.zeros_like(fitted)
    errors = np.zeros((count, 2, len(known)))
    for at in range(count + 1):
        grams[:, at] = grams[:, :, at] = (usable * basis[at]) @ basis.T
        moments[:, at] = (usable * known) @ basis[at]
        fitted = np.matvec(np.linalg.pinv(grams, 1e-10, hermitian=True), moments)
        residuals = np.nan_to_num(targets.T - fitted @ basis)
        if at:
            errors[at - 1 :] = squares(residuals * kept), squares(residuals * ~kept)
        if at == count:
            break
        weight = strongest((residuals * kept) @ rows)
        if (strength := weight @ weight) <= ROUNDING * least_sum * np.vdot(known, known):
            break
        weight = weight / np.sqrt(strength)
        axis = weight - (loadings @ weight) @ axes
        scores = rows @ axis - mean @ axis
        if (sums := squares(scores * kept)) <= least_sum:
            break
        weights[at], axes[at], loadings[at] = weight, axis, (scores * kept) @ rows / sums
        lengths[at + 1] = np.sqrt(sums)
        basis[at + 1] = scores / lengths[at + 1]
    effects[:] = (fitted / lengths).T[1:]
    return found, fitted[:, 0] * basis[0, 0], errors
