"""The labels and targets of rows: whether units can take them, and how well they give them."""

from collections.abc import Sequence

import numpy as np

from weightd.core.common.classification.evaluation import regression
from weightd.core.dataset import Dataset
from weightd.core.labels import Label, distinct_labels
from weightd.core.metrics import classification_metrics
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


def outcome_metrics(data: Dataset, results: list[Json]) -> Json:
    """How results compare with the labels and targets that `data` has, where they give any."""
    metrics: Json = {}
    if "label" in results[0] and has_labels(data):
        metrics |= classification_metrics(data.labels or [], [r["label"] for r in results])
    if results[0].keys() & {"value", "values"} and has_targets(data):
        metrics |= regression(data, data.columns.targets, results)
    return metrics
