"""How well answers match the truth, for every kind that gives labels or numbers."""

from collections.abc import Sequence

import numpy as np

from weightd.core.arrays import Array
from weightd.core.labels import Label, distinct_labels, label_codes
from weightd.errors import Invalid
from weightd.schema import Json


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
        "accuracy": float(confusion.trace() / len(actual)),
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
    means = {key: None if None in c else float(np.mean(c)) for key, c in columns.items()}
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
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - np.mean(errors**2) / variance) if variance else None,
    }
