"""Each learning rule against a plain statement of it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax

from tests import samples
from tests.datasets import numeric_data, text_data
from tests.networks import fitted
from weightd.core.common.classification.calibration import Calibration
from weightd.core.dataset import Columns, Dataset
from weightd.core.kinds.perceptron import KIND
from weightd.core.network import Job
from weightd.core.training import train
from weightd.errors import Invalid

RANDOM = np.random.default_rng(0)
# Multiples of 1/8, so that float32 sums are exact and no mistake hangs on rounding.
ROWS = RANDOM.integers(-8, 9, (60, 6)) / 8
WITH_ONE = np.column_stack([ROWS, np.ones(60)])
NOISY = ROWS[:, :4] + RANDOM.normal(0, 0.3, (60, 4))
CLASSES = NOISY.argmax(axis=1)
ONE_HOT = np.eye(4)[CLASSES]
#: Each task's data, and what its units should give.
TASKS = {
    "binary": (numeric_data(ROWS, NOISY[:, 0] > 0), np.sign(NOISY[:, :1])),
    "multiclass": (numeric_data(ROWS, CLASSES), 2 * ONE_HOT - 1),
    "multilabel": (
        Dataset(
            Columns(numbers=list("abcdef"), label="labels", multi_label=True),
            ROWS,
            labels=[np.flatnonzero(row > 0).tolist() for row in NOISY],
        ),
        np.sign(NOISY),
    ),
    "regression": (
        Dataset(Columns(numbers=list("abcdef"), targets=list("wxyz")), ROWS, targets=NOISY),
        NOISY - NOISY.mean(axis=0),
    ),
}


def learned(task, **params):
    network = fitted("perceptron", TASKS[task][0], {"scale": "none"}, shuffle=False, **params)
    return network, np.vstack([network.weights, network.bias])


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("rule", ["rosenblatt", "averaged"])
def test_mistake_rules(task, rule):
    wanted = TASKS[task][1]
    weights, history = np.zeros((7, wanted.shape[1])), []
    for row, signs in [*zip(WITH_ONE, wanted, strict=True)] * 3:
        scores = row @ weights
        change = signs * (scores * signs <= 0)
        if task == "multiclass":
            right, rival = signs.argmax(), np.where(signs > 0, -np.inf, scores).argmax()
            change = (np.eye(4)[right] - np.eye(4)[rival]) * (scores[rival] >= scores[right])
        weights = weights + 0.5 * np.outer(row, change)
        history.append(weights)
    expected = weights if rule == "rosenblatt" else np.mean(history, axis=0)
    actual = learned(task, rule=rule, epochs=3, learning_rate=0.5)[1]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("batch", [1, 16, 0])
@pytest.mark.parametrize(
    ("task", "loss"),
    [(t, "squared") for t in TASKS] + [(t, "logistic") for t in TASKS if t != "regression"],
)
def test_gradient_descent(task, loss, batch):
    wanted, size = TASKS[task][1], batch or 60
    weights = np.zeros((7, wanted.shape[1]))
    for start in [*range(0, 60, size)] * 3:
        rows, targets = WITH_ONE[start : start + size], wanted[start : start + size]
        scores = rows @ weights
        if loss == "squared":
            slope = 2 * (scores - targets) / targets.size
        elif task == "multiclass":
            slope = (softmax(scores, axis=1) - (targets > 0)) / len(rows)
        else:
            slope = (expit(scores) - (targets > 0)) / targets.size
        weights -= 0.05 * rows.T @ slope
    params = {"loss": loss, "batch_size": batch, "epochs": 3, "learning_rate": 0.05}
    np.testing.assert_allclose(learned(task, rule="gradient", **params)[1], weights, atol=1e-5)


@pytest.mark.parametrize("task", TASKS)
def test_margin_reaches_the_least_of_its_objective(task):
    network, weights = learned(task, epochs=300, cost=0.3, validation=0)
    wanted, bias_rate = TASKS[task][1], network.params.bias_rate
    start = np.zeros_like(weights)
    start[-1] = wanted.mean(axis=0) if task == "multilabel" else 0

    def objective(flat):
        candidate = flat.reshape(weights.shape)
        scores, moved = WITH_ONE @ candidate, candidate - start
        if task == "multiclass":
            slack = (scores + 2 * (1 - ONE_HOT)).max(axis=1) - scores[wanted > 0]
        else:
            slack = scores - wanted if task == "regression" else np.maximum(0, 1 - scores * wanted)
        size = (moved[:-1] ** 2).sum() + (moved[-1] ** 2).sum() / bias_rate
        return size / 2 + 0.3 * (slack**2).sum()

    least = minimize(objective, start.ravel() + 1e-3, method="L-BFGS-B").fun
    assert objective(weights.ravel()) <= least * (1 + 1e-4)


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_weights_of_texts_are_the_sum_of_the_dual_so_that_each_row_can_be_taken_back(
    multi_label,
):
    texts, labels = samples.texts().values()
    data = text_data(texts, [[label] for label in labels] if multi_label else labels)
    network, dual = fitted("perceptron", data), np.zeros((90, 3))
    np.add.at(dual, (np.arange(90)[:, None], network.dual_units), network.dual_sizes)
    rows = network.features.transform(data).terms.scipy()
    np.testing.assert_allclose(network.weights, rows.T @ dual, atol=1e-4)


@pytest.mark.parametrize("multi_label", [False, True])
def test_steps_take_a_few_slots_however_many_labels(multi_label):
    codes = np.arange(600) % 200
    data = text_data([f"word{code} row{row}" for row, code in enumerate(codes)], codes.tolist())
    if multi_label:
        columns = replace(data.columns, multi_label=True)
        data = replace(data, columns=columns, labels=[[label] for label in data.labels])
    network = fitted("perceptron", data)
    assert network.dual_sizes.shape == (600, 32 if multi_label else 5)
    assert network.evaluate(data)["accuracy"] > 0.95


def history(task, **params):
    points, job = [], Job(TASKS[task][0], KIND.Params.load(params))
    try:
        train(KIND, job, lambda epoch: points.append(epoch.metrics))
    except Invalid as error:
        return points, str(error)
    return points, job.warnings


@pytest.mark.parametrize("rate", [5, 1e30])
def test_divergence_says_why_and_leaves_no_nan_in_the_history(rate):
    points, message = history("regression", rule="gradient", learning_rate=rate)
    assert "diverged" in message
    assert "learning_rate" in message
    assert points[-1]["error"] is None


def test_given_epochs_all_run_unless_patience_ends_them():
    points, warnings = history("multiclass", epochs=40, learning_rate=0.1)
    assert len(points) == 40
    assert points[-1]["error"] < points[0]["error"]
    assert all(point["validation_error"] is not None for point in points)
    assert warnings == ["The rule 'margin' does not use `learning_rate`."]
    assert len(history("multiclass", rule="rosenblatt", epochs=40, patience=2)[0]) < 40
    assert len(history("multiclass")[0]) < 40


def test_ranking_matches_a_sort():
    scores = np.random.default_rng(1).normal(size=(20, 9))
    calibration = Calibration(np.full(9, 2.0), np.zeros(9), power=0.7)
    labels, probabilities = calibration.ranked(scores, 4, exclusive=True)
    expected = softmax(-((2 * (scores.max(axis=1, keepdims=True) - scores)) ** 0.7), axis=1)
    np.testing.assert_array_equal(labels, np.argsort(-scores)[:, :4])
    np.testing.assert_allclose(probabilities, np.take_along_axis(expected, labels, axis=1))
    probabilities = calibration.ranked(scores, 99, exclusive=False)[1]
    np.testing.assert_allclose(probabilities, -np.sort(-calibration.probabilities(scores, False)))


def test_calibration_finds_the_true_curves():
    random = np.random.default_rng(2)
    scores = random.normal(size=(5000, 4)) * 100
    classes = (scores / 40 + random.gumbel(size=scores.shape)).argmax(axis=1)
    exclusive = Calibration.exclusive(scores, classes)
    assert (exclusive.slopes[0], exclusive.power) == pytest.approx((1 / 40, 1), rel=0.1)
    truth = expit(scores / 50 + [-2, -1, 0, 1]) > random.random(scores.shape)
    independent = Calibration.independent(scores, truth, at_least_one=False)
    np.testing.assert_allclose(independent.slopes, 1 / 50, rtol=0.1)
    np.testing.assert_allclose(independent.offsets, [-2, -1, 0, 1], atol=0.15)
