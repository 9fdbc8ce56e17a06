from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.core.projecting import assert_same_axes, column, warned, with_gaps
from tests.datasets import numeric_data
from tests.networks import fitted
from weightd.errors import Invalid

IRIS, SPECIES = load_iris(return_X_y=True)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_it_agrees_with_scikit_learn(load):
    numbers, labels = load(return_X_y=True)
    network = fitted("lda", numeric_data(numbers, labels), shrinkage=0)
    peer = LinearDiscriminantAnalysis().fit(numbers, labels)
    ours, theirs = column(network, numbers, "scores"), peer.transform(numbers)
    assert_same_axes(ours / ours.std(axis=0), theirs / theirs.std(axis=0))
    assert (column(network, numbers, "label") == peer.predict(numbers)).all()
    probabilities = peer.predict_proba(numbers).max(axis=1)
    assert column(network, numbers, "probability") == pytest.approx(probabilities, abs=0.01)


def test_iris_gives_the_textbook_figures_however_few_scores_are_shown():
    network = fitted("lda", data := numeric_data(IRIS, SPECIES), shrinkage=0, components=1)
    assert network.evaluate(data)["accuracy"] == 0.98
    assert network.describe(range(1), 0)[0]["variance_explained"] == pytest.approx(0.991, abs=5e-4)
    table = network.weight_table()
    assert_same_axes(IRIS @ table.weights.T + table.bias, column(network, IRIS, "scores"))


def test_wide_rows_are_shrunk_as_in_the_full_space():
    labels = np.arange(30) % 3
    numbers = np.random.default_rng(0).normal(size=(30, 80)) + np.eye(80)[labels] * 4
    network = fitted("lda", numeric_data(numbers, labels), {"scale": "none"}, shrinkage=0.3)
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(numbers, labels)
    probes = np.random.default_rng(1).normal(size=(200, 80))
    assert (column(network, probes, "label") == peer.predict(probes)).all()


@pytest.mark.parametrize("labels", ["abb", "abc"])
def test_a_rank_that_runs_out_gives_a_model_and_a_warning(labels):
    network, warnings = warned("lda", numeric_data([[0], [1], [1]], list(labels)), components=2)
    assert network.unit_count == 1
    assert "1 of the 2" in warnings
    assert column(network, [[0], [1]], "label").tolist() == ["a", "b"]


def test_gaps_and_unlabelled_rows_are_borne_and_rows_can_be_held_out():
    data = numeric_data(with_gaps(IRIS), [None, *SPECIES[1:].tolist()])
    network, warnings = warned("lda", data, validation=0.3)
    assert "without a label were left out: 1" in warnings
    assert network.metrics["validation_error"] < 0.12
    assert network.evaluate(data)["accuracy"] > 0.92


def test_one_label_is_refused():
    with pytest.raises(Invalid, match="2 labels or more"):
        fitted("lda", numeric_data(IRIS, ["a"] * 150))


def test_a_stored_model_without_labels_is_refused():
    network = fitted("lda", numeric_data(IRIS, SPECIES))
    with pytest.raises(Invalid, match="2 labels or more"):
        replace(network, labels=[], centroids=network.centroids[:0], log_priors=np.empty(0))
