"""Scores to probabilities, fitted on held-out rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from weightd.core.arrays import Array, Doubles, Doubles2D, Ints, Ints2D, require_shape
from weightd.core.compiled import kernel
from weightd.errors import Invalid

# The prior for (the log-odds against a typical loser, the power), and its L2 penalties.
_START, _L2 = np.array([1.8, 0.8]), np.array([0.1, 25.0])
_EXACT_GAPS = 128
_PRIORS_L2, _NO_PRIORS = np.array([2.0, 4.0]), np.empty((0, 2))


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
    #: Exclusive labels × 2: what each adds to its log-odds when it loses, though never enough to
    #: pass the winner, and when it wins. Else a rare label would get as much doubt as a common one.
    priors: Doubles2D | None = None

    def __post_init__(self) -> None:
        require_shape("offsets", self.offsets, len(self.slopes))
        if self.priors is not None:
            require_shape("priors", self.priors, max(2, len(self.slopes)), 2)
        if not 0 < self.threshold < 1:
            raise Invalid("The threshold must lie between 0 and 1.")

    @classmethod
    def plain(cls, units: int, slope: float = 1.0) -> Calibration:
        return cls(np.full(units, slope), np.zeros(units))

    @classmethod
    def exclusive(cls, scores: Doubles2D, classes: Ints) -> Calibration:
        """The slope and power that best predict whether the winner is right, and the priors.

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
        fitted, winners = _START.copy(), scores.argmax(axis=1)
        right = (winners == classes) * (1 - doubt) + doubt / scores.shape[1]
        priors = np.zeros((len(counts), 2)) if len(counts) == scores.shape[1] else None
        for _ in range(30):
            odds = -np.exp(np.clip(float(fitted[0]) + float(fitted[1]) * logs, -20, 4))
            exponentials, shift = np.exp(odds) * counts, 0.0
            if priors is not None:
                shift = _improve_priors(priors, exponentials, winners, classes)
                exponentials = _with_priors(exponentials, priors, winners)
                odds *= exponentials < 1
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
            if np.abs(move).max() < 0.01 and shift < 0.05:
                break
        calibration = cls.plain(units, math.exp(fitted[0] / fitted[1]) / spread)
        calibration.power, calibration.priors = float(fitted[1]), priors
        return calibration

    @classmethod
    def independent(cls, scores: Doubles2D, truth: Array, at_least_one: bool) -> Calibration:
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
        probabilities = fitted.probabilities(scores, exclusive=False)
        if at_least_one:
            probabilities[np.arange(len(probabilities)), probabilities.argmax(axis=1)] = 1
        thresholds = np.arange(0.5, 0.04, -0.025)
        f1 = [
            truth[probabilities >= t].sum() / ((probabilities >= t).sum() + truth.sum() + 1)
            for t in thresholds
        ]
        fitted.threshold = round(float(thresholds[np.argmax(f1)]), 3)
        return fitted

    def probabilities(self, scores: Doubles2D, exclusive: bool) -> Array:
        """Rows × labels."""
        odds = self._log_odds(scores, exclusive)
        return np.asarray(softmax(odds, axis=1) if exclusive else expit(odds))

    def _log_odds(self, scores: Doubles2D, exclusive: bool) -> Doubles2D:
        priors = _NO_PRIORS if self.priors is None else self.priors
        return _log_odds(scores, self.slopes, self.offsets, self.power, priors, exclusive)

    def thresholds(self) -> Doubles:
        """Multi-label: the score from which each label applies."""
        odds = math.log(self.threshold / (1 - self.threshold))
        return (odds - self.offsets) / np.where(self.slopes > 0, self.slopes, 1)

    def ranked(self, scores: Doubles2D, count: int, exclusive: bool) -> tuple[Ints2D, Doubles2D]:
        """Each row's `count` likeliest labels and their probabilities."""
        return _rank(self._log_odds(scores, exclusive), count, exclusive)


def _with_priors(odds: Array, priors: Doubles2D, winners: Array) -> Array:
    losing, winning = np.exp(priors.T, dtype=np.float32)
    shifted = np.minimum(odds * losing / winning[winners, None], 1)
    shifted[np.arange(len(odds)), winners] = 1
    return np.asarray(shifted)


def _improve_priors(priors: Doubles2D, odds: Array, winners: Array, classes: Ints) -> float:
    """A step towards those under which a label's probabilities add up to its rows, both where it
    loses and where it wins. An L2 penalty holds them back. Gives the step's size.
    """
    shares, labels = _with_priors(odds, priors, winners), len(priors)
    shares /= shares.sum(axis=1, keepdims=True)
    won, right = shares[np.arange(len(odds)), winners], winners == classes
    gradient, curvature = np.empty((2, labels, 2))
    gradient[:, 1] = np.bincount(winners, right - won, labels)
    curvature[:, 1] = np.bincount(winners, won * (1 - won), labels)
    sums, squares = shares.sum(axis=0), np.einsum("rl,rl->l", shares, shares)
    gradient[:, 0] = np.bincount(classes, minlength=labels) - sums - gradient[:, 1]
    curvature[:, 0] = sums - squares - curvature[:, 1]
    # Newton's step for each alone, shortened because all of them move at once.
    move = (0.5 * (gradient - _PRIORS_L2 * priors) / (curvature + _PRIORS_L2)).clip(-1, 1)
    # A shift of all labels alike is left to the slope.
    move -= np.average(priors + move, axis=0, weights=curvature + _PRIORS_L2)
    priors += move
    return float(np.abs(move).max())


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
def _log_odds(
    scores: Doubles2D,
    slopes: Doubles,
    offsets: Doubles,
    power: float,
    priors: Doubles2D,
    exclusive: bool,
) -> Doubles2D:
    """Rows × labels. Those of exclusive labels are against the winner."""
    # One unit for two labels: the first label's score is 0. Ties go to the lower label.
    first = 1 if exclusive and len(slopes) == 1 else 0
    odds = np.zeros((len(scores), first + len(slopes)))
    for row in range(len(scores)):
        winner = 0
        for unit in range(len(slopes)):
            odds[row, first + unit] = scores[row, unit] * slopes[unit] + offsets[unit]
            if odds[row, first + unit] > odds[row, winner]:
                winner = first + unit
        top = odds[row, winner]
        for label in range(odds.shape[1] if exclusive else 0):
            odds[row, label] = -((top - odds[row, label]) ** power)
            if len(priors) and label != winner:
                shift = priors[label, 0] - priors[winner, 1]
                # The cap keeps the order of rows, on which thresholds and curves rest.
                odds[row, label] = min(odds[row, label] + shift, 0.05 * odds[row, label] - 1e-6)
    return odds


@kernel
def _rank(odds: Doubles2D, count: int, exclusive: bool) -> tuple[Ints2D, Doubles2D]:
    count = min(count, odds.shape[1])
    labels, probabilities = np.zeros((len(odds), count), np.int32), np.empty((len(odds), count))
    for row in range(len(odds)):
        total = 0.0
        for label in range(odds.shape[1]):
            place = min(label, count)
            while place and odds[row, labels[row, place - 1]] < odds[row, label]:
                if place < count:
                    labels[row, place] = labels[row, place - 1]
                place -= 1
            if place < count:
                labels[row, place] = label
            total += math.exp(odds[row, label]) if exclusive else 0.0
        for place in range(count):
            own = odds[row, labels[row, place]]
            probabilities[row, place] = (
                math.exp(own) / total if exclusive else 1 / (1 + math.exp(-own))
            )
    return labels, probabilities
