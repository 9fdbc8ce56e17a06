"""The kernel `rbf` on tables."""

from dataclasses import replace

import numpy as np
import pytest

from tests.datasets import numeric_data, text_data, with_targets
from tests.networks import buffer_of, fitted
from tests.samples import texts
from weightd.core.features.kernel import Kernel
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.state import cloned
from weightd.core.training import teach, train
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits

RBF = {"kernel": "rbf"}


def rings(count=600, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return numeric_data(points * [1, 100, 1], np.digitize(np.hypot(*points.T[:2]), [0.9, 1.6]))


@pytest.fixture(scope="module")
def network():
    return fitted("perceptron", rings(), RBF)


def test_features_approximate_the_kernel_with_the_same_bits_in_any_batch():
    points = np.random.default_rng(0).normal(size=(300, 20)).astype(np.float32)
    kernel = Kernel.drawn(np.zeros(20), np.full(20, 0.25), 2048, 1.0)
    dense = np.pad(points, ((0, 0), (0, kernel.width)))
    alone = dense[7:8].copy()
    kernel.fill(dense), kernel.fill(alone)
    exact = np.exp(-0.5 * np.square(0.25 * (points[:, None] - points)).sum(axis=2))
    assert np.abs(dense[:, 20:] @ dense[:, 20:].T - exact).mean() < 0.015
    np.testing.assert_array_equal(alone, dense[7:8])


def test_curved_labels_and_targets_are_learned(network):
    assert network.evaluate(rings(seed=1))["accuracy"] > 0.9
    one, other = (numeric_data(rings(seed=seed).numbers) for seed in (0, 1))
    one, other = (with_targets(it, np.sin(2 * it.numbers[:, 0])) for it in (one, other))
    assert fitted("perceptron", one, RBF).evaluate(other)["r2"] > 0.9


def test_a_linear_run_says_when_the_kernel_would_do_better():
    straight = replace(
        rings(), labels=(rings().numbers[:, 0] + rings(seed=1).numbers[:, 0] > 0).tolist()
    )
    for data, input, told in (
        (rings(), {}, 1),
        (rings(), {"kernel": "linear"}, 0),
        (straight, {}, 0),
    ):
        job = make_job("perceptron", data, {}, input)
        assert train(KINDS["perceptron"], job).features.kernel is None
        assert sum("'rbf'" in warning for warning in job.warnings) == told


def test_an_explanation_adds_up_and_names_the_columns_that_matter(network):
    rows = numeric_data([[2.5, 0, 0.3], [np.nan, 250, 0], [0, 0, 0]])
    results = network.predict(rows, network.Options.load({"explain": True}))
    for result in results:
        parts = result["explanation"]
        total = parts["bias"] + sum(it["contribution"] for it in parts["contributions"])
        assert total == pytest.approx(result["score"], abs=0.01)
        assert total + parts["rest"] == pytest.approx(result["score"], abs=1e-5)
    assert [r["explanation"]["contributions"][0]["feature"] for r in results[:2]] == ["x0", "x1"]


def test_an_absurd_number_does_not_drown_the_others_and_an_empty_row_has_no_answer(network):
    absurd, empty = network.results(numeric_data([[0, 0, 1e9], [np.nan] * 3]))
    assert (absurd["label"], absurd["novel"], empty["label"]) == (0, True, None)


def test_lessons_come_near_a_run_and_replay_to_the_same_bits(network):
    first = rings().take(slice(60))
    taught, buffer = fitted("perceptron", first, RBF), buffer_of(first)
    replayed, before = cloned(taught), taught.evaluate(rings(seed=1))["accuracy"]
    for start in range(60, 600, 60):
        replayed.apply(teach(taught, buffer, rings().take(slice(start, start + 60))).effects)
    after, run = (it.evaluate(rings(seed=1))["accuracy"] for it in (taught, network))
    assert after > run - 0.04 > before
    np.testing.assert_array_equal(taught.weights, replayed.weights)


def test_what_cannot_take_a_kernel_is_refused():
    with pytest.raises(Invalid, match="needs an `encoder`"):
        fitted("perceptron", text_data(**texts()), RBF)
    with pytest.raises(Invalid, match="takes no kernel"):
        fitted("som", rings(), RBF)
    with pytest.raises(TooLarge, match="kernel's features"):
        train(
            KINDS["perceptron"], make_job("perceptron", rings(), {}, RBF, Limits(max_cells=10**5))
        )
