"""The trained perceptron."""

from collections.abc import Generator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weightd.core.arrays import (
    Array,
    Flags,
)
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.validation import split_rows
from weightd.core.dataset import Dataset, answered
from weightd.core.features import Features
from weightd.core.features.growth import require_scalable
from weightd.core.kinds.perceptron import (
    answering,
    given_weights,
    learning,
    settings,
    suspects,
    training,
)
from weightd.core.kinds.perceptron.answering import described
from weightd.core.kinds.perceptron.effects import Effects, replay
from weightd.core.kinds.perceptron.head import with_head, with_names
from weightd.core.kinds.perceptron.kernels import DualCoef
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.kinds.perceptron.novelty import Novelty
from weightd.core.kinds.perceptron.rules import Prepared, slots_for, zero_dual
from weightd.core.kinds.perceptron.state import PerceptronState
from weightd.core.kinds.perceptron.tasks import (
    MULTILABEL,
    REGRESSION,
    SCORING,
    Task,
)
from weightd.core.kinds.perceptron.validation import validate
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job, LearnBatch, Suspects, Update, WeightTable
from weightd.core.online.taught import TaughtAnswers
from weightd.core.state import State, cloned, unpack
from weightd.core.threads import one_blas_thread
from weightd.core.totals import Totals
from weightd.errors import Conflict, Invalid
from weightd.schema import Json

# About what calibration finds for a score that is in margins.
_BLANK_SLOPE = 3.0


