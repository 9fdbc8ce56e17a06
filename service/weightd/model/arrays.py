"""The service's results as the arrays that scikit-learn expects."""

import warnings
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from weightd.core.arrays import Array
from weightd.core.common.classification.label_sets import label_flags
from weightd.core.labels import Label, label_codes
from weightd.errors import WeightdWarning, quoted
from weightd.schema import Json


def classes_of(labels: list[Label]) -> Array:
    """Sorted, because scikit-learn's metrics assume that order of `predict_proba`'s columns."""
    types = set(map(type, labels))
    if types in ({int}, {float}, {int, float}, {bool}):
        return np.sort(np.array(labels))
    return np.array(sorted(labels) if types == {str} else labels, object)


def label_array(results: list[Json], classes: Array) -> Array:
    """scikit-learn's metrics refuse None, so a row without a label gets the first one."""
    labels, first = [result.get("label") for result in results], classes.tolist()[0]
    if unanswered := labels.count(None):
        labels = [first if label is None else label for label in labels]
        warnings.warn(
            f"The model has no answer for {unanswered:,} of {len(labels):,} rows, so `predict` "
            f"gives them {quoted(first)}. `results` says which rows, and why.",
            WeightdWarning,
            stacklevel=4,
        )
    return np.fromiter(labels, classes.dtype, len(labels))


def label_lists(results: list[Json], indicators: list[Label] | None) -> Array:
    """A list of labels for each row, or with `indicators` a matrix of 0 and 1."""
    if indicators is None:
        return np.fromiter((result["labels"] for result in results), object, len(results))
    return label_flags([result["labels"] for result in results], indicators).astype(np.int64)


def target_array(results: list[Json], targets: list[str]) -> Array:
    if len(targets) == 1:
        return np.array([result.get("value") for result in results], np.float64)
    rows = [list(map((result.get("values") or {}).get, targets)) for result in results]
    return np.array(rows, np.float64)


def probability_matrix(results: list[Json], classes: list[Any], exclusive: bool) -> Array:
    """Rows × classes, from results whose `top` lists every label."""
    entries = list(chain.from_iterable(result["top"] for result in results))
    rows = np.repeat(np.arange(len(results)), [len(result["top"]) for result in results])
    codes = label_codes(map(itemgetter("label"), entries), classes)
    matrix = np.zeros((len(results), len(classes) + 1))
    matrix[rows, codes] = np.fromiter(map(itemgetter("probability"), entries), np.float64)
    matrix = matrix[:, :-1]
    if not exclusive:
        return matrix
    matrix[~matrix.any(axis=1)] = 1
    # Results have 7 digits, and scikit-learn checks the sum more closely.
    return np.asarray(matrix / matrix.sum(axis=1, keepdims=True))


def score_matrix(results: list[Json], width: int) -> Array:
    return np.array([result["scores"] or [None] * width for result in results], np.float64)


def r_squared(truth: Array, predicted: Array) -> float:
    """The mean over the targets. A row without an answer counts as if the mean were predicted."""
    truth = truth.reshape(len(truth), -1)
    mean = np.nanmean(truth, axis=0)
    predicted = np.where(np.isnan(rows := predicted.reshape(truth.shape)), mean, rows)
    left, total = (np.nansum((truth - guess) ** 2, axis=0) for guess in (predicted, mean))
    return float(np.mean(np.where(total > 0, 1 - left / np.where(total > 0, total, 1), left == 0)))
