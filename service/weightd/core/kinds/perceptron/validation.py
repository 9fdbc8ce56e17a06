"""What rows that the weights have not seen tell about them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Flags, Ints, Longs
from weightd.core.common.classification import evaluation
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.validation import FEWEST_MEASURED, Fold, Split, sample_rows
from weightd.core.common.novelty import familiarity_threshold
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.perceptron import answering, training
from weightd.core.kinds.perceptron.curvature import curvature_note
from weightd.core.kinds.perceptron.kernels import measure
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.kinds.perceptron.novelty import Novelty
from weightd.core.kinds.perceptron.rules import Prepared, Rates
from weightd.core.kinds.perceptron.settings import Params
from weightd.core.kinds.perceptron.state import RARELY_UNLABELLED, PerceptronState
from weightd.core.kinds.perceptron.tasks import MULTILABEL, Task
from weightd.core.network import Job
from weightd.core.novelty_scale import NoveltyScale
from weightd.core.threads import in_waves
from weightd.core.totals import Totals

#: Trains without the flagged rows, and scores the rows at some places.
Scorer = Callable[[Flags, Longs], Doubles2D]
_STEPS = 101
_SHARED_CELLS = 50_000


class _Scored(NamedTuple):
    """Some of the job's rows, as one fit sees them."""

    places: Longs
    scores: Doubles2D
    known: Flags
    familiarities: Doubles
    of_cells: Doubles
    #: One row with the sums of their errors and of their losses.
    sums: Doubles2D


def validate(
    network: PerceptronState,
    job: Job[Params],
    task: Task,
    rows: Prepared,
    rates: Rates,
    split: Split,
    probe: Layer,
    count: int,
) -> None:
    """Fit the probabilities and `novel`, and measure.

    `probe` has not seen the first fold. Rows past `count` are the labels' names.
    """
    by_winner, honest = task.classes is not None, bool(split.folds)
    novelty = Novelty.around(rows.matrix.dense, network.features, by_winner, task.clips(job.data))
    lesson_scores, parts = [], []

    def refit(held: Flags) -> tuple[Prepared, Layer]:
        # Only the features of labelled texts depend on the labels.
        with job.embeddings.in_use():
            own = training.prepared(job, task, held) if by_winner and job.data.texts else rows
        return own, training.fit_fold(own, held, job.params, rates, network.metrics["epochs"])

    # Threads would cost a small table more than they save.
    each = in_waves if job.data.texts or rows.matrix.dense.size > _SHARED_CELLS else map
    fits = chain([(rows, probe)], each(refit, [fold.held for fold in split.folds[1:]]))
    for fold, (own, layer) in zip(split.folds, fits, strict=False):
        parts.append(_scored(own, layer, fold.measured, novelty, as_new=not by_winner))
        lesson_scores.append(_scores(own, layer, fold.lessons))
    parts = parts or [_scored(rows, probe, sample_rows(count), novelty, as_new=False)]
    places, scores, known, familiarities, of_cells, sums = map(
        np.concatenate, zip(*parts, strict=True)
    )
    if honest:
        errors = training.mean_errors(
            rows.problem, tuple(sums.sum(0).tolist()), len(places), "validation_"
        )
        network.metrics |= errors | {"validation_rows": len(places)}
    if job.input.kernel is None and not job.data.texts and rows.features.column_width:
        job.warnings.extend(filter(None, [curvature_note(rows, split.folds, scores)]))
    if honest and task.classes is not None and job.taught is not None and job.drawn is None:
        lost = _lost_scores(
            scores,
            np.concatenate(lesson_scores),
            split.folds,
            task.classes,
            job.taught,
            lambda held, places: _scores(*refit(held), places),
        )
        if lost is not None:
            scores += lost
            wrong = margins_of(scores, task.classes[places]) <= 0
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
    if enough and job.data.texts and len(familiarities) and (by_winner or rows.unit_texts):
        novelty.least_familiarity = familiarity_threshold(familiarities)
    novelties = novelty.combined(of_cells, familiarities if job.data.texts else None)
    if enough:
        network.novelty_scale = NoveltyScale.of(novelties)
    if count >= FEWEST_MEASURED:
        network.online.familiarities = None
    elif job.params.validation != 0:
        job.warnings.append(
            "With so few rows, the metrics and probabilities say little, and `novel` is unreliable."
        )

    measured = {}
    if known.any() and not task.unlabelled[places].all():
        data, options = job.data.take(places), replace(network.measuring_options(job), top_k=0)
        results, _ = answering.from_scores(network, data, scores, known, novelties, options)
        measured = answering.measure(network, Totals(), data, results, scores, False).metrics()
    network.metrics |= evaluation.summary(measured, split.measured_on, len(places))


