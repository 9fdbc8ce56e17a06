"""How good answers are, and whether their probabilities can be believed."""

from itertools import chain

import numpy as np

from weightd.core.arrays import Array, Flags
from weightd.core.common.classification.label_sets import label_rows, label_sets
from weightd.core.common.novelty import novel_share
from weightd.core.dataset import Dataset, has_labels, has_targets
from weightd.core.labels import Label, distinct_labels, label_codes
from weightd.core.metrics import (
    ANSWER_METRICS,
    accuracy_of,
    classification_metrics,
    label_scores,
    target_metrics,
)
from weightd.errors import Invalid
from weightd.schema import Json

_BINS, _MISTAKES, _EXCERPT = 15, 20, 200
_SUMMARY = (*ANSWER_METRICS, "accuracy_interval", "rmse_interval")
# Every list of runs and versions carries the held-out confusion matrix, so it must be small.
_MOST_CONFUSED_LABELS = 20
_THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def label_metrics(data: Dataset, results: list[Json]) -> Json:
    """Accuracy, F1 and the confusion matrix, for every kind that gives a row one label."""
    if data.labels is None or any(isinstance(cell, list) for cell in data.labels):
        raise Invalid("To evaluate this model, each row needs one label.")
    return classification_metrics(data.labels, [result["label"] for result in results])


def single_label(data: Dataset, labels: list[Label], results: list[Json]) -> Json:
    """`label_metrics`, and how far the probabilities can be believed."""
    truth = _labels_of(data)
    if any(isinstance(cell, list) for cell in truth):
        raise Invalid("The model gives one label to a row; these rows have lists of labels.")
    metrics = label_metrics(data, results)
    labelled = np.array([label is not None for label in truth])
    given = label_codes((result["label"] for result in results), labels)
    rows = np.flatnonzero(labelled & (given >= 0))
    right = (given == label_codes(truth, labels))[rows]
    probabilities = np.array([results[row]["probability"] for row in rows])
    worst = rows[~right][np.argsort(-probabilities[~right], kind="stable")[:_MISTAKES]]
    return metrics | {
        "calibration_error": calibration_error(probabilities, right),
        "novel_share": novel_share(results),
        "coverage": [
            _covered(right[probabilities >= t], t, int(labelled.sum())) for t in _THRESHOLDS
        ],
        "mistakes": [_mistake(data, row, truth[row], results[row]) for row in worst.tolist()],
    }


def multi_label(data: Dataset, results: list[Json]) -> Json:
    """`accuracy` is the share of rows whose labels are exactly right."""
    sets = label_sets(_labels_of(data)), [result["labels"] for result in results]
    labels = distinct_labels(chain(*sets[1], *sets[0]))
    if not labels:
        raise Invalid("No row has a label to compare the answers with.")
    truth, given = (label_rows(rows, labels).scipy().astype(np.int64) for rows in sets)
    right, answered, support = (rows.sum(axis=0) for rows in (truth * given, given, truth))
    return {
        **accuracy_of(int(np.sum(abs(truth - given).sum(axis=1) == 0)), len(results)),
        "micro_f1": float(2 * right.sum() / (answered.sum() + support.sum())),
        **label_scores(labels, right, answered, support),
    }


def regression(data: Dataset, names: list[str], results: list[Json]) -> Json:
    if data.targets is None or data.targets.size != len(data) * len(names):
        raise Invalid(f"To evaluate this model, each row needs its targets: {', '.join(names)}.")
    truth = data.targets.reshape(len(data), -1)
    if len(names) == 1:
        given = [[result["value"]] for result in results]
    else:
        given = [list(map((result["values"] or {}).get, names)) for result in results]
    return target_metrics(names, truth, np.array(given, float))


def outcome_metrics(data: Dataset, results: list[Json]) -> Json:
    """How results compare with the labels and targets that `data` has, where they give any."""
    metrics: Json = {}
    if "label" in results[0] and has_labels(data):
        metrics |= label_metrics(data, results)
    if results[0].keys() & {"value", "values"} and has_targets(data):
        metrics |= regression(data, data.columns.targets, results)
    return metrics


def require_known(known: Flags) -> None:
    """Refuse to measure on rows of which none has anything to go by."""
    if not known.any():
        raise Invalid("No row has a feature that the model knows.")


def summary(metrics: Json, measured_on: str, rows: int) -> Json:
    """The few figures that a version keeps."""
    kept = {name: metrics[name] for name in _SUMMARY if name in metrics}
    if measured_on != "training" and 0 < len(metrics.get("per_label", ())) <= _MOST_CONFUSED_LABELS:
        kept |= {"confusion": metrics["confusion"]} if "confusion" in metrics else {}
    return kept | {"measured_on": measured_on, "measured_rows": rows}


def calibration_error(probabilities: Array, right: Array) -> float | None:
    """The mean gap between probability and accuracy, over 15 equal bins of probability."""
    if not len(probabilities):
        return None
    bins = np.minimum((probabilities * _BINS).astype(np.int64), _BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - right)).sum() / len(probabilities))


def _labels_of(data: Dataset) -> list[Label | None]:
    if data.labels is None:
        raise Invalid("To evaluate this model, the rows need labels.")
    return data.labels


def _covered(right: Array, threshold: float, rows: int) -> Json:
    accuracy = float(np.mean(right)) if len(right) else None
    return {"min_probability": threshold, "coverage": len(right) / rows, "accuracy": accuracy}


def _mistake(data: Dataset, row: int, label: Label | None, result: Json) -> Json:
    mistake: Json = {"row": row + 1, "label": label, "predicted": result["label"]}
    mistake["probability"] = result["probability"]
    if data.ids is not None:
        mistake["id"] = data.ids[row]
    if data.texts:
        mistake["text"] = " ".join(column[row] for column in data.texts)[:_EXCERPT]
    return mistake
