"""The trained perceptron."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from weightd.core import network as base
from weightd.core.arrays import (
    Array,
    Doubles,
    Doubles2D,
    Floats,
    Floats2D,
    Ints2D,
    require_indices,
    require_shape,
)
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.validation import validation_rows
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.growth import require_scalable
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.perceptron import (
    answering,
    given_weights,
    learning,
    readiness,
    schemas,
    training,
)
from weightd.core.kinds.perceptron.effects import Effects, replay
from weightd.core.kinds.perceptron.explanation import described
from weightd.core.kinds.perceptron.kernels import Lesson, Steps, score_rows, squared_lengths
from weightd.core.kinds.perceptron.landscape import Landscape
from weightd.core.kinds.perceptron.novelty import Novelty
from weightd.core.kinds.perceptron.practice import Practice
from weightd.core.kinds.perceptron.rules import loss_of, no_steps, slots_for
from weightd.core.kinds.perceptron.tasks import (
    BINARY,
    GOALS,
    MULTICLASS,
    MULTILABEL,
    REGRESSION,
    SCORING,
    Task,
)
from weightd.core.kinds.perceptron.validation import validate
from weightd.core.network import Epoch, Job, Network, Update, WeightTable
from weightd.core.state import State, unpack
from weightd.errors import Conflict, Invalid
from weightd.schema import Json

# About what calibration finds for a score that is in margins.
_BLANK_SLOPE = 3.0


@dataclass(kw_only=True, eq=False)
class Perceptron(Network):
    name = "perceptron"
    summary = "Classifies texts and rows of numbers, or predicts a number, with one linear layer."
    Params = schemas.Params
    Options = schemas.Options
    Result = schemas.Result

    task: str
    #: Features × units, over the scaled input.
    weights: Floats2D
    bias: Floats
    calibration: Calibration
    #: A regression's scores, its bias included, are distances from these.
    origin: Doubles | None = None
    novelty: Novelty | None = None
    #: The margin rule's `Steps`, with a row for each place in the memory, in margins.
    step_units: Ints2D | None = None
    step_sizes: Floats2D | None = None
    practice: Practice = field(default_factory=Practice)
    #: As training left it. Lessons do not move it.
    surroundings: Landscape | None = None

    def __post_init__(self) -> None:
        units, labels = len(self.bias), len(self.labels)
        require_shape("weights", self.weights, self.features.width, units)
        require_shape("slopes", self.calibration.slopes, units)
        if self.origin is not None:
            require_shape("origin", self.origin, units)
        if self.novelty is not None:
            require_shape("low", self.novelty.low, self.features.dense_width)
        if self.step_units is not None and self.step_sizes is not None:
            require_shape("step_sizes", self.step_sizes, *self.step_units.shape)
            require_indices("step_units", self.step_units, 0, units)
            require_shape("firmness", self.practice.firmness, len(self.step_units))
            require_indices("contested", self.practice.contested, 0, len(self.step_units))
        fitting = {
            BINARY: units == 1 and labels in (1, 2),
            MULTICLASS: units == labels > 1,
            MULTILABEL: units == labels > 0,
            REGRESSION: units == len(self.features.columns.targets) > 0,
            SCORING: units > labels == 0,
        }
        if not fitting.get(self.task):
            raise Invalid(
                f"{units} rows of weights do not go with {labels} labels. Give a row for each "
                "label, one row for two labels, or no labels."
            )

    @classmethod
    def check(cls, job: Job) -> None:
        task = Task.of(job.data)
        task.importance(job.params["class_weight"])
        training.check(job, task)

    @classmethod
    def fit(cls, job: Job) -> Generator[Epoch, None, Self]:
        task = Task.of(job.data)
        held, share = validation_rows(job, task.units, task.strata())
        classes = None if task.classes is None else np.where(held, np.int32(-1), task.classes)
        affordable = job.limits.affordable_features(task.units)
        features, matrix = Features.fit(job.data, job.input, affordable, classes=classes)
        importance = task.importance(job.params["class_weight"])
        lesson, lengths, unit_texts = _material(job, task, features, matrix, importance)
        params = training.resolved(job, lesson, lengths, unit_texts) | {"validation": share}
        trained = yield from training.run_epochs(
            lesson, lengths, held, params, job.limits.max_epochs
        )
        network = cls(
            features=features,
            params=params,
            labels=task.labels,
            metrics=trained.metrics,
            surroundings=trained.landscape,
            task=task.name,
            weights=trained.probe.weights,
            bias=trained.probe.bias,
            origin=task.origin,
            calibration=Calibration.plain(task.units),
            practice=readiness.first_practice(lesson, lengths, params, unit_texts),
        )
        validate(network, job.data, matrix, task, held, unit_texts)
        network.weights, network.bias = trained.layer
        readiness.settle(network, job, task, lesson, lengths, trained.steps)
        return network

    @classmethod
    def blank(cls, job: Job) -> Self:
        task = Task.of(job.data, fewest_labels=1)
        training.check(job, task)
        affordable = job.limits.affordable_features(task.units)
        require_scalable(job.data, job.input)
        features, matrix = Features.fit(job.data, job.input, affordable)
        lesson, lengths, unit_texts = _material(job, task, features, matrix, task.importance(None))
        steps = no_steps(0, slots_for(lesson.goal, task.units))
        bias = np.full(task.units, -1 if task.name == MULTILABEL else 0, np.float32)
        return cls(
            features=features,
            params=job.params,
            labels=task.labels,
            task=task.name,
            weights=np.zeros((features.width, task.units), np.float32),
            bias=bias,
            origin=task.origin,
            calibration=Calibration.plain(task.units, _BLANK_SLOPE),
            novelty=Novelty.around(matrix.dense, features.column_width, task.classes is not None),
            step_units=steps.units,
            step_sizes=steps.sizes,
            practice=readiness.first_practice(lesson, lengths, job.params, unit_texts),
        )

    def plan(self, lesson: base.Lesson) -> Update:
        return learning.plan(self, lesson)

    def apply(self, effects: State) -> None:
        replay(self, unpack(Effects, effects))

    def steps_of(self, places: int) -> Steps | None:
        """The rows' steps, unless they belong to another memory than one of so many places."""
        if self.step_units is None or self.step_sizes is None or len(self.step_units) != places:
            return None
        return Steps(self.step_units, self.step_sizes)

    @property
    def short_of_weights(self) -> bool:
        """Whether rows must share their weights, so that one's gain can be many others' loss."""
        return self.features.vocabulary is None or self.features.width < len(self.practice.firmness)

    @classmethod
    def from_weights(cls, table: WeightTable, params: Json, input_type: str) -> Self:
        return cls(**given_weights.read(table, params, input_type))

    def predict(self, data: Dataset, options: Json) -> list[Json]:
        return answering.results(self, data, options, name_unit=False)

    def winner(self, data: Dataset, options: Json) -> list[Json]:
        if self.task == REGRESSION:
            raise Invalid("The units of a regression do not compete. Call predict instead.")
        return answering.results(self, data, options, name_unit=True)

    def evaluate(self, data: Dataset) -> Json:
        if self.task == SCORING:
            raise Invalid("These weights have no labels, so no answer can be right or wrong.")
        return answering.metrics(self, data, self.predict(data, answering.PLAIN))

    def landscape(self, size: int) -> Json:
        if self.surroundings is None:
            raise Conflict("These weights were set or taught, so no run led to them. Train first.")
        return self.surroundings.grid(size)

    def weight_table(self) -> WeightTable:
        scaling, dense = self.features.scaling, self.features.dense_width
        weights: Array = self.weights.T
        bias: Array = self.bias if self.origin is None else self.bias + self.origin
        if dense:
            per_raw_unit = weights[:, :dense] / scaling.spread
            bias = bias - per_raw_unit @ scaling.offset
            weights = np.hstack([per_raw_unit, weights[:, dense:]])
        return WeightTable(self.features.names, weights, self.labels or None, bias)

    @property
    def unit_count(self) -> int:
        return len(self.bias)

    def origin_of(self, unit: int) -> np.float64:
        """Unlike a plain float, it widens the float32 that it is added to."""
        return np.float64(0 if self.origin is None else self.origin[unit])

    def describe(self, units: range, terms: int) -> list[Json]:
        return [described(self, unit, terms) for unit in units]

    def scores(self, matrix: Matrix) -> Doubles2D:
        terms = matrix.terms or Sparse.empty(len(matrix))
        fill = self.features.scaling.mean
        return score_rows(self.weights, self.bias, matrix.dense, fill, *terms[:3])


def _material(
    job: Job, task: Task, features: Features, matrix: Matrix, importance: Floats
) -> tuple[Lesson, Doubles, bool]:
    """The rows as kernels take them, their squared lengths, and whether texts have length 1."""
    rows, goal = matrix.sparse(features.scaling.mean), GOALS[task.name]
    lesson = Lesson(rows, task.truth, importance, goal, loss_of(job.params, goal))
    unit_texts = bool(job.data.texts) and features.settings["weighting"] in ("tfidf", "entropy")
    return lesson, squared_lengths(rows.starts, rows.values), unit_texts