def _scores(rows: Prepared, layer: Layer, places: Longs) -> Doubles2D:
    return layer.scores(rows.matrix.take(places), rows.features.scaling.mean)


def _scored(rows: Prepared, layer: Layer, places: Longs, novelty: Novelty, as_new: bool) -> _Scored:
    matrix = _as_if_new(rows.matrix, places) if as_new else rows.matrix.take(places)
    scores, familiarities = layer.scores(matrix, rows.features.scaling.mean), np.empty(0)
    if matrix.terms is not None:
        familiarities = novelty.familiarity(matrix, scores, layer)
    sums = np.array([measure(layer, rows.problem, places)])
    of_cells = novelty.within_range(matrix, rows.features)[1]
    return _Scored(places, scores, matrix.known(), familiarities, of_cells, sums)


def _as_if_new(matrix: Matrix, places: Longs) -> Matrix:
    """Held-out rows without the terms that only they have, which a new row would not know."""
    rows = matrix.take(places)
    if matrix.terms is not None and rows.terms is not None:
        everywhere = np.bincount(matrix.terms.indices, minlength=matrix.terms.width)
        only_here = everywhere == np.bincount(rows.terms.indices, minlength=matrix.terms.width)
        rows.terms.values[only_here[rows.terms.indices]] = 0
    return rows


def _lost_scores(
    scores: Doubles2D,
    lesson_scores: Doubles2D,
    folds: Sequence[Fold],
    classes: Ints,
    taught: Flags,
    fit: Scorer,
) -> Doubles2D | None:
    """What to add to the `scores` of all folds' measured rows. None if no rows were picked.

    Where users teach a model's mistakes, the rows that it was trained on get no taught row on their
    side, and many against them. Held out later, they score 10 to 20 points below new rows. So each
    gets back a share of its own influence on the model that made the mistakes. That share follows
    from one condition: held-out rows which that model would have got wrong must do as well as held-
    out taught rows which it did get wrong. Wrong lessons do badly themselves, and so earn no share.
    """
    measured = np.concatenate([fold.measured for fold in folds])
    lessons = np.concatenate([fold.lessons for fold in folds])
    if len(lessons) < FEWEST_MEASURED:
        return None
    with_own, on_lessons = np.split(
        fit(taught, np.concatenate([measured, lessons])), [len(measured)]
    )
    without = np.concatenate([fit(taught | fold.held, fold.measured) for fold in folds])
    missed = margins_of(without, classes[measured]) <= 0
    # Rows of a new label are wrong by necessity, and say nothing of the old labels' mistakes.
    old = np.isin(classes[lessons], classes[~taught])
    hard = margins_of(on_lessons, classes[lessons]) <= 0
    # The share of mistakes that the taught rows would have if they were picked at random.
    by_chance = (~hard).mean() * missed.sum() / max(1, int((~missed).sum()))
    picked = ((hard & old).mean() - by_chance) * taught.sum() / (~taught).sum()
    if picked <= 0 or not missed.any():
        return None
    wanted, influence = (
        np.mean(margins_of(lesson_scores, classes[lessons])[hard & old] > 0),
        with_own - without,
    )
    # A few lessons cannot have cost the held-out rows much, however alike they are.
    for share in np.linspace(0, min(picked, 1), _STEPS):
        lifted = scores[missed] + share * influence[missed]
        if np.mean(margins_of(lifted, classes[measured][missed]) > 0) >= wanted:
            break
    return np.asarray(share * influence)


def margins_of(scores: Doubles2D, classes: Ints) -> Array:
    """By how much each row's label leads, or with a minus sign trails."""
    if scores.shape[1] == 1:
        return np.asarray(scores[:, 0] * (2 * classes - 1))
    rows, rivals = np.arange(len(scores)), scores.copy()
    rivals[rows, classes] = -np.inf
    return np.asarray(scores[rows, classes] - rivals.max(axis=1))
