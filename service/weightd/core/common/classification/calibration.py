"""Scores to probabilities, fitted on held-out rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from weightd.core.arrays import Array, Doubles, Doubles2D, Ints, Ints2D, require_shape
from weightd.core.compiled import kernel
from weightd.errors import Invalid

# The prior for (the log-odds against a typical loser, the power), and its L2 penalties.
_START, _L2 = np.array([1.8, 0.8]), np.array([0.1, 25.0])
_EXACT_GAPS = 128


@dataclass(eq=False)
class Calibration:
    """A label's log-odds are its score times its slope plus its offset.

    Labels that exclude each other share one slope and have no offset, so the winner stays the same.
    How far each is behind the winner is raised to `power`: with a slope alone, close calls come
    out too timid and clear ones too sure.
    """

    slopes: Doubles
    offsets: Doubles
    power: float = 1.0
    #: Multi-label: the probability from which a label applies.
    threshold: float = 0.5
    #: Multi-label: whether the likeliest label always applies, as nearly every row has one.
    at_least_one: bool = False

    def __post_init__(self) -> None:
        require_shape("offsets", self.offsets, len(self.slopes))
        if not 0 < self.threshold < 1:
            raise Invalid("The threshold must lie between 0 and 1.")

    @classmethod
    def plain(cls, units: int, slope: float = 1.0) -> "Calibration":
        return cls(np.full(units, slope), np.zeros(units))

    @classmethod
    def exclusive(cls, scores: Doubles2D, classes: Ints) -> "Calibration":
        """The slope and power that best predict whether the winner is right, by Fisher scoring.

        Fitting the probabilities of all labels instead leaves the winner's up to 10 points off
        where labels are many, and thresholds act on the winner's.
        """
        units = scores.shape[1]
        if units == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        gaps = scores.max(axis=1, keepdims=True) - scores
        if not (spread := float(gaps.sum()) / (gaps.size - len(gaps))):
            return cls.plain(units)
        gaps, counts = _thinned(gaps)
        logs = np.log(np.maximum(gaps / spread, 1e-30)).astype(np.float32)
        # As if one more row had gone wrong: rows that are all right would ask for certainty.
        doubt = 1 / (len(scores) + 2)
        right = (scores.argmax(axis=1) == classes) * (1 - doubt) + doubt / scores.shape[1]
        fitted = _START.copy()
        for _ in range(30):
            odds = -np.exp(np.clip(float(fitted[0]) + float(fitted[1]) * logs, -20, 4))
            exponentials = np.exp(odds) * counts
            totals = exponentials.sum(axis=1, dtype=np.float64)
            winner = np.minimum(1 / totals, 1 - 1e-9)
            # The derivatives of the winner's log-probability by the two parameters.
            weighted = odds * exponentials
            jacobian = -np.stack([weighted.sum(axis=1), (weighted * logs).sum(axis=1)]) / totals
            gradient = jacobian @ ((right - winner) / (1 - winner)) - _L2 * (fitted - _START)
            fisher = (jacobian * winner / (1 - winner)) @ jacobian.T + np.diag(_L2)
            move = np.linalg.solve(fisher, gradient)
            fitted += move / max(1, 4 * np.abs(move).max())
            fitted[1] = np.clip(fitted[1], 0.4, 1.5)
            if np.abs(move).max() < 0.01:
                break
        calibration = cls.plain(units, math.exp(fitted[0] / fitted[1]) / spread)
        calibration.power = float(fitted[1])
        return calibration

    @classmethod
    def independent(cls, scores: Doubles2D, truth: Array, at_least_one: bool) -> "Calibration":
        """A curve for each label, held close to a common one, and the threshold of the best F1."""
        spread = float(scores.std()) or 1.0
        scaled = scores / spread
        common = _logistic_curves(
            scaled.reshape(-1, 1), truth.reshape(-1, 1), np.zeros((1, 2)), 0.1
        )
        if common[0, 0] <= 0:
            # With few distinct inputs, held-out scores can point the wrong way.
            return replace(cls.plain(scores.shape[1], 1 / spread), at_least_one=at_least_one)
        curves = _logistic_curves(scaled, truth, np.repeat(common, scores.shape[1], axis=0), 3.0)
        curves[curves[:, 0] <= 0] = common[0]
        fitted = cls(curves[:, 0] / spread, curves[:, 1].copy(), at_least_one=at_least_one)
        probabilities = fitted.probabilities(scores)
        if at_least_one:
            probabilities[np.arange(len(probabilities)), probabilities.argmax(axis=1)] = 1
        thresholds = np.arange(0.5, 0.04, -0.025)
        f1 = [
            truth[probabilities >= t].sum() / ((probabilities >= t).sum() + truth.sum() + 1)
            for t in thresholds
        ]
        fitted.threshold = round(float(thresholds[np.argmax(f1)]), 3)
        return fitted

    def probabilities(self, scores: Doubles2D) -> Array:
        """The probability of every label, for labels that do not exclude each other."""
        return np.asarray(expit(scores * self.slopes + self.offsets))

    def thresholds(self) -> Doubles:
        """Multi-label: the score from which each label applies."""
        odds = math.log(self.threshold / (1 - self.threshold))
        return (odds - self.offsets) / np.where(self.slopes > 0, self.slopes, 1)

    def ranked(self, scores: Doubles2D, count: int, exclusive: bool) -> tuple[Ints2D, Doubles2D]:
        """Each row's `count` likeliest labels and their probabilities."""
        return _rank(scores, self.slopes, self.offsets, self.power, count, exclusive)


