"""What rows that the weights have not seen tell about them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from weightd.core.arrays import Doubles, Doubles2D, Flags, Longs
from weightd.core.common.classification import evaluation
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.validation import (
    FEWEST_MEASURED,
    Split,
    least_ordinary,
    sample_rows,
)
from weightd.core.kinds.perceptron import answering, selection, training
from weightd.core.kinds.perceptron.kernels import Layer, measure, score_matrix
from weightd.core.kinds.perceptron.novelty import Novelty, as_if_new
from weightd.core.kinds.perceptron.online_state import RARELY_UNLABELLED
from weightd.core.kinds.perceptron.rules import Prepared, Rates
from weightd.core.kinds.perceptron.settings import Params
from weightd.core.kinds.perceptron.tasks import MULTILABEL, Task
from weightd.core.network import Job

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron


class _Scored(NamedTuple):
    """Some of the job's rows, as one fit sees them."""

    places: Longs
    scores: Doubles2D
    known: Flags
    familiarities: Doubles
    #: One row with the sums of their errors and of their losses.
    sums: Doubles2D


def validate(
    network: "Perceptron",
    job: Job[Params],
    task: Task,
    rows: Prepared,
    rates: Rates,
    split: Split,
    probe: Layer,
) -> None:
    """Fit the probabilities and `novel`, and measure. `probe` has not seen the first fold."""
    by_winner, honest = task.classes is not None, bool(split.folds)
    novelty = Novelty.around(rows.matrix.dense, network.features.column_width, by_winner)
    lesson_scores, parts = [], []

    def refit(held: Flags) -> tuple[Prepared, Layer]:
        # Only the features of labelled texts depend on the labels.
        own = training.prepared(job, task, held) if by_winner and job.data.texts else rows
        return own, training.fit_fold(own, held, job.params, rates, network.metrics["epochs"])

    for place, fold in enumerate(split.folds):
        own, layer = refit(fold.held) if place else (rows, probe)
        parts.append(_scored(own, layer, fold.measured, novelty, as_new=not by_winner))
        lesson_scores.append(_scores(own, layer, fold.lessons))
    parts = parts or [_scored(rows, probe, sample_rows(len(job.data)), novelty, as_new=False)]
    places, scores, known, familiarities, sums = map(np.concatenate, zip(*parts, strict=True))
    if honest:
        errors = training.mean_errors(
            rows.problem, tuple(sums.sum(0).tolist()), len(places), "validation_"
        )
        network.metrics |= errors | {"validation_rows": len(places)}
    if honest and task.classes is not None and job.taught is not None:
        lost = selection.lost_scores(
            scores,
            np.concatenate(lesson_scores),
            split.folds,
            task.classes,
            job.taught,
            lambda held, places: _scores(*refit(held), places),
        )
        if lost is not None:
            scores += lost
            wrong = selection.margins(scores, task.classes[places]) <= 0
            network.metrics["validation_error"] = float(wrong.mean())
            job.warnings.append(
                "Many taught rows are mistakes of an earlier version, so the metrics are rough and "
                "tend to be too low. A test set gives exact ones."
            )

    if network.task == MULTILABEL:
        truth = task.truth.scipy()[places].toarray()
        always = bool(task.unlabelled.mean() < RARELY_UNLABELLED)
        network.calibration = Calibration.independent(scores, truth, always)
    elif task.classes is not None:
        network.calibration = Calibration.exclusive(scores, task.classes[places])
    network.novelty, enough = novelty, honest and len(places) >= FEWEST_MEASURED
    if enough and len(familiarities) and (by_winner or rows.unit_texts):
        novelty.least_familiarity = least_ordinary(familiarities)
    if len(job.data) >= FEWEST_MEASURED:
        network.online.familiarities = None
    elif job.params.validation != 0:
        job.warnings.append(
            "With so few rows, the metrics and probabilities say little, and `novel` is unreliable."
        )

    measured = {}
    if known.any() and not task.unlabelled[places].all():
        results, _ = answering.judged(network, scores, known, ~known, answering.PLAIN)
        measured = answering.metrics(network, job.data.take(places), results)
    network.metrics |= evaluation.summary(measured, split.measured_on, len(places))


def _scores(rows: Prepared, layer: Layer, places: Longs) -> Doubles2D:
    return score_matrix(layer, rows.matrix.take(places), rows.features.scaling.mean)


def _scored(rows: Prepared, layer: Layer, places: Longs, novelty: Novelty, as_new: bool) -> _Scored:
    matrix = as_if_new(rows.matrix, places) if as_new else rows.matrix.take(places)
    scores, familiarities = score_matrix(layer, matrix, rows.features.scaling.mean), np.empty(0)
    if matrix.terms is not None:
        familiarities = novelty.familiarity(matrix.terms, scores, layer.weights)
    sums = np.array([measure(layer, rows.problem, places)])
    return _Scored(places, scores, matrix.known(), familiarities, sums)
