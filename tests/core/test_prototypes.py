from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.networks import fitted
from weightd.core.common.classes import coded_labels
from weightd.core.common.classification.evaluation import outcomes
from weightd.core.common.prototypes.explanation import explanations
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.dataset import Columns, Dataset
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.features.numeric import Scaling
from weightd.core.network import results_of
from weightd.core.novelty_scale import novelty_threshold
from weightd.core.totals import Totals
from weightd.errors import Invalid

LABELS = ["a", "b"]
DATA = Dataset(
    Columns(numbers=["x"], label="label", targets=["y"]),
    np.zeros((6, 1)),
    labels=["a", "a", "b", None, None, "b"],
    targets=np.array([[1.0], [3.0], [np.nan], [5.0], [7.0], [9.0]]),
)
STATS = UnitStats.of(np.array([0, 0, 0, 0, 1, -1]), 3, DATA, coded_labels(DATA)[1], len(LABELS))


def test_units_answer_with_their_rows_labels_and_means():
    assert STATS.hits.tolist() == [4, 1, 0]
    assert STATS.answers(np.array([0, 1, 2, -1]), LABELS, ["y"]) == {
        "label": ["a", None, None, None],
        "share": [0.6666667, None, None, None],
        "value": [3.0, 7.0, None, None],
    }


def test_description_lists_label_shares():
    shares = STATS.describe(range(2), LABELS, ["y"])["labels"]
    assert shares == [[{"label": "a", "share": 0.6666667}, {"label": "b", "share": 0.3333333}], []]


def test_wrong_shapes_are_refused():
    with pytest.raises(Invalid, match="votes"):
        STATS.require_shapes(3, ["a"], ["y"])


def test_metrics_leave_out_unlabelled_rows():
    answers = STATS.answers(np.zeros(6, int), LABELS, ["y"])
    metrics = outcomes(Totals(), DATA, results_of(**answers)).metrics()
    assert (metrics["accuracy"], metrics["mae"]) == (0.5, 2.8)


def test_threshold_passes_the_wanted_share_of_new_rows():
    held_out, new = np.random.default_rng(0).exponential(size=(2, 5000))
    assert np.mean(new > novelty_threshold(held_out, 0.05)) == pytest.approx(0.05, 0.2)
    assert novelty_threshold(np.array([1.0, np.nan, 2.0]), 0.01) == 2
    assert novelty_threshold(np.array([]), 0.01) is None


def test_explanations_rank_columns_and_terms_together():
    scaling = Scaling([], np.array([10.0, 0.0]), np.array([2.0, 1.0]), np.zeros(2))
    features = SimpleNamespace(
        scaling=scaling, dense_width=2, column_width=2, latent=None, names=["x", "y", "egg", "ham"]
    )
    rows = Matrix(np.array([[1.0, np.nan], [0.0, 0.0]]), Sparse.of(np.array([[3.0, 1.0], [0, 0]])))
    found = explanations(features, None, rows, np.zeros((2, 2)), np.array([0.0, 2.0]), 3)
    assert found == [
        [
            {"feature": "egg", "share": 0.9},
            {"feature": "x", "share": 0.1, "value": 12.0, "expected": 10.0},
        ],
        [],
    ]


def test_labels_are_coded_by_their_spelling():
    labels, codes = coded_labels(replace(DATA, labels=[1, True, "1", None, "01", 1.0]))
    assert list(map(repr, labels)) == ["1", "'01'", "True"]
    assert codes.tolist() == [0, 2, 0, -1, 1, 0]


@pytest.mark.parametrize("kind", ["som", "art"])
def test_true_and_1_are_two_labels(kind):
    data = Dataset(
        Columns(numbers=["x"], label="label"), np.array([[0.0], [9.0]]), labels=[1, True]
    )
    assert fitted(kind, data).evaluate(data)["accuracy"] == 1


@pytest.mark.parametrize("kind", ["som", "art"])
def test_a_large_offset_changes_no_digit_in_the_users_units(kind):
    def reported(offset):
        rows = np.random.default_rng(0).integers(64, size=(64, 2)) / 64 + offset
        data = Dataset(Columns(numbers=["a", "b"], targets=["y"]), rows, targets=rows[:, :1])
        network = fitted(kind, data)
        far = replace(data.take(slice(1)), numbers=np.array([[1.75, 0.5]]) + offset)
        (result,) = network.predict(far, network.Options.load({"explain": True}))
        cause, unit = result["explanation"][0], network.describe(range(1), 0)[0]
        points = [unit["prototype"], *unit.get("box", {}).values()]
        cells = [result["value"], cause["value"], cause["expected"], *(p["a"] for p in points)]
        return np.array(cells) - offset

    np.testing.assert_allclose(reported(1e7), reported(0), atol=1e-5)
