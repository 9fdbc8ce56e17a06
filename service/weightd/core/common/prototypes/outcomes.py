"""The labels and targets of rows: whether units can take them, and how well they give them."""

from collections.abc import Sequence

import numpy as np

from weightd.core.dataset import Dataset
from weightd.core.labels import Label, distinct_labels
from weightd.core.metrics import classification_metrics, target_metrics
from weightd.errors import Invalid
from weightd.limits import Limits
from weightd.schema import Json


def has_labels(data: Dataset) -> bool:
    return any(label is not None for label in data.labels or ())


def has_targets(data: Dataset) -> bool:
    return data.targets is not None and not np.isnan(data.targets).all()


def check_outcomes(data: Dataset, units: int, limits: Limits, known: Sequence[Label] = ()) -> None:
    """Refuse labels that `units` units cannot vote on, beside those that they know."""
    if data.columns.multi_label:
        raise Invalid("A unit has one label. For several labels a row, train a perceptron.")
    count = len(distinct_labels({*known, *(data.labels or ())}))
    limits.require("max_labels", count, "The number of labels")
    limits.require("max_weights", units * count, "Units × labels")


def outcome_metrics(data: Dataset, answers: Json, targets: Sequence[str]) -> Json:
    """How the columns from `Tally.answers` compare with the labels and targets that `data` has."""
    metrics: Json = {}
    if "label" in answers and has_labels(data):
        metrics |= classification_metrics(data.labels or [], answers["label"])
    if targets and has_targets(data):
        means = answers.get("value") or [list(row.values()) for row in answers["values"]]
        truth = np.asarray(data.targets).reshape(len(data), -1)
        given = np.array(means, np.float64).reshape(truth.shape)
        metrics |= target_metrics(targets, truth, given)
    return metrics
