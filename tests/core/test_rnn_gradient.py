"""The recurrent network's arithmetic against a plain reference, finite differences and PyTorch."""

import copy

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from benchmarks.recurrent import TorchTwin
from weightd.core.kinds.rnn import KIND
from weightd.core.kinds.rnn.layers import BLOCKS, SMOOTHING, Layers
from weightd.core.kinds.rnn.sequences import UNKNOWN, Sequences
from weightd.core.kinds.rnn.training import Learner

WORDS, LABELS = 6, 3
ROWS = [[0, 1, 2, 1, 1, 4, 0], [3], [], [2, UNKNOWN, 4, 0]]
CLASSES = np.array([0, 2, 1, 1], np.int32)

pytestmark = pytest.mark.parametrize("cell", BLOCKS)


def sequences(rows):
    words = np.array([word for row in rows for word in row], np.int32)
    return Sequences(words, np.cumsum([0, *map(len, rows)]))


def drawn(cell, hidden=9, spread=15):
    layers = Layers.drawn(WORDS, hidden, cell, LABELS, seed=0)
    layers.embeddings *= spread
    return layers


def reference_scores(matrices, dropout):
    embeddings, entry, entry_bias, recurrent, output, output_bias = matrices
    hidden, words = len(recurrent), sequences(ROWS).words
    embedded = iter(embeddings[words] * (words != UNKNOWN)[:, None] * dropout)
    peaks = []
    for row in ROWS:
        states = [np.zeros(hidden)]
        for _ in row:
            drive, echo = next(embedded) @ entry + entry_bias[0], states[-1] @ recurrent
            if len(drive) == hidden:
                states.append(np.tanh(drive + echo))
            else:
                reset, keep, _ = np.split(expit(drive + echo), 3)
                candidate = np.tanh(drive[-hidden:] + reset * echo[-hidden:])
                states.append(keep * states[-1] + (1 - keep) * candidate)
        peaks.append(np.max(states[1:] or states, axis=0))
    return np.array(peaks) @ output + output_bias


@pytest.mark.parametrize("spread", [1, 15, 1000])
@pytest.mark.parametrize("hidden", [1, 9, 64])
def test_scores_match_the_reference(cell, hidden, spread):
    layers = drawn(cell, hidden, spread)
    expected = reference_scores(layers.matrices, dropout=1)
    np.testing.assert_allclose(layers.scores(sequences(ROWS)), expected, atol=1e-4)


@pytest.mark.parametrize("dropped", [0, 0.3])
def test_every_gradient_matches_finite_differences(cell, dropped):
    layers, texts, random = drawn(cell), sequences(ROWS), np.random.default_rng(0)
    dropout = (random.random((len(texts.words), 9)) >= dropped) / (1 - dropped)
    gradient, words, _ = layers.gradient(texts, CLASSES, dropout)
    by_word, gradient.embeddings = gradient.embeddings, np.zeros_like(layers.embeddings)
    gradient.embeddings[words] = by_word
    matrices = [matrix.astype(np.float64) for matrix in layers.matrices]

    def loss_with(matrix, place, value):
        matrix[place], kept = value, matrix[place]
        probabilities = log_softmax(reference_scores(matrices, dropout), axis=1)
        matrix[place] = kept
        right = probabilities[np.arange(len(ROWS)), CLASSES].mean()
        return -(1 - SMOOTHING) * right - SMOOTHING * probabilities.mean()

    for matrix, found in zip(matrices, gradient.matrices, strict=True):
        slopes = [
            (loss_with(matrix, place, value + 1e-6) - loss_with(matrix, place, value - 1e-6)) / 2e-6
            for place, value in np.ndenumerate(matrix)
        ]
        assert np.abs(slopes).max() > 1e-3
        np.testing.assert_allclose(found.ravel(), slopes, atol=1e-6)


def test_an_exploding_gradient_leaves_finite_weights(cell):
    layers = drawn(cell, 64)
    layers.recurrent *= 30
    texts = sequences(np.random.default_rng(0).integers(WORDS, size=(4, 2000)).tolist())
    Learner(layers, texts, CLASSES, np.arange(4), KIND.Params.load({"epochs": 1})).epoch()
    assert all(np.isfinite(matrix).all() for matrix in layers.matrices)


def test_training_follows_the_benchmarks_network_in_pytorch(cell):
    pytest.importorskip("torch")
    settings = {"epochs": 5, "batch_size": 2, "dropout": 0, "word_dropout": 0, "shuffle": False}
    params = KIND.Params.load(settings | {"cell": cell, "clip": 0.5})
    layers, texts = drawn(cell), sequences([row or [5, 1] for row in ROWS])
    twin = TorchTwin(copy.deepcopy(layers), params).fit(texts, CLASSES)
    learner = Learner(layers, texts, CLASSES, np.arange(len(texts)), params)
    for _ in range(params.epochs):
        learner.epoch()
    np.testing.assert_allclose(layers.scores(texts), twin.scores(texts, False).detach(), atol=1e-4)
