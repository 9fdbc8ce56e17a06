"""The four learning rules: their default settings, their state and one epoch of each."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from weightd.core.arrays import Doubles, Flags, Longs
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.perceptron import kernels
from weightd.core.kinds.perceptron.connections import sparse_layer
from weightd.core.kinds.perceptron.kernels import (
    EACH,
    ONE_OF,
    VALUES,
    DualCoef,
    Problem,
)
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.kinds.perceptron.settings import Params, ResolvedParams
from weightd.core.kinds.perceptron.tasks import GOALS, Task
from weightd.core.network import Job

# A row's steps: its label and its closest rivals, or for independent units the largest.
_SLOTS = {ONE_OF: 5, EACH: 32}
_DENSE_SLOTS = 16


class Prepared(NamedTuple):
    features: Features
    matrix: Matrix
    problem: Problem
    #: The rows' squared lengths.
    lengths: Doubles
    #: Whether the rows have texts, scaled to length 1.
    unit_texts: bool
    #: Whether the weights are sparse.
    sparse: bool = False

    @classmethod
    def of(cls, job: Job[Params], task: Task, features: Features, matrix: Matrix) -> Prepared:
        goal, weights = GOALS[task.name], task.sample_weight(job.params.class_weight)
        answers = task.truth, weights, goal, loss_of(job.params, goal)
        problem = Problem.of(matrix, features.scaling.mean, *answers)
        unit_texts = bool(job.data.texts) and features.settings.weighting in ("tfidf", "entropy")
        return cls(features, matrix, problem, problem.lengths(), unit_texts)

    def blank_layer(self, held: Flags | None = None) -> Layer:
        """Weights of 0, for learning from all rows but the `held` ones."""
        if self.sparse:
            return sparse_layer(self.problem.rows, self.problem.truth, held)
        return Layer.zeros(
            self.problem.dense.shape[1] + self.problem.rows.width, self.problem.truth.width
        )


class Rates(NamedTuple):
    """The numbers that a rule steps by, whether given or chosen from the data."""

    #: The margin rule's cost, or another rule's learning rate.
    rate: float
    bias_rate: float = 0.0
    #: 0 stands for all rows.
    batch_size: int = 1


class Rule(ABC):
    """Weights that are being learned. `lengths` holds the rows' squared lengths."""

    #: The parameters that only some rules read, starting with the one that gives `Rates.rate`.
    reads: ClassVar[tuple[str, ...]]
    #: Unless `epochs` is given, training ends once the distance from convergence is this small.
    tolerance: ClassVar[float] = 0.0

    def __init__(self, problem: Problem, lengths: Doubles, rates: Rates, layer: Layer) -> None:
        self.problem, self.lengths, self.rates = problem, lengths, rates
        self.layer = layer
        self.dual: DualCoef | None = None

    @classmethod
    @abstractmethod
    def resolve(cls, rows: Prepared, params: ResolvedParams) -> tuple[ResolvedParams, Rates]:
        """Choose from the data what the user left open. Gives the parameters to report too."""

    @abstractmethod
    def epoch(self, order: Longs) -> tuple[float, float, float]:
        """Gives the sums of errors and losses, and the distance from convergence."""

    def result(self) -> Layer:
        return self.layer


class Margin(Rule):
    """A linear SVM, solved by dual coordinate descent (Hsieh et al., 2008).

    It minimizes ½|w|² + cost × Σ sample_weight × loss. For a unit that says yes or no, the loss is
    max(0, 1 - y × score)², and for a target (y - score)². Among exclusive labels it is Crammer and
    Singer's (2001), squared: max(0, 2 - (the right score - the best rival's))².
    """

    reads = ("cost",)
    tolerance = 0.25

    def __init__(self, problem: Problem, lengths: Doubles, rates: Rates, layer: Layer) -> None:
        super().__init__(problem, lengths, rates, layer)
        rows, units = len(lengths), problem.truth.width
        shape = rows, slots_for(problem.goal, units, problem.dense.shape[1])
        self.dual = zero_dual(*shape)
        # The penalty holds the bias near its start, which is therefore the mean answer.
        if problem.goal == EACH and units > 1:
            self.layer.bias[:] = 2 * np.bincount(problem.truth.indices, minlength=units) / rows - 1

    @classmethod
    def resolve(cls, rows: Prepared, params: ResolvedParams) -> tuple[ResolvedParams, Rates]:
        rates = cls.rates_for(rows, params.cost)
        return replace(params, cost=rates.rate, bias_rate=rates.bias_rate), rates

    @staticmethod
    def rates_for(rows: Prepared, cost: float | None) -> Rates:
        # The epochs needed grow with cost × squared length, and many rows need no high cost.
        problem, typical = rows.problem, float(rows.lengths.mean()) or 1.0
        if rows.unit_texts:
            # One unit does the work of two; label sets are noisier than single labels.
            each = 2.0 if problem.truth.width == 1 else 0.2
            return Rates(cost or min(each if problem.goal == EACH else 0.7, 6 / typical), 0.05)
        by_rows = float(np.clip(4000 / len(rows.lengths), 0.25, 4))
        return Rates(cost or by_rows / typical / _typical_weight(problem), 0.25 * typical)

    def epoch(self, order: Longs) -> tuple[float, float, float]:
        assert self.dual is not None
        cost, bias_rate, _ = self.rates
        return kernels.margin_epoch(
            self.layer, self.problem, order, self.dual, self.lengths, cost, bias_rate
        )


