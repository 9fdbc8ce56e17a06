"""Adding results to the `Totals` that say how good they are."""

from itertools import chain

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.label_sets import label_flags, label_rows, label_sets
from weightd.core.dataset import Dataset, has_labels, has_targets
from weightd.core.labels import Label, distinct_labels, label_codes
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.novelty_scale import NOTHING_KNOWN
from weightd.core.totals import Totals
from weightd.errors import Invalid
from weightd.schema import Json

_EXCERPT = 200
_PER_LABEL = ("label", "precision", "recall", "f1", "support")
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
    sizes = np.full(len(results), np.nan)
    sizes[rows[~right]] = probabilities[~right]

    def mistake(row: int) -> Json:
        answer = {"predicted": results[row]["label"], "probability": results[row]["probability"]}
        return {"label": truth[row], **answer, **_about(data, row)}

    totals.add_mistakes(sizes, mistake)
    return totals


def multi_label(
    totals: Totals, data: Dataset, known: list[Label], results: list[Json], probabilities: Array
) -> Totals:
    """`probabilities` is rows × `known`. Coverage and calibration are of the likeliest label."""
    sets = label_sets(_labels_of(data)), [result["labels"] for result in results]
    labels = distinct_labels(chain(*sets[1], *sets[0]))
    truth, given = (label_rows(rows, labels).scipy().astype(np.int64) for rows in sets)
    counts = np.column_stack([rows.sum(axis=0) for rows in (truth * given, given, truth)])
    wrong = abs(truth - given).sum(axis=1) > 0
    totals.add_label_sets(labels, counts, int(np.sum(~wrong)), len(results))
    applies, answered = (label_flags(rows, known) for rows in sets)
    rows = np.flatnonzero(["reason" not in result for result in results])
    best = probabilities[rows].argmax(axis=1)
    totals.add_probabilities(probabilities[rows, best], applies[rows, best])
    totals.add_means(novel_share=np.array([result["novel"] for result in results]))
    sure = (np.abs(probabilities - applies) * (applies != answered)).max(axis=1)

    def mistake(row: int) -> Json:
        answer = {"predicted": sets[1][row], "probability": tidy(sure[row])}
        return {"labels": sets[0][row], **answer, **_about(data, row)}

    totals.add_mistakes(np.where(wrong, sure, np.nan), mistake)
    return totals


def as_answered(
    calibration: Calibration,
    scores: Array,
    labels: list[Label],
    results: list[Json],
    exclusive: bool = True,
) -> Array:
    """Rows × labels, where a taught answer is certain and a row with nothing known has none."""
    probabilities = np.ascontiguousarray(
        calibration.probabilities(scores, exclusive)[:, : len(labels)]
    )
    probabilities[[result["novelty"] == NOTHING_KNOWN for result in results]] = 0
    if taught := [row for row, result in enumerate(results) if result.get("taught")]:
        answers = [results[row].get("labels", results[row].get("label")) for row in taught]
        probabilities[taught] = label_flags(label_sets(answers), labels)
    return probabilities


def add_curves(totals: Totals, data: Dataset, labels: list[Label], probabilities: Array) -> None:
    """Among exclusive labels, a row that has none says nothing."""
    cells = _labels_of(data)
    rows = np.flatnonzero([data.columns.multi_label or cell is not None for cell in cells])
    totals.add_curves(labels, probabilities[rows], label_flags(label_sets(cells), labels)[rows])


def regression(totals: Totals, data: Dataset, names: list[str], results: list[Json]) -> Totals:
    if data.targets is None or data.targets.size != len(data) * len(names):
        raise Invalid(f"To evaluate this model, each row needs its targets: {', '.join(names)}.")
    if len(names) == 1:
        given = [[result["value"]] for result in results]
    else:
        given = [list(map((result["values"] or {}).get, names)) for result in results]
    truth, answers = data.targets.reshape(len(data), -1), np.array(given, float)
    totals.add_targets(names, truth, answers)
    errors = np.abs(answers - truth)

    def mistake(row: int) -> Json:
        place = int(np.nanargmax(errors[row]))
        wanted, answer = truth[row, place].item(), answers[row, place].item()
        found = {"column": names[place], "target": wanted, "predicted": answer}
        return found | {"error": tidy(np.array(answer - wanted)), **_about(data, row)}

    totals.add_mistakes(np.fmax.reduce(errors, axis=1), mistake)
    return totals


def outcomes(totals: Totals, data: Dataset, results: list[Json]) -> Totals:
    """How results compare with the labels and targets that `data` has, where they give any."""
    if "label" in results[0] and has_labels(data):
        add_labels(totals, data, results)
    if results[0].keys() & {"value", "values"} and has_targets(data):
        regression(totals, data, data.columns.targets, results)
    return totals


def summary(metrics: Json, measured_on: str, rows: int) -> Json:
    """The few figures that a version keeps, and `per_label`, which only its gate needs."""
    kept = {name: metrics[name] for name in _SUMMARY if name in metrics}
    if "per_label" in metrics:
        kept["per_label"] = [{key: it[key] for key in _PER_LABEL} for it in metrics["per_label"]]
    if measured_on != "training" and 0 < len(metrics.get("per_label", ())) <= _MOST_CONFUSED_LABELS:
        kept |= {"confusion": metrics["confusion"]} if "confusion" in metrics else {}
    return kept | {"measured_on": measured_on, "measured_rows": rows}


def _labels_of(data: Dataset) -> list[Label | None]:
    if data.labels is None:
        raise Invalid("To evaluate this model, the rows need labels.")
    return data.labels


def _about(data: Dataset, row: int) -> Json:
    about: Json = {} if data.ids is None else {"id": data.ids[row]}
    if data.texts:
        about["text"] = " ".join(column[row] for column in data.texts)[:_EXCERPT]
    return about
