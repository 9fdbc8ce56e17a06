"""How well answers match the truth, for every kind that gives labels or numbers."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, stdtrit

from weightd.core.arrays import Array
from weightd.core.labels import Label
from weightd.schema import Json

#: A run's figures that compare answers with the true ones.
ANSWER_METRICS = (
    *("accuracy", "macro_f1", "micro_f1", "calibration_error", "rmse", "mae", "r2"),
    *("validation_error", "validation_loss"),
)
# Standard errors on either side of a 95% interval.
_Z = 1.96


def share_interval(share: float, rows: int) -> list[float]:
    """Wilson's 95% interval, which stays honest for few rows and near 0 or 1."""
    prior = _Z**2 / rows
    reach = (prior * share * (1 - share) + prior**2 / 4) ** 0.5
    low, high = ((share + prior / 2 + side * reach) / (1 + prior) for side in (-1, 1))
    return [max(0.0, min(low, share)), min(1.0, max(high, share))]


def mean_interval(values: Array) -> list[float]:
    return interval_of(float(values.mean()), float(values.var()) * len(values), len(values))


def interval_of(mean: float, squares: float, rows: int) -> list[float]:
    """The 95% interval of a mean by Student's t, from the sum of squares around it."""
    if rows < 2:
        return [mean, mean]
    reach = float(stdtrit(rows - 1, 0.975)) * math.sqrt(squares / (rows - 1) / rows)
    return [mean - reach, mean + reach]


def normal_rmse_interval(rmse: float, rows: int) -> list[float]:
    """The 95% interval where only the RMSE is known, and errors are taken to be normal."""
    return [rmse * float(rows / chdtri(rows, tail)) ** 0.5 for tail in (0.025, 0.975)]


def accuracy_of(right: int, rows: int) -> Json:
    return {"accuracy": right / rows, "accuracy_interval": share_interval(right / rows, rows)}


def label_scores(labels: Sequence[Label], right: Array, given: Array, support: Array) -> Json:
    """Precision, recall and F1 from each label's counts of right answers, answers and rows."""
    f1 = 2 * right / np.maximum(given + support, 1)
    precision, recall = right / np.maximum(given, 1), right / np.maximum(support, 1)
    rows = zip(labels, *(a.tolist() for a in (precision, recall, f1, support)), strict=True)
    keys = ("label", "precision", "recall", "f1", "support")
    return {
        "macro_f1": float(f1.mean()),
        "per_label": [dict(zip(keys, row, strict=True)) for row in rows],
    }
