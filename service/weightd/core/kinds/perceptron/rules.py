"""The four learning rules: their default settings, their state and one epoch of each."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from weightd.core.arrays import Doubles, Longs
from weightd.core.kinds.perceptron import kernels
from weightd.core.kinds.perceptron.kernels import EACH, ONE_OF, VALUES, DualCoef, Layer, Problem
from weightd.schema import Json

# A row's steps: its label and its closest rivals, or for independent units the largest.
_SLOTS = {ONE_OF: 5, EACH: 32}


class Rule(ABC):
    """Weights that are being learned. `lengths` holds the rows' squared lengths."""

    #: The parameters that only some rules read.
    reads: ClassVar[tuple[str, ...]]
    #: Unless `epochs` is given, training ends with an epoch that is at most this unsettled.
    tolerance: ClassVar[float] = 0.0

    def __init__(self, problem: Problem, lengths: Doubles, params: Json) -> None:
        self.problem, self.lengths, self.params = problem, lengths, params
        self.layer = _zeros(problem.rows.width, problem.truth.width)
        self.dual: DualCoef | None = None

    @classmethod
    @abstractmethod
    def defaults(cls, problem: Problem, lengths: Doubles, params: Json, unit_texts: bool) -> Json:
        """Settings chosen from the data. `unit_texts`: it has texts, scaled to unit length."""

    @abstractmethod
    def epoch(self, order: Longs) -> tuple[float, float, float]:
        """Learn from these rows. Gives the sums of errors and losses, and how unsettled it is."""

    def result(self) -> Layer:
        return self.layer


class Margin(Rule):
    reads = ("cost",)
    tolerance = 0.25

    def __init__(self, problem: Problem, lengths: Doubles, params: Json) -> None:
        super().__init__(problem, lengths, params)
        rows, units = len(lengths), problem.truth.width
        shape = rows, slots_for(problem.goal, units)
        self.dual = zero_dual(*shape)
        # The bias is pulled towards its start, so that is the mean answer (0 for targets).
        if problem.goal == EACH and units > 1:
            self.layer.bias[:] = 2 * np.bincount(problem.truth.indices, minlength=units) / rows - 1

    @classmethod
    def defaults(cls, problem: Problem, lengths: Doubles, params: Json, unit_texts: bool) -> Json:
        # The epochs needed grow with cost × squared length, and many rows need no high cost.
        typical = float(lengths.mean()) or 1.0
        if unit_texts:
            # One unit does the work of two; label sets are noisier than single labels.
            each = 2.0 if problem.truth.width == 1 else 0.2
            return {
                "cost": min(each if problem.goal == EACH else 0.7, 6 / typical),
                "bias_rate": 0.05,
            }
        cost = float(np.clip(4000 / len(lengths), 0.25, 4)) / typical / _typical_weight(problem)
        return {"cost": cost, "bias_rate": 0.25 * typical}

    def epoch(self, order: Longs) -> tuple[float, float, float]:
        assert self.dual is not None
        settings = self.params["cost"], self.params["bias_rate"]
        return kernels.margin_epoch(
            self.layer, self.problem, order, self.dual, self.lengths, *settings
        )


class Rosenblatt(Rule):
    reads = ("learning_rate",)

    def __init__(self, problem: Problem, lengths: Doubles, params: Json) -> None:
        super().__init__(problem, lengths, params)
        self.delayed, self.clock = _zeros(0, 0), 0

    @classmethod
    def defaults(cls, problem: Problem, lengths: Doubles, params: Json, unit_texts: bool) -> Json:
        return {"learning_rate": 1.0}

    def epoch(self, order: Longs) -> tuple[float, float, float]:
        rate, clock = self.params["learning_rate"], self.clock
        self.clock += len(order)
        return kernels.mistake_epoch(self.layer, self.problem, order, rate, self.delayed, clock)


class Averaged(Rosenblatt):
    # After the last mistake the mean still moves.
    tolerance = -1.0

    def __init__(self, problem: Problem, lengths: Doubles, params: Json) -> None:
        super().__init__(problem, lengths, params)
        self.delayed = _zeros(*self.layer.weights.shape)

    def result(self) -> Layer:
        """The mean over all steps: a change is missing from as many as came before it."""
        pairs = zip(self.layer, self.delayed, strict=True)
        with np.errstate(invalid="ignore", over="ignore"):
            return Layer(*(last - delayed / np.float32(self.clock) for last, delayed in pairs))


class Gradient(Rule):
    reads = ("learning_rate", "loss", "batch_size")

    @classmethod
    def defaults(cls, problem: Problem, lengths: Doubles, params: Json, unit_texts: bool) -> Json:
        batch = 1 if params["batch_size"] is None else params["batch_size"] or len(lengths)
        rate = min(batch**0.5, 8) / (float(lengths.mean()) + 1)
        rate /= _typical_weight(problem)
        if not unit_texts:
            # Dense rows all pull at the same weights, so long steps leave the last rows' noise.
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
        return {"learning_rate": rate, "loss": loss, "batch_size": 1}

    def epoch(self, order: Longs) -> tuple[float, float, float]:
        rate, batch = self.params["learning_rate"], self.params["batch_size"] or len(order)
        return kernels.gradient_epoch(self.layer, self.problem, order, rate, min(batch, len(order)))


RULES: dict[str, type[Rule]] = {
    "margin": Margin,
    "rosenblatt": Rosenblatt,
    "averaged": Averaged,
    "gradient": Gradient,
}


def slots_for(goal: int, units: int) -> int:
    return min(units, _SLOTS.get(goal, units))


def zero_dual(rows: int, slots: int) -> DualCoef:
    return DualCoef(np.zeros((rows, slots), np.int32), np.zeros((rows, slots), np.float32))


def loss_of(params: Json, goal: int) -> int:
    """The loss that a rule descends on, or that its history reports."""
    if goal == VALUES:
        return kernels.SQUARED
    if params["rule"] != "gradient":
        return kernels.HINGE
    return kernels.SQUARED if params["loss"] == "squared" else kernels.LOGISTIC


def _typical_weight(problem: Problem) -> float:
    return float(np.sqrt(np.mean(np.square(problem.sample_weight, dtype=np.float64))))


def _zeros(features: int, units: int) -> Layer:
    return Layer(np.zeros((features, units), np.float32), np.zeros(units, np.float32))
