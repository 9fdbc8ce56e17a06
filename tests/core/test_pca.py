from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import savgol_filter
from sklearn.decomposition import PCA

from tests.core.projecting import assert_same_axes, column, mixtures, warned, with_gaps
from tests.datasets import numeric_data
from tests.networks import fitted
from weightd.core.common.projections.principal import nipals
from weightd.core.features.settings import InputSettings
from weightd.core.features.spectra import filtered
from weightd.errors import Invalid

NUMBERS, AMOUNTS = mixtures()


@pytest.mark.parametrize("shape", [(120, 12), (15, 60)])
def test_it_agrees_with_scikit_learn_and_with_nipals(shape):
    numbers, _ = mixtures(*shape)
    network = fitted("pca", numeric_data(numbers), {"scale": "none"}, components=3)
    peer = PCA(3).fit(numbers)
    scores = peer.transform(numbers)
    assert_same_axes(column(network, numbers, "scores"), scores)
    assert_same_axes(nipals(numbers - peer.mean_, 3, 1e-12, 500)[1].T, network.axes.T)
    assert network.explained == pytest.approx(peer.explained_variance_ratio_)
    t2 = (scores**2 / peer.explained_variance_).sum(axis=1)
    q = ((numbers - peer.inverse_transform(scores)) ** 2).sum(axis=1)
    assert column(network, numbers, "t2") == pytest.approx(t2)
    assert column(network, numbers, "q") == pytest.approx(q)


@pytest.mark.parametrize("shape", [(300, 12), (40, 400)])
def test_ordinary_rows_are_rarely_novel_and_either_limit_catches_odd_ones(shape):
    # The rate holds on average over training sets; one small set can be off by itself.
    fresh, shares = mixtures(500, shape[1], seed=100)[0], []
    for seed in range(12):
        data = numeric_data(mixtures(*shape, seed)[0])
        network = fitted("pca", data, {"scale": "center"}, components=3)
        shares.append(column(network, fresh, "novel").mean())
    assert np.mean(shares) < 0.02
    far = network.centre + 5 + 6 * np.sqrt(network.variances[0]) * network.axes[0]
    assert column(network, [far, fresh[0] + 5 * np.eye(shape[1])[0]], "novel").all()


def test_missing_cells_barely_move_the_axes_and_scores():
    whole, gappy = (
        fitted("pca", numeric_data(numbers), {"scale": "center"}, components=3)
        for numbers in (NUMBERS, with_gaps(NUMBERS))
    )
    assert_same_axes(gappy.axes.T, whole.axes.T, 0.01)
    for network in (whole, gappy):
        scores = column(network, with_gaps(NUMBERS), "scores")
        assert_same_axes(scores, column(whole, NUMBERS, "scores"), 0.4)


@pytest.mark.parametrize("kind", ["lda", "pca", "pls"])
def test_categories_gaps_and_empty_or_constant_columns_go_together(kind):
    numbers = np.c_[with_gaps(NUMBERS), np.full((120, 2), [0.1, np.nan])]
    data = numeric_data(numbers, AMOUNTS[:, 0] > 0)
    columns = replace(data.columns, categories=["site"])
    data = replace(data, columns=columns, categories=[["north", "south", None] * 40])
    network = fitted(kind, data)
    loadings = network.describe(range(1), 3)[0]["loadings"]
    assert "site=north" in loadings
    assert [loadings["x12"], loadings["x13"]] == pytest.approx([0, 0], abs=1e-9)
    assert network.evaluate(data).get("accuracy", 1) > 0.9


def test_a_rank_that_runs_out_gives_fewer_components_and_no_false_alarm():
    numbers = AMOUNTS[:, [0, 1, 0, 1]]
    network, warnings = warned("pca", numeric_data(numbers), components=4)
    assert "2 of the 4" in warnings
    assert (column(network, numbers, "q") < network.q_limit).all()
    with pytest.raises(Invalid, match="All rows are alike"):
        fitted("pca", numeric_data([[0.1, 2]] * 3))


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_filters_agree_with_scipy(derivative):
    settings = InputSettings(
        snv=True, savgol_window=7, savgol_order=3, savgol_derivative=derivative
    )
    scaled = (NUMBERS.T - NUMBERS.mean(axis=1)) / NUMBERS.std(axis=1, ddof=1)
    expected = savgol_filter(scaled.T, 7, 3, derivative)
    assert filtered(numeric_data(NUMBERS), settings).numbers == pytest.approx(expected, abs=1e-9)
    gappy = numeric_data(with_gaps(NUMBERS))
    assert (np.isnan(filtered(gappy, settings).numbers) == np.isnan(gappy.numbers)).all()


@pytest.mark.parametrize(
    "input",
    [
        {"savgol_window": 4},
        {"savgol_window": 13},
        {"savgol_derivative": 1},
        {"savgol_window": 5, "savgol_derivative": 3},
    ],
)
def test_filters_that_cannot_work_are_refused(input):
    with pytest.raises(Invalid, match="savgol_"):
        fitted("pca", numeric_data(NUMBERS), input)
