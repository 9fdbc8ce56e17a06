"""Adding results to the `Totals` that say how good they are."""

from itertools import chain

import numpy as np

from weightd.core.common.classification.label_sets import label_rows, label_sets
from weightd.core.dataset import Dataset, has_labels, has_targets
from weightd.core.labels import Label, distinct_labels, label_codes
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.totals import MOST_MISTAKES, Totals
from weightd.errors import Invalid
from weightd.schema import Json

_EXCERPT = 200
_SUMMARY = (*ANSWER_METRICS, "accuracy_interval", "rmse_interval")
# Every list of runs and versions carries the held-out confusion matrix, so it must be small.
_MOST_CONFUSED_LABELS = 20


def add_labels(totals: Totals, data: Dataset, results: list[Json]) -> Totals:
    """Accuracy, F1 and the confusion matrix, for every kind that gives a row one label."""
    if data.labels is None or list in map(type, data.labels):
        raise Invalid("To evaluate this model, each row needs one label.")
    totals.add_labels(data.labels, [result["label"] for result in results])
    return totals


def single_label(totals: Totals, data: Dataset, labels: list[Label], results: list[Json]) -> Totals:
    """`add_labels`, and how far the probabilities can be believed."""
    truth = _labels_of(data)
    if list in map(type, truth):
        raise Invalid("The model gives one label to a row; these rows have lists of labels.")
    add_labels(totals, data, results)
    labelled = np.array([label is not None for label in truth])
    given = label_codes((result["label"] for result in results), labels)
    rows = np.flatnonzero(labelled & (given >= 0))
    right = (given == label_codes(truth, labels))[rows]
    probabilities = np.array([results[row]["probability"] for row in rows])
    totals.add_probabilities(probabilities, right)
    totals.add_means(novel_share=np.array([result["novel"] for result in results]))
    worst = rows[~right][np.argsort(-probabilities[~right], kind="stable")[:MOST_MISTAKES]].tolist()
    found = [_mistake(data, row, totals.rows, truth[row], results[row]) for row in worst]
    ranked = sorted(totals.mistakes + found, key=lambda mistake: -mistake["probability"])
    totals.mistakes = ranked[:MOST_MISTAKES]
    return totals


def multi_label(totals: Totals, data: Dataset, results: list[Json]) -> Totals:
    sets = label_sets(_labels_of(data)), [result["labels"] for result in results]
    labels = distinct_labels(chain(*sets[1], *sets[0]))
    truth, given = (label_rows(rows, labels).scipy().astype(np.int64) for rows in sets)
    counts = np.column_stack([rows.sum(axis=0) for rows in (truth * given, given, truth)])
    exact = int(np.sum(abs(truth - given).sum(axis=1) == 0))
    totals.add_label_sets(labels, counts, exact, len(results))
    return totals


def regression(totals: Totals, data: Dataset, names: list[str], results: list[Json]) -> Totals:
    if data.targets is None or data.targets.size != len(data) * len(names):
        raise Invalid(f"To evaluate this model, each row needs its targets: {', '.join(names)}.")
    if len(names) == 1:
        given = [[result["value"]] for result in results]
    else:
        given = [list(map((result["values"] or {}).get, names)) for result in results]
    totals.add_targets(names, data.targets.reshape(len(data), -1), np.array(given, float))
    return totals


def outcomes(totals: Totals, data: Dataset, results: list[Json]) -> Totals:
    """How results compare with the labels and targets that `data` has, where they give any."""
    if "label" in results[0] and has_labels(data):
        add_labels(totals, data, results)
    if results[0].keys() & {"value", "values"} and has_targets(data):
        regression(totals, data, data.columns.targets, results)
    return totals


def summary(metrics: Json, measured_on: str, rows: int) -> Json:
    """The few figures that a version keeps."""
    kept = {name: metrics[name] for name in _SUMMARY if name in metrics}
    if measured_on != "training" and 0 < len(metrics.get("per_label", ())) <= _MOST_CONFUSED_LABELS:
        kept |= {"confusion": metrics["confusion"]} if "confusion" in metrics else {}
    return kept | {"measured_on": measured_on, "measured_rows": rows}


def _labels_of(data: Dataset) -> list[Label | None]:
    if data.labels is None:
        raise Invalid("To evaluate this model, the rows need labels.")
    return data.labels


def _mistake(data: Dataset, row: int, before: int, label: Label | None, result: Json) -> Json:
    mistake: Json = {"row": before + row + 1, "label": label, "predicted": result["label"]}
    mistake["probability"] = result["probability"]
    if data.ids is not None:
        mistake["id"] = data.ids[row]
    if data.texts:
        mistake["text"] = " ".join(column[row] for column in data.texts)[:_EXCERPT]
    return mistake