@dataclass(kw_only=True, eq=False)
class Perceptron(PerceptronState):
    """A weighted sum and a bias for each unit. `rules` has the learning rules.

    >>> from weightd import Model
    >>> model = Model("perceptron").fit([[0, 1], [1, 0]] * 9, ["up", "right"] * 9)
    >>> model.predict([[0.1, 0.8]]).tolist()
    ['up']
    """

    name = "perceptron"
    summary = "Classifies texts and rows of numbers, or predicts a number, with one linear layer."
    Params = settings.Params
    Options = settings.Options
    Result = settings.Result
    takes_kernel = refits = True
    metric_names = ("error", "loss", "epochs", "validation_rows", *ANSWER_METRICS)

    @classmethod
    def trainable(cls, data: Dataset) -> Flags | None:
        return answered(data)

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        task = Task.of(job.data)
        task.sample_weight(job.params.class_weight)
        training.check(job, task)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        wide = job.input.encoder or job.data.numbers.shape[1] or job.data.categories
        with one_blas_thread() if wide else nullcontext():
            return (yield from cls._fit(job))

    @classmethod
    def _fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        given, task = job, Task.of(job.data)
        split = split_rows(job, job.params.validation, task.units, task.strata())
        job, count = with_head(job, task), len(job.data)
        if job.params.label_names:
            data = with_names(job.data, task.labels)
            more = (0, len(data) - count)
            taught, drawn = (
                it if it is None else np.pad(it, more) for it in (job.taught, job.drawn)
            )
            folds = [fold._replace(held=np.pad(fold.held, more)) for fold in split.folds]
            job, split = (
                replace(job, data=data, taught=taught, drawn=drawn),
                split._replace(folds=folds),
            )
            task = Task.over(data, task.name, task.labels)
        first = split.folds[0] if split.folds else None
        rows = training.prepared(job, task, first.held if first else None)
        params, rates = training.resolved(job, rows, split.share)
        trained = yield from training.run_epochs(rows, first, params, rates, job.limits.max_epochs)
        online, dual = training.warm_start(rows, task, params, trained.layer, trained.dual, count)
        network = cls(
            features=rows.features,
            params=params,
            labels=task.labels,
            metrics=trained.metrics,
            error_surface=trained.landscape,
            task=task.name,
            weights=trained.layer.weights,
            bias=trained.layer.bias,
            sparse_starts=trained.layer.starts if rows.sparse else None,
            sparse_units=trained.layer.units if rows.sparse else None,
            origin=task.origin,
            calibration=Calibration.plain(task.units),
            taught=TaughtAnswers.of(given.data, given.taught, task.labels),
            online=online,
        )
        # The names' coefficients stay in the weights, where no lesson revises them.
        network.keep_dual(DualCoef(dual.units[:count], dual.sizes[:count]))
        validate(network, job, task, rows, rates, split, trained.probe, count)
        return network

    @classmethod
    def blank(cls, job: Job[settings.Params]) -> Self:
        task = Task.of(job.data, fewest_labels=1)
        training.check(job, task)
        require_scalable(job.data, job.input)
        affordable = job.limits.affordable_features(task.units)
        features, matrix = Features.fit(job.data, job.input, affordable)
        unweighted = replace(job, params=replace(job.params, class_weight=None))
        rows = Prepared.of(unweighted, task, features, matrix)
        network = cls(
            features=features,
            params=settings.ResolvedParams.of(job.params),
            labels=task.labels,
            task=task.name,
            weights=np.zeros((features.width, task.units), np.float32),
            bias=np.full(task.units, -1 if task.name == MULTILABEL else 0, np.float32),
            origin=task.origin,
            calibration=Calibration.plain(task.units, _BLANK_SLOPE),
            novelty=Novelty.around(
                matrix.dense, features, task.classes is not None, task.clips(job.data)
            ),
            online=training.cold_start(rows, job.params),
        )
        network.keep_dual(zero_dual(0, slots_for(rows.problem.goal, task.units)))
        return network

    def _plan(self, lesson: LearnBatch) -> Update:
        return learning.plan(self, lesson)

    def _apply(self, effects: State) -> None:
        replay(self, unpack(Effects, effects))

    @classmethod
    def from_weights(cls, table: WeightTable, params: settings.Params, input_type: str) -> Self:
        return cls(**given_weights.read(table, params, input_type))

    def with_weights(self, table: WeightTable) -> Self | None:
        own, width = self.weight_table(), self.features.dense_width
        if len(table.weights) != self.unit_count or len(table.labels or ()) != len(self.labels):
            return None
        given_weights.check(table)
        edited = replace(cloned(self), metrics={}, error_surface=None)
        before = own.block(slice(None), slice(None))
        if self.layer.is_sparse:
            edited.keep_layer(Layer(before.T.copy(), edited.bias))
        bias = np.zeros(self.unit_count) if table.bias is None else table.bias
        # Added as changes, so that weights which were not edited keep every bit.
        change, scaling = table.weights.astype(before.dtype) - before, self.features.scaling
        shift = bias - np.asarray(own.bias) + change[:, :width] @ scaling.offset
        change[:, :width] *= scaling.spread
        edited.weights += change.T.astype(np.float32)
        edited.bias += shift.astype(np.float32)
        if table.labels and table.labels != self.labels:
            edited.labels, edited.taught = table.labels, TaughtAnswers()
        if max(np.abs(change).max(), np.abs(shift).max()) > 1e-6 or edited.labels != self.labels:
            edited.keep_dual(None)
        return edited

    def predict(self, data: Dataset, options: settings.Options) -> list[Json]:
        return answering.results(self, data, options, name_unit=False)

    def certainty(self, data: Dataset) -> Array:
        if self.task in (REGRESSION, SCORING):
            return super().certainty(data)
        return answering.leads(self, data)

    @classmethod
    def suspects(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Suspects]:
        return suspects.find(job)

    def winner(self, data: Dataset, options: settings.Options) -> list[Json]:
        if self.task == REGRESSION:
            raise Invalid("The units of a regression do not compete. Call predict instead.")
        return answering.results(self, data, options, name_unit=True)

    def measure(self, data: Dataset, totals: Totals, options: settings.Options) -> None:
        if self.task == SCORING:
            raise Invalid("These weights have no labels, so no answer can be right or wrong.")
        before = totals.rows
        for block in answering.blocks(self, data, replace(options, top_k=0), name_unit=False):
            answering.measure(self, totals, *block)
            totals.rows += len(block[0])
        totals.rows = before

    def landscape(self, size: int) -> Json:
        if self.error_surface is None:
            raise Conflict("These weights were set or taught, so no run led to them. Train first.")
        return self.error_surface.grid(size)

    def weight_table(self) -> WeightTable:
        scaling, dense = self.features.scaling, self.features.dense_width
        weights = self.layer.by_unit()
        bias: Array = self.bias if self.origin is None else self.bias + self.origin
        if dense:
            per_raw_unit = weights[:, :dense] / scaling.spread
            bias = bias - per_raw_unit @ scaling.offset
            weights = np.hstack([per_raw_unit, weights[:, dense:]])
        return WeightTable(self.features.names, weights, self.labels or None, bias)

    def describe(self, units: range, terms: int) -> list[Json]:
        return [
            described(self, *it, terms)
            for it in zip(units, self.layer.of_units(units), strict=True)
        ]
