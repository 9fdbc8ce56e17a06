"""The network's matrices, its scores, and their gradient by backpropagation through time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Floats2D, Ints, Ints2D, Longs, require_shape
from weightd.core.kinds.rnn import kernels
from weightd.core.kinds.rnn.sequences import UNKNOWN, Sequences
from weightd.errors import Invalid

#: Each cell's blocks of columns (see `kernels`).
BLOCKS = {"gated": 3, "plain": 1}
#: The share of a target that is spread over all labels, so that rows are not learned by heart.
SMOOTHING = 0.2
_EMBEDDING_SPREAD = 0.1


class Trace(NamedTuple):
    """What `kernels.forward` leaves."""

    drive: Floats2D
    echo: Floats2D
    before: Floats2D
    peaks: Floats2D
    peak_rows: Ints2D


@dataclass(eq=False)
class Layers:
    """Each matrix is inputs × outputs, and each bias one row. An unknown word embeds as zeros."""

    embeddings: Floats2D
    entry: Floats2D
    entry_bias: Floats2D
    recurrent: Floats2D
    output: Floats2D
    output_bias: Floats2D

    @staticmethod
    def shapes(words: int, hidden: int, cell: str, labels: int) -> list[tuple[int, int]]:
        wide = BLOCKS[cell] * hidden
        inner = [(hidden, wide), (1, wide), (hidden, wide)]
        return [(words, hidden), *inner, (hidden, labels), (1, labels)]

    @classmethod
    def drawn(cls, words: int, hidden: int, cell: str, labels: int, seed: int) -> Layers:
        random, shapes = np.random.default_rng(seed), cls.shapes(words, hidden, cell, labels)
        layers = cls(*(2 * random.random(shape, np.float32) - 1 for shape in shapes))
        layers.embeddings *= _EMBEDDING_SPREAD
        for matrix in layers.matrices[1:]:
            matrix *= hidden**-0.5
        if cell == "gated":
            # Units start with memories of 1 to 30 tokens, so distant words count from the outset.
            layers.entry_bias[0, hidden : 2 * hidden] = np.linspace(0, np.log(30), hidden)
        return layers

    def require_shapes(self, words: int, labels: int) -> None:
        cell = "plain" if self.recurrent.shape[1] == self.hidden else "gated"
        shapes = self.shapes(words, self.hidden, cell, labels)
        for (name, matrix), shape in zip(vars(self).items(), shapes, strict=True):
            require_shape(name, matrix, *shape)
        if not self.hidden or labels < 2:
            raise Invalid("A recurrent network needs a hidden unit and two labels.")

    @property
    def hidden(self) -> int:
        return len(self.recurrent)

    @property
    def matrices(self) -> list[Floats2D]:
        return list(vars(self).values())

    def scores(self, texts: Sequences) -> Doubles2D:
        """Texts × labels. A text gets the same bits in any batch."""
        parts = []
        for block in texts.blocks():
            trace = self._read(block, kernels.product(self._embedded(block.words), self.entry))
            parts.append(kernels.product(trace.peaks, self.output) + self.output_bias)
        return np.concatenate(parts, dtype=np.float64)

    def gradient(
        self, texts: Sequences, classes: Ints, dropout: Array
    ) -> tuple[Layers, Longs, Floats2D]:
        """The gradient of the mean cross-entropy, the words of its embeddings, and the scores.

        `dropout` has a factor for each number of each token's embedding.
        """
        embedded = self._embedded(texts.words)
        embedded *= dropout
        drive, echo, before, peaks, peak_rows = self._read(texts, embedded @ self.entry)
        scores = peaks @ self.output + self.output_bias

        by_scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        by_scores /= by_scores.sum(axis=1, keepdims=True)
        by_scores[np.arange(len(classes)), classes] -= 1 - SMOOTHING
        by_scores -= SMOOTHING / scores.shape[1]
        by_scores /= len(classes)
        by_peaks = by_scores @ self.output.T
        transposed = np.ascontiguousarray(self.recurrent.T)
        kernels.backward(texts.starts, transposed, drive, echo, before, by_peaks, peak_rows)
        by_embedded = drive @ self.entry.T
        by_embedded *= dropout
        words, places = np.unique(texts.words, return_inverse=True)
        by_words = np.zeros((len(words), self.hidden), np.float32)
        kernels.add_rows(by_embedded, places, by_words)
        known = words != UNKNOWN
        # Each product sums over all the tokens at which its matrix was used.
        gradient = Layers(
            embeddings=by_words[known],
            entry=embedded.T @ drive,
            entry_bias=drive.sum(axis=0, keepdims=True),
            recurrent=before.T @ echo,
            output=peaks.T @ by_scores,
            output_bias=by_scores.sum(axis=0, keepdims=True),
        )
        return gradient, words[known].astype(np.int64), scores

    def _embedded(self, words: Ints) -> Floats2D:
        embedded = self.embeddings[words]
        embedded[words == UNKNOWN] = 0
        return embedded

    def _read(self, texts: Sequences, drive: Floats2D) -> Trace:
        drive += self.entry_bias
        before = np.zeros((len(drive), self.hidden), np.float32)
        peaks = np.zeros((len(texts), self.hidden), np.float32)
        trace = Trace(drive, np.zeros_like(drive), before, peaks, np.zeros(peaks.shape, np.int32))
        kernels.forward(texts.starts, self.recurrent, *trace)
        return trace
