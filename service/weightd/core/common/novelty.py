"""Rows that are unlike the training rows, or that have nothing to go by."""

import math

import numpy as np
from marshmallow import fields

from weightd.core.arrays import Array, Flags
from weightd.core.network import NOTHING_KNOWN
from weightd.schema import Json, number


def novelty_rate_setting() -> fields.Float:
    return number(0.01, "The share of ordinary new rows that may be called novel.", high=0.5)


def novelty_threshold(scores: Array, rate: float) -> float | None:
    """The score that a share of at most `rate` of rows like these held-out ones will pass.

    A higher score is stranger. This is the conformal quantile; with too few rows for it, the
    highest score stands in. None without any score.
    """
    scores = np.sort(scores[np.isfinite(scores)])
    if not len(scores):
        return None
    rank = math.ceil((len(scores) + 1) * (1 - rate))
    return float(scores[min(rank, len(scores)) - 1])


def without_unknown(results: list[Json], known: Flags) -> list[Json]:
    """Empty the results of rows with nothing to go by. They get a `reason`, and count as novel."""
    for row in np.flatnonzero(~known).tolist():
        results[row] = {name: True if name == "novel" else None for name in results[row]}
        results[row]["reason"] = NOTHING_KNOWN
    return results
