from dataclasses import replace

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.projections import fat_error, read_tecator
from tests.core.projecting import assert_same_axes, column, mixtures, warned, with_gaps
from tests.datasets import numeric_data, with_targets
from tests.networks import fitted
from weightd.core.holdout import folds_of
from weightd.errors import Invalid

NUMBERS, AMOUNTS = mixtures()


def regression(numbers, targets):
    return with_targets(numeric_data(numbers), targets)


@pytest.mark.parametrize("shape", [(120, 12), (25, 60)])
@pytest.mark.parametrize("count", [1, 3])
def test_it_agrees_with_scikit_learn(shape, count):
    numbers, amounts = mixtures(*shape)
    network = fitted("pls", regression(numbers, amounts[:, :count]), components=4)
    peer = PLSRegression(4, tol=1e-22, max_iter=10_000).fit(numbers, amounts[:, :count])
    assert_same_axes(network.weights.T, peer.x_weights_)
    assert_same_axes(network.loadings.T, peer.x_loadings_)
    (last,) = network.describe(range(3, 4), 0)
    slopes = np.array([list(row.values()) for row in last["coefficients"].values()])
    assert slopes == pytest.approx(peer.coef_, abs=1e-6)
    rebuilt = numbers @ slopes.T + list(last["intercepts"].values())
    assert rebuilt == pytest.approx(peer.predict(numbers), abs=1e-5)
    shares = (peer.x_scores_**2).sum(axis=0) * (peer.y_loadings_**2).sum(axis=0)
    vip = np.sqrt(shape[1] * peer.x_weights_**2 @ shares / shares.sum())
    assert list(last["vip"].values()) == pytest.approx(vip, abs=1e-5)


@pytest.mark.parametrize("shape", [(120, 12), (25, 60)])
def test_cross_validation_equals_refitting_each_fold(shape):
    numbers, amounts = mixtures(*shape)
    data = regression(numbers, target := amounts.sum(axis=1))
    network = fitted("pls", data, {"scale": "center"}, max_components=5, folds=4)
    split, errors = PredefinedSplit(folds_of(data, 4, 0)), []
    for count in range(1, 6):
        answers = cross_val_predict(PLSRegression(count, scale=False), numbers, target, cv=split)
        errors.append(np.sqrt(np.mean((answers - target) ** 2)))
    assert network.unit_count == np.argmin(errors) + 1
    assert network.metrics["validation_error"] == pytest.approx(min(errors))


def test_groups_keep_replicates_from_flattering_the_error():
    rng, samples = np.random.default_rng(0), np.arange(90) // 3
    numbers = rng.normal(size=(30, 50))[samples] + rng.normal(0, 0.01, (90, 50))
    data = regression(numbers, rng.normal(size=30)[samples])
    assert fitted("pls", data).metrics["rmse"] < 0.4
    assert fitted("pls", replace(data, groups=list(map(str, samples)))).metrics["rmse"] > 0.7


def test_missing_cells_and_targets_cost_little():
    network = fitted("pls", regression(with_gaps(NUMBERS), with_gaps(AMOUNTS, 0.3)), folds=3)
    assert network.metrics["validation_error"] < 0.1
    assert network.evaluate(regression(*mixtures(seed=1)))["rmse"] < 0.1


def test_labels_are_told_apart():
    labels = AMOUNTS[:, 1] > 0
    network = fitted("pls", numeric_data(NUMBERS, labels))
    assert network.metrics["accuracy"] > 0.9
    assert (column(network, NUMBERS, "label") == labels).mean() > 0.9


def test_a_constant_column_leaves_fewer_components_and_a_warning():
    numbers = np.c_[AMOUNTS[:, :2], np.ones(120)]
    target = numbers @ [1, 2, 3]
    network, warnings = warned("pls", regression(numbers, target), components=3, folds=5)
    assert "2 of the 3" in warnings
    assert column(network, numbers, "value") == pytest.approx(target, abs=1e-5)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (numeric_data(NUMBERS), "needs targets or labels"),
        (regression(NUMBERS, np.ones(120)), "same in every row"),
        (regression(NUMBERS, np.full(120, np.nan)), "No row has a value"),
    ],
)
def test_nothing_to_predict_is_refused(data, cause):
    with pytest.raises(Invalid, match=cause):
        fitted("pls", data)


@pytest.mark.parametrize(("input", "most"), [({}, 2.5), ({"snv": True}, 2.2)])
def test_tecator_fat(data_folder, input, most):
    spectra, contents = read_tecator(data_folder)
    assert fat_error(spectra, contents[:, 1], input)[0] <= most
