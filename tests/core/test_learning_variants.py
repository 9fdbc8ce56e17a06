"""Learning under each rule, task and variant, and from weights that were set."""

from dataclasses import replace

import numpy as np
import pytest

from tests import samples
from tests.core.test_learning import MAKE, STRANGE, answers, one_by_one, reloaded
from tests.datasets import numeric_data, text_data
from tests.networks import buffer_of, fitted
from weightd.core.features.settings import InputSettings
from weightd.core.kinds import KINDS
from weightd.core.network import Job, WeightTable
from weightd.core.training import teach


@pytest.mark.parametrize("class_weight", [None, "balanced", {"food": 3}])
@pytest.mark.parametrize("rule", ["margin", "rosenblatt", "averaged", "gradient"])
def test_the_single_unit_of_two_labels_splits_for_a_third(rule, class_weight):
    data = text_data(*samples.texts(60, topics=("food", "sport")).values())
    network = fitted("perceptron", data, rule=rule, class_weight=class_weight)
    buffer = buffer_of(data)
    for row in one_by_one(text_data(*samples.texts(15, topics=("travel",)).values())):
        teach(network, buffer, row)
        assert answers(network, row) == ["travel"]
    assert reloaded(network).evaluate(MAKE["texts"](90, 1))["accuracy"] >= 0.9


@pytest.mark.parametrize("stored", [True, False])
def test_a_list_of_labels_may_bring_a_new_one_or_be_empty(stored):
    texts, labels = samples.texts().values()
    data = text_data(texts, [[label] for label in labels])
    network, buffer = fitted("perceptron", data), buffer_of(data, stored)
    lesson = text_data(["violin soup", "opus goal"], [["food", "music"], []])
    teach(network, buffer, lesson)
    assert list(map(sorted, answers(reloaded(network), lesson, "labels"))) == lesson.labels
    assert network.evaluate(data)["micro_f1"] > 0.9


@pytest.mark.parametrize("rule", ["margin", "gradient"])
def test_a_regression_learns_a_column_that_did_not_vary_in_training(rule):
    numbers = np.random.default_rng(0).normal(size=(300, 3))
    numbers[:60, 2] = 0
    data = numeric_data(numbers)
    columns = replace(data.columns, targets=["y"])
    data = replace(data, columns=columns, targets=numbers @ [[1], [2], [3]])
    first = data.take(slice(60))
    network, buffer = fitted("perceptron", first, rule=rule), buffer_of(first)
    errors = [teach(network, buffer, row).metrics["error"] for row in one_by_one(data)[60:]]
    assert np.mean(errors[-20:]) < 0.1 < errors[0]


@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
def test_weights_that_were_set_go_on_learning(kind):
    labels = None if kind == "som" else ["food", "sport"]
    params = KINDS[kind].Params.load({"rows": 1} if kind == "som" else {})
    table = WeightTable(["soup", "goal"], np.eye(2), labels)
    network = KINDS[kind].from_weights(table, params, "text")
    known = text_data(["soup", "goal"], ["food", "sport"])
    buffer = buffer_of(known.take(slice(0)))
    for lesson in (known, STRANGE["texts"]):
        teach(network, buffer, lesson)
    assert answers(reloaded(network), known) == known.labels
    assert answers(network, STRANGE["texts"]) == STRANGE["texts"].labels


def test_art_opens_units_as_in_the_textbook_and_counts_rows_that_find_no_room():
    data = numeric_data([[0], [1], [0.5]])
    params = KINDS["art"].Params.load({"vigilance": 0.5, "max_units": 2})
    network = KINDS["art"].blank(Job(data.take(slice(1)), params, InputSettings(scale="none")))
    buffer = buffer_of(data.take(slice(0)))
    assert answers(network, data, "unit") == [None] * 3
    assert [teach(network, buffer, row).metrics["units"] for row in one_by_one(data)] == [1, 2, 2]
    assert network.stats.hits.tolist() == [2, 1]
    network = fitted("art", data, vigilance=0.5, max_units=2)
    assert teach(network, buffer_of(data), numeric_data([[9]])).metrics["unplaced"] == 1


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("som", {"distance": "cosine"}),
        ("som", {"distance": "manhattan", "lattice": "hexagonal"}),
        ("art", {"variant": "fuzzy"}),
        ("art", {"variant": "art1"}),
    ],
)
def test_unlabelled_texts_leave_nothing_stale_in_what_is_derived(kind, params):
    data = replace(MAKE["texts"](), labels=None)
    network, buffer = fitted(kind, data, **params), buffer_of(data)
    for lesson in (STRANGE["texts"], *one_by_one(MAKE["texts"](5, 1))):
        teach(network, buffer, replace(lesson, labels=None))
    options = network.Options.defaults()
    assert network.predict(data, options) == reloaded(network).predict(data, options)
    assert network.stats.hits.sum() == len(buffer)
    assert None not in answers(network, STRANGE["texts"], "unit")
