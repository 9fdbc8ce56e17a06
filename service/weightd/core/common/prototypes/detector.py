"""How unusual a row is, by its distance from landmarks among the training rows.

Units are too few or too smooth for this. A landmark is the mean of a few rows, and counts as
further away the more its nearest rows are spread, so that an outlier cannot vouch for itself. The
distance is measured twice: as it is, and whitened, which shows small breaks of a correlation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Floats, Floats2D, require_shape, squares
from weightd.core.common.prototypes.inputs import ENOUGH_TO_GROUP
from weightd.core.common.prototypes.neighbours import k_nearest, means_of, nearest
from weightd.core.common.prototypes.row_sample import RowSample
from weightd.core.common.prototypes.whitening import Whitening
from weightd.core.growing import appended
from weightd.core.novelty_scale import NoveltyScale, novelty_threshold
from weightd.core.threads import meanwhile
from weightd.errors import Invalid

_LANDMARKS, _MOST_LANDMARKS, _NEIGHBOURS = 1024, 4096, 5
_SHRINKAGE, _RESIDUALS = 0.05, 2000
_HELD_OUT, _FOLDS, _FILLING_ROUNDS = 1000, 5, 4


@dataclass(eq=False)
class Detector:
    centre: Floats
    #: Relative to the centre.
    landmarks: Floats2D
    #: What each adds to a squared distance.
    spreads: Floats
    whitening: Whitening
    #: The squared distances, plain and whitened, that give a novelty of 1.
    plain: float
    whitened: float

    def __post_init__(self) -> None:
        width = len(self.centre)
        require_shape("landmarks", self.landmarks, max(1, len(self.spreads)), width)
        require_shape("axes", self.whitening.axes, len(self.whitening.kept), width)
        if not (min(self.plain, self.whitened) > 0 and (self.spreads >= 0).all()):
            raise Invalid("A detector's distances must be above zero.")

    @classmethod
    def start_fit(
        cls, sample: RowSample, rate: float
    ) -> Callable[[], tuple[Self | None, NoveltyScale]]:
        """`fit` beside the training of the units, which it does not need."""
        _ = sample.points  # Or both threads would compute them.
        return meanwhile(partial(cls.fit, sample, rate))

    @classmethod
    def fit(cls, sample: RowSample, rate: float) -> tuple[Self | None, NoveltyScale]:
        """None for few rows, and for rows of terms. The threshold comes from held-out rows."""
        features, rows, points = sample.inputs.features, sample.matrix, sample.points
        # A copy of a held-out row would make that look ordinary.
        distinct = np.sort(np.unique(sample.inputs.copies[sample.rows], return_index=True)[1])
        if len(distinct) < len(rows):
            rows, points = rows.take(distinct), points[distinct]
        if len(rows) < ENOUGH_TO_GROUP or features.width > features.dense_width:
            return None, NoveltyScale()
        random, centre = np.random.default_rng(sample.seed), sample.axes.mean.astype(np.float32)
        dense, unseen = _filled(rows.dense - centre, random), sample.inputs.unseen
        wanted = len(unseen) or max(
            _HELD_OUT, min(len(rows) // _FOLDS, round(10 / max(rate, 1e-4)))
        )
        # With rows to spare, the very detector that was measured is kept.
        size = wanted if len(rows) >= 3 * wanted else -(-len(rows) // _FOLDS)
        wanted = min(wanted, len(rows))
        scores = []
        for start in range(0, wanted, size):
            held = slice(start, min(start + size, wanted))
            kept = np.r_[:start, held.stop : len(rows)] if start else slice(held.stop, None)
            detector = cls._of(centre, dense[kept], points[kept], random)
            scores.append(detector.novelty((unseen if len(unseen) else rows.dense)[held]))
        if len(scores) > 1:
            detector = cls._of(centre, dense, points, random)
        limit = _limit(ordinary := np.concatenate(scores), rate)
        plain, whitened = detector.plain * limit**2, detector.whitened * limit**2
        return replace(detector, plain=plain, whitened=whitened), NoveltyScale.of(ordinary / limit)

    @classmethod
    def _of(
        cls, centre: Floats, rows: Array, points: Floats2D, random: np.random.Generator
    ) -> Self:
        """`rows` are centred and in a random order, and `points` are their shorter form."""
        seeds = points[: min(len(points) // 2, _LANDMARKS)]
        landmarks, codes = means_of(rows, nearest(points, seeds))
        sizes, short = np.bincount(codes), means_of(points, codes)[0]
        neighbours = k_nearest(short, points, _NEIGHBOURS).T
        spreads = sum(_squares(rows[own] - landmarks) for own in neighbours) / (2 * _NEIGHBOURS)
        shared = np.flatnonzero(sizes[codes] > 1)[:_RESIDUALS]
        residuals = rows[shared] - landmarks[codes[shared]]
        whitening = Whitening.of(residuals, _SHRINKAGE, random)
        # As if each row had been left out of its landmark.
        factors = (sizes / np.maximum(sizes - 1, 1))[codes[shared]] ** 2
        least = 1e-6 * float(_squares(landmarks).mean()) + 1e-20
        plain, whitened = (
            max(float(np.quantile(_squares(gaps) * factors, 0.98)), least)
            for gaps in (residuals, whitening.apply(residuals))
        )
        return cls(centre, landmarks, np.asarray(spreads, np.float32), whitening, plain, whitened)

    @cached_property
    def _whitened_landmarks(self) -> Array:
        return self.whitening.apply(self.landmarks)

    def novelty(self, dense: Array) -> Doubles:
        rows = dense - self.centre
        missing = np.isnan(rows).sum(axis=1)
        if missing.any():
            rows = self.whitening.completed(rows, self.landmarks)
        near = other = nearest(rows, self.landmarks, self.spreads)
        if len(self.whitening.kept) == rows.shape[1]:
            # With only the leading axes whitened, a second search would gain little.
            spreads = self.spreads * (self.whitened / self.plain)
            other = nearest(self.whitening.apply(rows), self._whitened_landmarks, spreads)
        # Estimated cells lie where they are expected, so the others stand in for them.
        present = np.maximum(1 - missing / rows.shape[1], 1e-6)
        plain = _squares(rows - self.landmarks[near]) / present + self.spreads[near]
        whitened = _squares(self.whitening.apply(rows - self.landmarks[other])) / present
        whitened = whitened / self.whitened + self.spreads[other] / self.plain
        return np.asarray(np.sqrt(np.maximum(plain / self.plain, whitened)))

    def expected(self, dense: Array) -> Array:
        """Each row without the part of its gap from the nearest landmark that is unusual."""
        rows = self.whitening.completed(dense - self.centre, self.landmarks)
        gaps = rows - self.landmarks[nearest(rows, self.landmarks, self.spreads)]
        unusual = self.whitening.apply(gaps)
        plainly = _squares(gaps) / self.plain > _squares(unusual) / self.whitened
        return np.asarray(rows + self.centre - np.where(plainly[:, None], gaps, unusual))

    def landmarks_for(self, dense: Array) -> Floats2D:
        """Those of a lesson's rows that must become landmarks, for none of them to stay novel."""
        rows = self.whitening.completed(
            dense[self.novelty(dense) > 1] - self.centre, self.landmarks
        )
        chosen, reach = [rows[:0]], min(self.plain, self.whitened) / 2
        for _ in range(_MOST_LANDMARKS - len(self.landmarks)):
            if not len(rows):
                break
            chosen.append(rows[:1])
            rows = rows[_squares(rows - rows[0]) > reach]
        return np.concatenate(chosen, dtype=np.float32)

    def extend(self, landmarks: Floats2D) -> None:
        usual = min(float(np.median(self.spreads)), self.plain / 2)
        self.landmarks = appended(self.landmarks, landmarks)
        self.spreads = appended(self.spreads, np.full(len(landmarks), usual, np.float32))
        vars(self).pop("_whitened_landmarks", None)


def _filled(rows: Array, random: np.random.Generator) -> Array:
    """Centred rows with missing cells estimated. A column's mean would break its correlations."""
    if not np.isnan(np.vdot(rows, rows)):
        return rows
    filled, origin = np.nan_to_num(rows), np.zeros((1, rows.shape[1]), np.float32)
    for _ in range(_FILLING_ROUNDS):
        whitening = Whitening.of(filled[:_RESIDUALS], 1e-3, random)
        filled = whitening.completed(rows[:_RESIDUALS], origin)
    return whitening.completed(rows, origin)


def _squares(rows: Array) -> Doubles:
    return np.asarray(squares(rows), np.float64)


def _limit(scores: Doubles, rate: float) -> float:
    """With too few scores for the rate, their tail is taken to go on exponentially."""
    highest = np.sort(scores)[-max(5, len(scores) // 10) :]
    beyond = max(0.0, math.log(2 / (max(rate, 1e-6) * (len(scores) + 1))))
    limit = (novelty_threshold(scores, rate) or 0) + beyond * float(highest.mean() - highest[0])
    # A little more, so that rounding cannot flag rows that repeat.
    return max(limit * 1.001, 0.1)
