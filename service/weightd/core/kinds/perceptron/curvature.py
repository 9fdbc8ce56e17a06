"""Whether a table that was trained as linear would do clearly better with the kernel `rbf`."""

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Longs
from weightd.core.common.classification.validation import Fold
from weightd.core.features.kernel_widths import table_features, table_kernel
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.perceptron.kernels import EACH, ONE_OF, Problem
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.kinds.perceptron.rules import Margin, Prepared

# The trial is small, so that it adds little to a run. It understates the gain.
_FEWEST_ROWS, _MOST_ROWS, _MOST_MEASURED, _EPOCHS = 100, 2500, 1500, 4
_MOST_LABELS = 100
# The least gain that counts, as a share of the error and in standard errors.
_LEAST_GAIN, _LEAST_CERTAINTY = 0.15, 2.0


def curvature_note(rows: Prepared, folds: list[Fold], scores: Doubles2D) -> str | None:
    """`scores` are the linear model's, for the measured rows of all folds in turn."""
    problem, count = rows.problem, len(rows.lengths)
    if not folds or count < _FEWEST_ROWS or problem.truth.width > _MOST_LABELS:
        return None
    places = np.concatenate([fold.measured for fold in folds])[:_MOST_MEASURED]
    truth = problem.truth.take(places).scipy().toarray()
    linear = _errors(scores[: len(places)], truth, problem.goal)
    if np.count_nonzero(linear) <= _LEAST_CERTAINTY**2:
        return None
    curved = np.concatenate([_curved_scores(rows, fold) for fold in folds])[: len(places)]
    gains = linear - _errors(curved, truth, problem.goal)
    least = max(_LEAST_GAIN * linear.mean(), _LEAST_CERTAINTY * gains.std() / len(gains) ** 0.5)
    if gains.mean() <= least:
        return None
    return (
        f"The rows follow a curved pattern: a small trial with `input.kernel` set to 'rbf' had "
        f"{gains.mean() / linear.mean():.0%} less error. Set that, or 'linear' to skip the trial."
    )


def _curved_scores(rows: Prepared, fold: Fold) -> Doubles2D:
    random, problem = np.random.default_rng(0), rows.problem
    trained: Longs = random.permutation(np.flatnonzero(~fold.held))[:_MOST_ROWS]
    given = rows.matrix.dense[np.concatenate([trained, fold.measured[:_MOST_MEASURED]])]
    spread = None if rows.features.columns.categories else rows.features.scaling.spread
    kernel = table_kernel(given, spread, table_features(given.shape[1]) // 2)
    dense = kernel.appended(given)
    dense[np.isnan(dense)] = 0
    answers = (
        problem.truth.take(trained),
        problem.sample_weight[trained],
        problem.goal,
        problem.loss,
    )
    own = Problem(dense[: len(trained)], Sparse.empty(len(trained)), *answers)
    trial = rows._replace(problem=own, lengths=own.lengths())
    layer = Layer.zeros(dense.shape[1], problem.truth.width)
    rule = Margin(own, trial.lengths, Margin.rates_for(trial, None), layer)
    for _ in range(_EPOCHS):
        rule.epoch(random.permutation(len(trained)))
    return layer.scores(Matrix(dense[len(trained) :]), np.zeros(dense.shape[1]))


def _errors(scores: Array, truth: Array, goal: int) -> Array:
    if goal == ONE_OF:
        return np.asarray(scores.argmax(axis=1) != truth.argmax(axis=1), np.float64)
    wrong = (scores > 0) != truth if goal == EACH else np.square(scores - truth)
    return np.asarray(wrong.mean(axis=1))
