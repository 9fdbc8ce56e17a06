"""What a perceptron keeps in order to go on learning, and holding it to what it was taught.

Whatever rule trained it, it goes on by `margin` steps: only those can be taken back.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Doubles, Flags, Floats, Longs
from weightd.core.common.classification.calibration import Calibration
from weightd.core.kinds.perceptron import kernels
from weightd.core.kinds.perceptron.kernels import VALUES, Layer, Lesson, Steps

#: The firmness of a taught row that never had to be insisted on.
TAUGHT = 1e-9
# In margins: how clearly a taught row must be right, and the farthest a label's threshold may lie.
_LEAD, _FARTHEST_CUT = 0.15, 0.6
# A row's firmness, as cost × squared length: after the first insisting, and at most.
_FIRM, _FIRMEST, _ROUNDS = 2.0, 1000.0, 12
# The share of other rows that insisting may turn wrong where weights are scarce.
_AFFORDABLE_LOSS = 0.02


@dataclass(eq=False)
class Practice:
    cost: float = 1.0
    bias_rate: float = 0.0
    #: The score that counts as a full margin. A power of two, so that dividing by it is exact.
    margin: float = 1.0
    #: Whether the weights hold knowledge that no row in the memory stands for.
    inherited: bool = False
    #: How many rows had each label.
    label_rows: Longs = field(default_factory=lambda: np.empty(0, np.int64))
    #: For each place in the memory, the least importance of its row; 0 unless it was taught.
    firmness: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    #: The places of taught rows that the model had wrong. Their neighbours pull against them.
    contested: Longs = field(default_factory=lambda: np.empty(0, np.int64))
    #: Of `recent` texts. None if held-out rows gave the calibration and `novel`, which then stay.
    familiarities: Doubles | None = None
    #: How much the recent rows have told about the calibration's slope.
    evidence: float = 0.0


def power_of_two(size: float) -> float:
    return float(2.0 ** np.clip(round(math.log2(size)), -60, 60)) if size > 0 else 1.0


def cuts_of(calibration: Calibration, margin: float) -> Floats:
    """Multi-label: the score, in margins, from which each label applies."""
    odds = math.log(calibration.threshold / (1 - calibration.threshold))
    cuts = (odds - calibration.offsets) / np.where(calibration.slopes > 0, calibration.slopes, 1)
    return np.asarray(cuts / margin, np.float32)


class Drill(NamedTuple):
    """Margin steps in place, on a layer that has been divided by its margin."""

    layer: Layer
    lesson: Lesson
    steps: Steps
    lengths: Doubles
    cost: float
    bias_rate: float
    #: The score at which each unit's answer turns.
    cuts: Floats

    def visit(self, rows: Longs) -> None:
        # A label whose threshold lies outside the margin gets its margin around the threshold.
        shift = self.cuts - self.cuts.clip(-_FARTHEST_CUT, _FARTHEST_CUT)
        self.layer.bias[:] -= shift
        settings = self.lengths, self.cost, self.bias_rate
        kernels.margin_epoch(self.layer, self.lesson, rows, self.steps, *settings)
        self.layer.bias[:] += shift

    def leads(self, rows: Longs) -> Floats:
        """By how many margins each row is right."""
        return kernels.leads(self.layer, self.lesson, rows, self.cuts)

    def insist(self, taught: Longs, scarce: bool) -> Flags:
        """Raise the importance of taught rows until they are right. Flags the rows that rose.

        With `scarce` weights, as for a few columns, a row may be right only at the price of many
        others. Then nothing changes.
        """
        importance, everyone = self.lesson.importance, np.arange(len(self.lengths))
        raised = np.zeros(len(everyone), np.bool_)
        if self.lesson.goal == VALUES or not len(weak := taught[self.leads(taught) < _LEAD]):
            return raised
        changing = [*self.layer, *self.steps, importance] if scarce else []
        saved = [array.copy() for array in changing]
        right = np.count_nonzero(self.leads(everyone) > 0) if scarce else 0
        for _ in range(_ROUNDS):
            reach = self.cost * (self.lengths[weak] + self.bias_rate)
            importance[weak] = np.clip(4 * importance[weak] * reach, _FIRM, _FIRMEST) / reach
            raised[weak] = True
            self.visit(weak)
            if not len(weak := taught[self.leads(taught) < _LEAD]):
                break
        lost = right - np.count_nonzero(self.leads(everyone) > 0) if scarce else 0
        if lost > _AFFORDABLE_LOSS * len(everyone):
            for array, before in zip(changing, saved, strict=True):
                array[:] = before
            raised[:] = False
        return raised
