"""How well answers match the truth, for every kind that gives labels or numbers."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, stdtrit

from weightd.core.arrays import Array
from weightd.core.labels import Label, distinct_labels, label_codes
from weightd.errors import Invalid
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
    """The 95% interval of a mean, by Student's t. A single value has none but itself."""
    mean, rows = float(values.mean()), len(values)
    reach = float(stdtrit(rows - 1, 0.975) * values.std(ddof=1)) / rows**0.5 if rows > 1 else 0.0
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


def classification_metrics(truth: Sequence[Label | None], answers: Sequence[Label | None]) -> Json:
    """Rows without a true label are left out. A row without an answer counts as wrong.

    The confusion matrix has a row for each true label and a column for each answer.
    """
    labels = distinct_labels([*answers, *truth])
    actual, given = label_codes(truth, labels), label_codes(answers, labels)
    actual, given = actual[actual >= 0], given[actual >= 0]
    if not len(actual):
        raise Invalid("No row has a label to compare the answers with.")
    counts = np.zeros((len(labels), len(labels) + 1), np.int64)
    np.add.at(counts, (actual, given), 1)
    confusion = counts[:, :-1]
    return {
        **accuracy_of(int(confusion.trace()), len(actual)),
        "unanswered": int(counts[:, -1].sum()),
        **label_scores(labels, confusion.diagonal(), confusion.sum(axis=0), counts.sum(axis=1)),
        "confusion": {"labels": labels, "matrix": confusion.tolist()},
    }


def target_metrics(names: Sequence[str], truth: Array, answers: Array) -> Json:
    """For rows × targets. With several targets, the overall figures are the means of theirs."""
    if len(names) == 1 or np.isnan(truth).all():
        return _errors(truth, answers)
    given = np.flatnonzero(~np.isnan(truth).all(axis=0)).tolist()
    each = [_errors(truth[:, place], answers[:, place]) for place in given]
    columns = {key: [errors[key] for errors in each] for key in each[0]}
    means = {key: None if None in c else np.mean(c, 0).tolist() for key, c in columns.items()}
    named = [{"target": names[place], **errors} for place, errors in zip(given, each, strict=True)]
    return means | {"per_target": named}


def _errors(truth: Array, answers: Array) -> Json:
    """Errors over the cells where both are present. `r2` is null for a constant target."""
    present = ~(np.isnan(truth) | np.isnan(answers))
    if not present.any():
        raise Invalid("No row has both a target and an answer.")
    errors = (answers - truth)[present]
    variance = truth[present].var()
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "rmse_interval": [max(end, 0.0) ** 0.5 for end in mean_interval(errors**2)],
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - np.mean(errors**2) / variance) if variance else None,
    }
