"""What a perceptron keeps in order to go on learning.

Whatever rule trained it, lessons follow the `margin` rule, whose objective says what a row adds.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from weightd.core.arrays import Doubles, Longs
from weightd.core.common.classification.validation import sample_rows
from weightd.core.kinds.perceptron import kernels
from weightd.core.kinds.perceptron.kernels import VALUES, DualCoef, Layer
from weightd.core.kinds.perceptron.rules import Margin, Prepared, slots_for, zero_dual
from weightd.core.kinds.perceptron.settings import Params
from weightd.core.kinds.perceptron.tasks import Task
from weightd.core.state import stored_as

#: While fewer of the rows than this have no label, the likeliest label always applies.
RARELY_UNLABELLED = 0.02


@dataclass(eq=False)
class OnlineState:
    cost: float = 1.0
    bias_rate: float = 0.0
    #: The score that counts as a full margin. A power of two, so that dividing by it is exact.
    margin: float = 1.0
    #: Whether the weights were set, so that no row in the buffer stands for them.
    inherited: bool = False
    label_counts: Longs = field(
        default_factory=lambda: np.empty(0, np.int64), metadata=stored_as("label_rows")
    )
    unlabelled_rows: int = 0
    #: Of `recent` texts. None if uploaded rows gave the calibration and `novel`, which then stay.
    familiarities: Doubles | None = None
    #: How much the recent rows have told about the calibration's slope.
    evidence: float = 0.0


def cold_start(rows: Prepared, params: Params) -> OnlineState:
    """The state of weights that have learned nothing yet."""
    rates = Margin.rates_for(rows, params.cost if params.rule == "margin" else None)
    return OnlineState(rates.rate, rates.bias_rate, familiarities=np.empty(0))


def warm_start(
    rows: Prepared, task: Task, params: Params, layer: Layer, dual: DualCoef | None
) -> tuple[OnlineState, DualCoef]:
    """The state of trained weights. Rules other than `margin` leave no `dual`, so it is imputed."""
    state, problem = cold_start(rows, params), rows.problem
    state.label_counts = np.bincount(task.codes, minlength=len(task.labels))
    state.unlabelled_rows = int(task.unlabelled.sum())
    if dual is not None:
        return state, dual
    if problem.goal != VALUES:
        # The margin rule leaves its middle row about one margin in the right.
        margins = kernels.margins(layer, problem, sample_rows(len(rows.lengths)))
        state.margin = power_of_two(float(np.quantile(np.abs(margins), 0.3)))
    dual = zero_dual(len(rows.lengths), slots_for(problem.goal, task.units))
    in_margins = Layer(*(part / np.float32(state.margin) for part in layer))
    kernels.impute_dual(in_margins, problem, dual, state.cost)
    return state, dual


def power_of_two(size: float) -> float:
    return float(2.0 ** np.clip(round(math.log2(size)), -60, 60)) if size > 0 else 1.0
