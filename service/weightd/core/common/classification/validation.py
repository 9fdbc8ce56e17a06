"""The rows on which a run is measured, and the threshold for `novel` that they give."""

import numpy as np

from weightd.core.arrays import Array, Doubles, Flags, Longs
from weightd.core.holdout import held_out
from weightd.core.network import Job

_FEWEST_HELD_OUT, _MOST_HELD_OUT, _MOST_HELD_OUT_SCORES = 10, 20_000, 5_000_000
# The share of held-out texts that are flagged.
_FALSE_ALARMS = 0.065


def validation_rows(job: Job, units: int, strata: Array | None) -> tuple[Flags, float]:
    """The rows to hold out, and the share that was aimed at."""
    rows, share = len(job.data), job.params["validation"]
    if share is None:
        most = min(_MOST_HELD_OUT, max(1000, _MOST_HELD_OUT_SCORES // units))
        share = min(0.2, max(0.1, 200 / rows), most / rows)
        share *= share * rows >= _FEWEST_HELD_OUT
    held = np.zeros(rows, np.bool_)
    if share:
        held = held_out(job.data, share, job.params["seed"], strata)
    if not held.any() and job.params["validation"] != 0:
        job.warnings.append(
            "There are too few distinct rows to hold some out, so the metrics are measured on "
            "the training rows, probabilities may be too confident, and `novel` is unreliable."
        )
    return held, share


def sample_rows(rows: int) -> Longs:
    """All of a few rows, or a few thousand spread over many."""
    return np.arange(0, rows, max(1, rows // 2000))


def least_ordinary(familiarities: Doubles) -> float:
    least = np.quantile(familiarities, _FALSE_ALARMS)
    # Just below, so that rounding cannot flag texts that are as familiar as can be.
    return float(least - 1e-4 * abs(least))
