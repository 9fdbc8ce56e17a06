"""What a run trains on, and its loop over epochs.

As for the perceptron, the final network learns from every row while a probe, on another core,
learns from all but the held-out ones.
"""

import copy
import math
from collections.abc import Generator

import numpy as np

from weightd.core.arrays import Array, Flags, Floats2D, Ints, Longs
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.settings import InputSettings
from weightd.core.kinds.rnn import kernels
from weightd.core.kinds.rnn.layers import BLOCKS, Layers
from weightd.core.kinds.rnn.sequences import SINGLE_WORDS, Sequences, as_read
from weightd.core.kinds.rnn.settings import Params, ResolvedParams
from weightd.core.labels import Label, distinct_labels
from weightd.core.network import Epoch, Job
from weightd.core.threads import in_parallel, one_blas_thread
from weightd.errors import Invalid, quoted
from weightd.schema import Json

_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 2000, 5, 60
_INPUT_SETTINGS = ("type", "max_features")


def checked_labels(data: Dataset) -> list[Label]:
    """The labels of rows that an rnn can train on."""
    if data.columns.input_type != "text":
        others = data.columns.numbers + data.columns.categories
        raise Invalid(
            f"An rnn reads texts only, and the column {quoted(others[0])} holds numbers or "
            "categories. Name the texts in `text_column`, or use a perceptron."
        )
    if data.targets is not None or data.columns.multi_label:
        raise Invalid("An rnn gives a row one label. For targets or lists use a perceptron.")
    if data.labels is None:
        raise Invalid("An rnn needs a label for each row: send `labels` or name a `label_column`.")
    if None in data.labels:
        raise Invalid(f"Row {data.labels.index(None) + 1} has no label.")
    if len(labels := distinct_labels(data.labels)) < 2:
        raise Invalid(f"An rnn needs at least two labels; these rows have only {quoted(labels)}.")
    return labels


def check(job: Job[Params]) -> None:
    params, limits, labels = job.params, job.limits, len(checked_labels(job.data))
    limits.require("max_labels", labels, "The number of labels")
    if not any(text.strip() for column in job.data.texts for text in column):
        raise Invalid("Every text is empty.")
    # A text has about as many tokens as characters at most.
    sizes = sum(np.fromiter(map(len, column), np.int64) for column in job.data.texts)
    tokens = np.sort(np.minimum(sizes, params.max_tokens))
    words = min(job.input.max_features or 1, int(tokens.sum()))
    shapes = Layers.shapes(words, params.hidden, params.cell, labels)
    limits.require("max_weights", sum(map(math.prod, shapes)), "The number of weights")
    batch = tokens[-params.batch_size :]
    per_token = (2 * BLOCKS[params.cell] + 4) * params.hidden
    limits.require(
        "max_weights",
        int(batch.sum()) * per_token + len(batch) * labels,
        "What a step must remember, which grows with `batch_size`, `max_tokens` and `hidden`,",
    )


def read_texts(job: Job[Params]) -> tuple[Features, Sequences]:
    """The vocabulary of what is read of the texts, and the texts in its words."""
    most = job.params.max_tokens
    data, cut = as_read(job.data, most)
    if cut:
        job.warnings.append(
            f"{len(cut):,} of {len(data):,} rows, first row {cut[0] + 1}, are longer than "
            f"`max_tokens`: only their first {most:,} words and signs were read."
        )
    for name, value in job.input.to_json().items():
        if value is not None and name not in _INPUT_SETTINGS:
            job.warnings.append(f"An rnn reads single words, and does not use `input.{name}`.")
    settings = InputSettings(max_features=job.input.max_features).with_terms(SINGLE_WORDS)
    features, _ = Features.fit(data, settings, job.limits.affordable_features(job.params.hidden))
    assert features.vocabulary is not None
    return features, Sequences.of(data.texts[0], features.vocabulary)


def epochs_for(job: Job[Params]) -> int:
    enough = math.ceil(_STEPS / math.ceil(len(job.data) / job.params.batch_size))
    chosen = min(max(enough, _FEWEST_EPOCHS), _MOST_EPOCHS, job.limits.max_epochs)
    return job.params.epochs or chosen


def as_if_new(texts: Sequences, held: Flags) -> Sequences:
    """The held-out texts, without the words that only they have."""
    rows, learned = texts.take(np.flatnonzero(held)), texts.take(np.flatnonzero(~held))
    return rows.without(~np.isin(rows.words, learned.words))


def run_epochs(
    layers: Layers, texts: Sequences, classes: Ints, held: Flags, params: ResolvedParams
) -> Generator[Epoch, None, tuple[Layers, Json]]:
    """Train `layers` in place. Returns the probe's layers, and the last history point."""
    learners = [Learner(layers, texts, classes, np.arange(len(texts)), params)]
    if held.any():
        rest = np.flatnonzero(~held)
        learners.append(Learner(copy.deepcopy(layers), texts, classes, rest, params))
    unseen = as_if_new(texts, held)

    def advance(learner: Learner) -> Json:
        point = learner.epoch()
        if learner.layers is layers:
            return point | {"validation_error": None}
        error, loss = error_and_loss(learner.layers.scores(unseen), classes[held]) / len(unseen)
        return {"validation_error": float(error), "validation_loss": float(loss)}

    for epoch in range(1, params.epochs + 1):
        # A step's products are too small to repay BLAS's threads, which would also fight ours.
        with one_blas_thread():
            points = in_parallel(advance, learners)
        point = points[0] | points[-1]
        yield Epoch(epoch / params.epochs, point)
    return learners[-1].layers, point


class Learner:
    """One copy of the network as it learns from `rows`: dropout, clipping, and Adam."""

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
