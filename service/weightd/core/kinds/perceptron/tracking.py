"""Keeping `novel` and the probabilities true to a perceptron that grows.

Taught rows are mostly mistakes, so they move the probabilities only of a model that has no others.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Floats, Ints
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.validation import least_ordinary
from weightd.core.kinds.perceptron.novelty import Novelty
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS
from weightd.core.labels import label_codes
from weightd.core.network import LearnBatch
from weightd.core.online import recent

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron

# What each row leaves of the evidence before it, and the evidence for the slope at the start.
_KEPT, _PRIOR = 0.997, 4.0


@dataclass(eq=False)
class Tracked:
    """What a lesson changes. None leaves a thing as it is."""

    low: Floats | None = None
    high: Floats | None = None
    familiarities: Doubles | None = None
    least_familiarity: float | None = None
    slope_factor: float = 1.0
    evidence: float | None = None

    @classmethod
    def of(cls, network: "Perceptron", lesson: LearnBatch, dense: Array) -> "Tracked":
        tracked, novelty, online = cls(), network.novelty, network.online
        if novelty is None:
            return tracked
        if dense.size:
            tracked._widen(novelty, dense, network.features.column_width)
        # Rows that outnumber all before them met quite another model than they leave.
        if online.familiarities is None or len(lesson.data) > len(lesson.buffer):
            return tracked
        matrix = network.features.transform(lesson.data)
        scores, known = network.scores(matrix), matrix.known()
        if matrix.terms is not None:
            tracked.familiarities = novelty.familiarity(matrix.terms, scores, network.weights)
            if len(telling := recent.telling(online.familiarities, tracked.familiarities)):
                tracked.least_familiarity = least_ordinary(telling)
        if network.task in (BINARY, MULTICLASS) and len(network.labels) > 1:
            codes = label_codes(lesson.data.labels or [], network.labels)
            known &= codes >= 0
            gradient, evidence = _slope_evidence(network.calibration, scores[known], codes[known])
            tracked.evidence = online.evidence * _KEPT ** len(codes) + evidence
            tracked.slope_factor = math.exp(np.clip(gradient / (_PRIOR + tracked.evidence), -1, 1))
        return tracked

    def _widen(self, old: Novelty, dense: Array, columns: int) -> None:
        # The stored range is twice as wide as the rows were.
        quarter = (old.high - old.low) / 4
        seen = old.low + quarter, old.high - quarter
        if ((dense < seen[0]) | (dense > seen[1])).any():
            wider = Novelty.around(np.vstack([*seen, dense]), columns, old.by_winner)
            self.low, self.high = wider.low, wider.high

    def replay(self, network: "Perceptron") -> None:
        novelty, online = network.novelty, network.online
        if novelty is not None and self.low is not None and self.high is not None:
            novelty.low, novelty.high = self.low, self.high
        if novelty is not None and self.least_familiarity is not None:
            novelty.least_familiarity = self.least_familiarity
        if online.familiarities is not None and self.familiarities is not None:
            online.familiarities = recent.extended(online.familiarities, self.familiarities)
        if self.evidence is not None:
            network.calibration.slopes = network.calibration.slopes * self.slope_factor
            online.evidence = self.evidence


def _slope_evidence(
    calibration: Calibration, scores: Doubles2D, codes: Ints
) -> tuple[float, float]:
    """The log-likelihood's derivative in the slope's logarithm, and its Fisher information."""
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    gaps = (scores.max(axis=1, keepdims=True) - scores) * calibration.slopes[0]
    odds = -np.minimum(gaps**calibration.power, 30)
    probabilities = np.exp(odds)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    effects = calibration.power * (odds - (probabilities * odds).sum(axis=1, keepdims=True))
    return float(effects[np.arange(len(codes)), codes].sum()), float(
        (probabilities * effects**2).sum()
    )
