"""Principal axes: by NIPALS where cells are missing, and directly where none is."""

import numpy as np

from weightd.core.arrays import Array, squares
from weightd.core.common.projections.rows import ROUNDING, signs

_TINY = 1e-300


def principal_axes(rows: Array, most: int) -> tuple[Array, Array]:
    """Unit axes of complete, centred rows, and their scores' sums of squares, largest first.

    These are the axes that NIPALS converges to. There are fewer than `most` if the rank runs out.
    """
    wide = rows.shape[1] > len(rows)
    gram = rows @ rows.T if wide else rows.T @ rows
    # scipy could stop at the leading ones, but holds the GIL, so that the run's lease would lapse.
    sums, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(sums > ROUNDING * gram.trace())[::-1][:most]
    sums, axes = sums[kept], vectors.T[kept]
    if wide:
        axes = axes @ rows / np.sqrt(sums)[:, None]
    return axes * signs(axes)[:, None], sums


def nipals(rows: Array, most: int, tolerance: float, rounds: int) -> tuple[Array, Array]:
    """Scores (components × rows) and unit axes. Both products skip the cells that are NaN."""
    present = (~np.isnan(rows)).astype(np.float64)
    left = np.nan_to_num(rows)
    spent = ROUNDING * np.vdot(left, left)
    scores, axes = np.zeros((most, len(rows))), np.zeros((most, rows.shape[1]))
    for score, axis in zip(scores, axes, strict=True):
        if (sums := squares(left.T)).sum() <= spent:
            break
        score[:] = left[:, sums.argmax()]
        for _ in range(rounds):
            axis[:] = score @ left / (score**2 @ present + _TINY)
            axis /= np.linalg.norm(axis)
            # A row that lacks most of an axis would get a wild score from the little that is left.
            step = left @ axis / np.maximum(present @ axis**2, 0.25) - score
            score += step
            if step @ step <= tolerance**2 * (score @ score):
                break
        left -= np.outer(score, axis) * present
    return scores, axes
