"""What a run trains on, and its loop over epochs.

As for the perceptron, the final network learns from every row while a probe, on another core,
learns from all but the held-out ones.
"""

import copy
import math
from collections.abc import Generator

import numpy as np

from weightd.core.arrays import Flags, Ints
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.settings import InputSettings
from weightd.core.kinds.rnn.layers import BLOCKS, Layers
from weightd.core.kinds.rnn.learner import Learner, error_and_loss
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