def _thinned(gaps: Doubles2D) -> tuple[Array, Array]:
    """Each row's smallest gaps, a sample of the others, and how many each column stands for."""
    if (stride := gaps.shape[1] // _EXACT_GAPS) < 3:
        return gaps, np.ones(gaps.shape[1], np.float32)
    ranks = np.r_[:_EXACT_GAPS, _EXACT_GAPS : gaps.shape[1] : stride]
    counts = np.diff(ranks, append=gaps.shape[1])
    return np.sort(gaps.astype(np.float32))[:, ranks + counts // 2], counts.astype(np.float32)


def _logistic_curves(scores: Array, truth: Array, prior: Array, l2: float) -> Array:
    """Each column's slope and offset, by Newton's method, with an `l2` penalty around `prior`."""
    curves = prior.copy()
    for _ in range(25):
        probabilities = expit(scores * curves[:, 0] + curves[:, 1])
        residuals, curvature = probabilities - truth, probabilities * (1 - probabilities)
        gradient = np.stack([(residuals * scores).sum(0), residuals.sum(0)], 1) + l2 * (
            curves - prior
        )
        cross = (curvature * scores).sum(0)
        hessian = np.stack(
            [(curvature * scores**2).sum(0) + l2, cross, cross, curvature.sum(0) + l2], 1
        )
        move = np.linalg.solve(hessian.reshape(-1, 2, 2), gradient[..., None])[..., 0]
        # A full step can overshoot for ever, so none shifts the log-odds by more than about 1.
        shift = np.sqrt(np.mean((scores * move[:, 0] + move[:, 1]) ** 2, axis=0))
        curves -= move / np.maximum(1, shift)[:, None]
        if shift.max() < 0.02:
            break
    return curves


@kernel
def _rank(
    scores: Doubles2D, slopes: Doubles, offsets: Doubles, power: float, count: int, exclusive: bool
) -> tuple[Ints2D, Doubles2D]:
    # One unit for two labels: the first label's log-odds stay at 0. Ties go to the lower label.
    first = 1 if exclusive and len(slopes) == 1 else 0
    odds = np.zeros(first + len(slopes))
    count = min(count, len(odds))
    labels, probabilities = np.zeros((len(scores), count), np.int32), np.empty((len(scores), count))
    for row in range(len(scores)):
        for unit in range(len(slopes)):
            odds[first + unit] = scores[row, unit] * slopes[unit] + offsets[unit]
        for label in range(len(odds)):
            place = min(label, count)
            while place and odds[labels[row, place - 1]] < odds[label]:
                if place < count:
                    labels[row, place] = labels[row, place - 1]
                place -= 1
            if place < count:
                labels[row, place] = label
        top, total = odds[labels[row, 0]], 0.0
        for label in range(len(odds) if exclusive else 0):
            total += math.exp(-((top - odds[label]) ** power))
        for place in range(count):
            own = odds[labels[row, place]]
            if exclusive:
                probabilities[row, place] = math.exp(-((top - own) ** power)) / total
            else:
                probabilities[row, place] = 1 / (1 + math.exp(-own))
    return labels, probabilities