class Rosenblatt(Rule):
    """After a mistake, w += learning_rate × y × x (Rosenblatt, 1958).

    Among exclusive labels, the right unit gains the row and the best rival loses it.
    """

    reads = ("learning_rate",)

    def __init__(self, problem: Problem, lengths: Doubles, rates: Rates, layer: Layer) -> None:
        super().__init__(problem, lengths, rates, layer)
        self.delayed, self.clock = Layer.zeros(0, 0), 0

    @classmethod
    def resolve(cls, rows: Prepared, params: ResolvedParams) -> tuple[ResolvedParams, Rates]:
        rate = params.learning_rate or 1.0
        return replace(params, learning_rate=rate), Rates(rate)

    def epoch(self, order: Longs) -> tuple[float, float, float]:
        rate, clock = self.rates.rate, self.clock
        self.clock += len(order)
        return kernels.mistake_epoch(self.layer, self.problem, order, rate, self.delayed, clock)


class Averaged(Rosenblatt):
    """The mean of Rosenblatt's weights over all steps (Freund and Schapire, 1999)."""

    # After the last mistake the mean still moves.
    tolerance = -1.0

    def __init__(self, problem: Problem, lengths: Doubles, rates: Rates, layer: Layer) -> None:
        super().__init__(problem, lengths, rates, layer)
        self.delayed = Layer.zeros(*self.layer.weights.shape)

    def result(self) -> Layer:
        """The mean over all steps: a change is missing from as many as came before it."""
        with np.errstate(invalid="ignore", over="ignore"):
            missed = self.delayed.divided(self.clock)
            return Layer(self.layer.weights - missed.weights, self.layer.bias - missed.bias)


class Gradient(Rule):
    """Stochastic gradient descent: w -= learning_rate × the gradient of a batch's mean loss.

    The squared loss gives the delta rule (Widrow and Hoff, 1960), and the logistic one logistic or
    softmax regression.
    """

    reads = ("learning_rate", "loss", "batch_size")

    @classmethod
    def resolve(cls, rows: Prepared, params: ResolvedParams) -> tuple[ResolvedParams, Rates]:
        problem, lengths = rows.problem, rows.lengths
        batch_size = 1 if params.batch_size is None else params.batch_size
        batch = batch_size or len(lengths)
        rate = min(batch**0.5, 8) / (float(lengths.mean()) + 1)
        rate /= _typical_weight(problem)
        if not rows.unit_texts:
            # Dense rows all move the same weights, so long steps leave the last rows' noise.
            rate *= min(
                1, (10 if problem.loss == kernels.SQUARED else 4) * (batch / len(lengths)) ** 0.5
            )
        # Every loss but the softmax's is a mean over the units, which shortens each unit's step.
        if problem.loss == kernels.SQUARED:
            stable = 0.9 * min(batch / (lengths.max() + 1), 1 / (lengths.mean() + 1))
            rate = min(0.1 * rate, float(stable)) * problem.truth.width
        elif problem.goal == EACH:
            rate *= problem.truth.width
        loss = "squared" if problem.loss == kernels.SQUARED else "logistic"
        rate = params.learning_rate or rate
        chosen = replace(
            params, learning_rate=rate, loss=params.loss or loss, batch_size=batch_size
        )
        return chosen, Rates(rate, batch_size=batch_size)

    def epoch(self, order: Longs) -> tuple[float, float, float]:
        rate, batch = self.rates.rate, self.rates.batch_size or len(order)
        return kernels.gradient_epoch(self.layer, self.problem, order, rate, min(batch, len(order)))


RULES: dict[str, type[Rule]] = {
    "margin": Margin,
    "rosenblatt": Rosenblatt,
    "averaged": Averaged,
    "gradient": Gradient,
}


def slots_for(goal: int, units: int, dense_width: int = 0) -> int:
    """Dense rows all resemble each other, and so have more rivals."""
    return min(units, max(_SLOTS.get(goal, units), _DENSE_SLOTS * bool(dense_width)))


def zero_dual(rows: int, slots: int) -> DualCoef:
    return DualCoef(np.zeros((rows, slots), np.int32), np.zeros((rows, slots), np.float32))


def loss_of(params: Params, goal: int) -> int:
    """The loss that a rule descends on, or that its history reports."""
    if goal == VALUES:
        return kernels.SQUARED
    if params.rule != "gradient":
        return kernels.HINGE
    return kernels.SQUARED if params.loss == "squared" else kernels.LOGISTIC


def _typical_weight(problem: Problem) -> float:
    return float(np.sqrt(np.mean(np.square(problem.sample_weight, dtype=np.float64))))
