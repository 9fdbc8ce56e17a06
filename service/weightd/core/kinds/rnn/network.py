"""The trained recurrent network."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Flags, Ints, Longs, require_shape, tidy
from weightd.core.common.classification import answers, evaluation
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.schemas import LabelOptions
from weightd.core.common.classification.validation import sample_rows, split_rows
from weightd.core.common.novelty import add_columns, familiarity_threshold, unfamiliarity
from weightd.core.dataset import Dataset, answered
from weightd.core.kinds.rnn import settings, training
from weightd.core.kinds.rnn.layers import Layers
from weightd.core.kinds.rnn.sequences import Sequences, as_read
from weightd.core.labels import label_codes
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job, Network, WeightTable
from weightd.core.novelty_scale import NoveltyScale
from weightd.core.totals import Totals
from weightd.errors import Invalid
from weightd.schema import Json

_BLOCK_ROWS = 1024


@dataclass(kw_only=True, eq=False)
class Recurrent(Network):
    """Labels for texts in which the order of words matters.

    >>> from weightd import Model
    >>> model = Model("rnn").fit(["dog bites man", "man bites dog"] * 50, ["usual", "news"] * 50)
    >>> model.predict(["man bites dog"]).tolist()
    ['news']
    """

    name = "rnn"
    summary = "A small recurrent network: classifies texts in which the order of words matters."
    Params = settings.Params
    Options = LabelOptions
    Result = settings.Result
    metric_names = ("error", "loss", "epochs", "validation_rows", *ANSWER_METRICS)

    params: settings.ResolvedParams
    layers: Layers
    calibration: Calibration
    least_familiarity: float = 0.0

    def __post_init__(self) -> None:
        if self.features.columns.input_type != "text" or not self.features.vocabulary:
            raise Invalid("An rnn needs text columns and a vocabulary.")
        self.layers.require_shapes(self.features.width, len(self.labels))
        require_shape("slopes", self.calibration.slopes, len(self.labels))

    @classmethod
    def trainable(cls, data: Dataset) -> Flags | None:
        return answered(data)

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        training.check(job)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        labels = training.checked_labels(job.data)
        classes = label_codes(job.data.labels or [], labels)
        folds, share, _ = split_rows(
            job, job.params.validation, len(labels), classes, folds_below=0
        )
        held = folds[0].held if folds else np.zeros(len(classes), np.bool_)
        chosen = replace(job.params, epochs=training.epochs_for(job), validation=share)
        params = settings.ResolvedParams.of(chosen)
        features, texts = training.read_texts(job)
        shape = features.width, params.hidden, params.cell, len(labels)
        layers = Layers.drawn(*shape, params.seed)
        probe, point = yield from training.run_epochs(layers, texts, classes, held, params)
        network = cls(
            features=features,
            params=params,
            labels=labels,
            metrics=point | {"epochs": params.epochs, "validation_rows": int(held.sum())},
            layers=layers,
            calibration=Calibration.plain(len(labels)),
        )
        honest = bool(held.any())
        rows = np.flatnonzero(held) if honest else sample_rows(len(held))
        unseen = training.as_if_new(texts, held) if honest else texts.take(rows)
        network._validate(job, rows, classes[rows], unseen, probe.scores(unseen), honest)
        return network

    def _validate(
        self,
        job: Job[settings.Params],
        rows: Longs,
        classes: Ints,
        texts: Sequences,
        scores: Doubles2D,
        honest: bool,
    ) -> None:
        """Fit the probabilities and `novel`, and measure."""
        known, data = texts.known_shares(), job.data.take(rows)
        self.calibration = Calibration.exclusive(scores, classes)
        if honest:
            self.least_familiarity = familiarity_threshold(_familiarity(scores, known))
            self.novelty_scale = NoveltyScale.of(self._novelty(scores, known))
        if known.any():
            results = self._answers(data, scores, known, self.measuring_options(job))
            measured = evaluation.single_label(Totals(), data, self.labels, results).metrics()
            self.metrics |= evaluation.summary(
                measured, "held_out" if honest else "training", len(data)
            )

    def predict(self, data: Dataset, options: LabelOptions) -> list[Json]:
        return self._scored(data, options)[0]

    def _scored(self, data: Dataset, options: LabelOptions) -> tuple[list[Json], Doubles2D]:
        assert self.features.vocabulary is not None
        data, cut = as_read(data, self.params.max_tokens)
        results, scores = list[Json](), [np.empty((0, len(self.labels)))]
        for start in range(0, len(data), _BLOCK_ROWS):
            block = data.take(slice(start, start + _BLOCK_ROWS))
            texts = Sequences.of(block.texts[0], self.features.vocabulary)
            known = texts.known_shares() * texts.informative(self.features.vocabulary)
            scores.append(self.layers.scores(texts))
            results += self._answers(block, scores[-1], known, options)
        for row in cut:
            results[row]["cut"] = True
        return results, np.concatenate(scores)

    def _novelty(self, scores: Doubles2D, known: Doubles) -> Doubles:
        return unfamiliarity(_familiarity(scores, known), self.least_familiarity or None)

    def _answers(
        self, data: Dataset, scores: Doubles2D, known: Doubles, options: LabelOptions
    ) -> list[Json]:
        results, _ = answers.single_label(scores, self.labels, self.calibration, options)
        novelty, rate = self._novelty(scores, known), options.novelty_rate
        add_columns(results, self.novelty_scale.columns(data, novelty, known > 0, rate))
        return answers.blanked(results, known > 0)

    def measure(self, data: Dataset, totals: Totals, options: LabelOptions) -> None:
        results, scores = self._scored(data, replace(options, top_k=0))
        evaluation.single_label(totals, data, self.labels, results)
        probabilities = evaluation.as_answered(self.calibration, scores, self.labels, results)
        evaluation.add_curves(totals, data, self.labels, probabilities)

    def weight_table(self) -> WeightTable:
        """What each word adds to each hidden unit's candidate state, whose block is the last."""
        bias = self.layers.entry_bias[0, -self.unit_count :]
        return WeightTable(self.features.names, self._word_weights(slice(None)), bias=bias)

    @property
    def unit_count(self) -> int:
        return self.layers.hidden

    def describe(self, units: range, terms: int) -> list[Json]:
        return [
            {
                "unit": unit,
                "label": self.labels[self.layers.output[unit].argmax()],
                "bias": tidy(self.layers.entry_bias[0, unit - self.unit_count]),
                "terms": self.features.top_terms(weights, terms),
            }
            for unit, weights in zip(units, self._word_weights(list(units)), strict=True)
        ]

    def _word_weights(self, units: slice | list[int]) -> Array:
        candidates = self.layers.entry[:, -self.unit_count :]
        return candidates[:, units].T @ self.layers.embeddings.T


def _familiarity(scores: Doubles2D, known: Doubles) -> Doubles:
    """How far the winner stands above the labels' mean, times the share of known words."""
    return np.asarray((scores.max(axis=1) - scores.mean(axis=1)) * known)
