"""Rows that are unlike the training rows, or that have nothing to go by."""

import math

import numpy as np
from marshmallow import fields

from weightd.core.arrays import Array, Doubles, Flags
from weightd.schema import Json, number

# The share of held-out texts that a classifier calls novel.
_FALSE_ALARMS = 0.065


def novelty_rate_setting() -> fields.Float:
    return number(0.01, "The share of ordinary new rows that may be called novel.", high=0.5)


def novelty_threshold(scores: Array, rate: float) -> float | None:
    """The score that a share of at most `rate` of rows like these held-out ones will pass.

    A higher score is more unusual. This is the conformal quantile; with too few rows for it, the
    highest score stands in. None without any score.
    """
    scores = np.sort(scores[np.isfinite(scores)])
    if not len(scores):
        return None
    rank = math.ceil((len(scores) + 1) * (1 - rate))
    return float(scores[min(rank, len(scores)) - 1])


def familiarity_threshold(familiarities: Doubles) -> float:
    """A classifier's threshold, from held-out rows. A lower familiarity is more unusual."""
    least = np.quantile(familiarities, _FALSE_ALARMS)
    # Just below, so that rounding cannot flag texts that are as familiar as can be.
    return float(least - 1e-4 * abs(least))


def blank(result: Json) -> Json:
    """The same fields, emptied, for a row that has nothing to go by. It counts as novel."""
    emptied: Json = {name: True if name == "novel" else None for name in result}
    return emptied | {"reason": "The row has no feature that the model knows."}


def without_unknown(results: list[Json], known: Flags) -> list[Json]:
    for row in np.flatnonzero(~known).tolist():
        results[row] = blank(results[row])
    return results
