"""One copy of the network as it learns: dropout, clipping, and Adam at a falling rate."""

import math

import numpy as np

from weightd.core.arrays import Array, Floats2D, Ints, Longs
from weightd.core.kinds.rnn import kernels
from weightd.core.kinds.rnn.layers import Layers
from weightd.core.kinds.rnn.sequences import Sequences
from weightd.core.kinds.rnn.settings import ResolvedParams
from weightd.schema import Json


class Learner:
    """Learns from the texts at `rows`."""

    def __init__(
        self, layers: Layers, texts: Sequences, classes: Ints, rows: Longs, params: ResolvedParams
    ) -> None:
        self.layers, self.texts, self.classes, self.params = layers, texts, classes, params
        self._order, self._random = rows.copy(), np.random.default_rng([params.seed, 1])
        self._moments = [(np.zeros_like(m), np.zeros_like(m)) for m in layers.matrices]
        self._steps = 0
        self._last_step = params.epochs * math.ceil(len(rows) / params.batch_size)

    def epoch(self) -> Json:
        """Gives the error and loss, each row's taken just before it was learned."""
        if self.params.shuffle:
            self._random.shuffle(self._order)
        size, totals = self.params.batch_size, np.zeros(2)
        for start in range(0, len(self._order), size):
            rows = self._order[start : start + size]
            totals += error_and_loss(self._learn(rows), self.classes[rows])
        return dict(zip(("error", "loss"), (totals / len(self._order)).tolist(), strict=True))

    def _learn(self, rows: Longs) -> Floats2D:
        texts = self.texts.take(rows)
        texts = texts.without(self._random.random(len(texts.words)) < self.params.word_dropout)
        dropout = self._mask(len(texts.words))
        gradient, words, scores = self.layers.gradient(texts, self.classes[rows], dropout)
        self._descend(gradient, words)
        return scores

    def _mask(self, rows: int) -> Array:
        """Drawn as bytes, which is several times faster than as floats."""
        cells, dropped = rows * self.layers.hidden, int(256 * self.params.dropout)
        draws = self._random.bit_generator.random_raw(cells // 8 + 1).view(np.uint8)[:cells]
        mask: Array = (draws >= dropped) * np.float32(256 / (256 - dropped))
        return mask.reshape(rows, self.layers.hidden)

    def _descend(self, gradient: Layers, words: Longs) -> None:
        length = math.sqrt(sum(float(np.vdot(part, part)) for part in gradient.matrices))
        shrink = self.params.clip / max(length, self.params.clip)
        rate = self.params.learning_rate * (1 - self._steps / self._last_step)
        self._steps += 1
        mean_share, square_share = (1 - decay**self._steps for decay in kernels.DECAYS)
        rate *= math.sqrt(square_share) / mean_share
        parts = zip(self.layers.matrices, self._moments, gradient.matrices, strict=True)
        for matrix, moments, part in parts:
            # Only the batch's words move, so a step's cost does not grow with the vocabulary.
            places = words if part is gradient.embeddings else np.arange(len(part))
            kernels.adam(matrix, *moments, places, part, shrink, rate)


def error_and_loss(scores: Array, classes: Ints) -> Array:
    """The number of wrong rows, and the sum of their cross-entropies."""
    behind = scores - scores.max(axis=1, keepdims=True)
    losses = np.log(np.exp(behind).sum(axis=1)) - behind[np.arange(len(classes)), classes]
    return np.array([np.count_nonzero(scores.argmax(axis=1) != classes), losses.sum()])
