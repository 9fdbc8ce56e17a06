"""Perceptrons with so many labels that each term is connected to only some of them."""

from dataclasses import replace

import numpy as np
import pytest

from tests.datasets import text_data
from tests.networks import buffer_of, fitted
from tests.samples import many_labels
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.state import cloned, pack
from weightd.core.training import teach
from weightd.errors import Invalid

TRAIN, TEST = text_data(**many_labels()), text_data(**many_labels(rows_each=1, seed=1))


@pytest.fixture(scope="module")
def trained():
    return fitted("perceptron", TRAIN)


def dense_copy(network):
    copy = cloned(network)
    copy.keep_layer(Layer(network.layer.by_unit().T.toarray("C"), copy.bias))
    return copy


def test_few_weights_are_as_accurate_as_all_and_are_measured_honestly(trained):
    dense = fitted("perceptron", TRAIN, {"max_features": 100_000})
    assert trained.weights.size < dense.weights.size / 20
    accuracy = trained.evaluate(TEST)["accuracy"]
    assert accuracy > dense.evaluate(TEST)["accuracy"] - 0.02 > 0.7
    assert accuracy - 0.15 < trained.metrics["accuracy"] < accuracy + 0.04


def test_answers_and_weights_are_those_of_the_same_dense_matrix(trained):
    dense, options = dense_copy(trained), trained.Options.load({"explain": True})
    rows, window = TEST.take(slice(40)), (slice(3, 9), slice(100, 900))
    assert trained.predict(rows, options) == dense.predict(rows, options)
    assert trained.describe(range(3), 5) == dense.describe(range(3), 5)
    block = trained.weight_table().block(*window)
    assert block.any()
    np.testing.assert_array_equal(block, dense.weight_table().block(*window))


def test_edited_weights_apply(trained):
    table = trained.weight_table()
    weights = table.block(slice(None), slice(None))
    weights[7] = 9
    edited = trained.with_weights(replace(table, weights=weights))
    assert {result["label"] for result in edited.results(TEST)} == {trained.labels[7]}


@pytest.mark.parametrize("stored", [True, False])
def test_lessons_add_labels_and_words_and_replay_to_the_same_bits(trained, stored):
    network, replayed = cloned(trained), cloned(trained)
    buffer = buffer_of(TRAIN if stored else TRAIN.take(slice(5)))
    known = TRAIN.texts[0][0].split()[0]
    lessons = [
        text_data(["zebra stripes", "zebra foal"], ["zebras"] * 2),
        text_data([f"quokka {known}"], [TRAIN.labels[-1]]),
    ]
    for lesson in lessons:
        replayed.apply(teach(network, buffer, lesson).effects)
    labels = [result["label"] for result in network.results(text_data(["a zebra", "quokka"]))]
    assert labels == ["zebras", TRAIN.labels[-1]]
    assert network.evaluate(TEST)["accuracy"] > trained.evaluate(TEST)["accuracy"] - 0.01
    for name, array in pack(cloned(network)).arrays.items():
        np.testing.assert_array_equal(array, pack(replayed).arrays[name])


def test_half_taught_is_near_a_run(trained):
    first, second = (TRAIN.take(np.arange(start, len(TRAIN), 2)) for start in (0, 1))
    network = fitted("perceptron", first)
    before = network.evaluate(TEST)["accuracy"]
    teach(network, buffer_of(first), second)
    assert network.evaluate(TEST)["accuracy"] > trained.evaluate(TEST)["accuracy"] - 0.03 > before


def test_lists_of_labels():
    def paired(data):
        texts, labels = data.texts[0], data.labels
        others = np.random.default_rng(0).permutation(len(texts))
        both = [[labels[row], labels[other]] for row, other in enumerate(others)]
        return text_data([f"{a} {texts[b]}" for a, b in zip(texts, others, strict=True)], both)

    network = fitted("perceptron", paired(TRAIN))
    assert network.layer.is_sparse
    assert network.evaluate(paired(TEST))["micro_f1"] > 0.5


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("sparse_starts", 0, -1), ("sparse_starts", 5, 10**9), ("sparse_units", 3, 10**6)],
)
def test_connections_outside_the_arrays_are_refused(trained, name, place, value):
    array = getattr(trained, name).copy()
    array[place] = value
    with pytest.raises(Invalid):
        replace(trained, **{name: array})
