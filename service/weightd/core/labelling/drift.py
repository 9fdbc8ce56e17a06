"""Drift: how much more novel rows are than those which a run held out.

Each row has a Savage score, -ln(1 - rank), by its novelty's rank among the held-out rows. That
weighs the most novel rows most, where a new topic shows. Scores are summed, so those of processes
and intervals add up. Besides an interval's own sums, fading ones follow about the latest 1,000
rows, so that drift shows in quiet and in busy traffic alike.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from weightd.core.arrays import Array

_LATEST_ROWS, _TOP_RANK = 1000, 0.95
_FADING = 1 - 2 / _LATEST_ROWS
_TOP_SCORE = -math.log(1 - _TOP_RANK)
# In standard errors: an excess starts to count at the first, and counts in full at the second.
_DOUBT = 2.5, 4.0


def _zeros() -> list[float]:
    return [0.0] * 3


@dataclass(frozen=True)
class DriftCounts:
    #: The mean and the variance of the held-out rows' scores, and their number.
    ordinary: list[float] = field(default_factory=_zeros)
    #: Both have the sums of weighted scores, of weights and of squared weights.
    whole: list[float] = field(default_factory=_zeros)
    latest: list[float] = field(default_factory=_zeros)

    def continued(self) -> Self:
        """The counts with which the next interval starts."""
        return type(self)(self.ordinary, latest=self.latest)

    def added(self, novelty: Array, ordinary: Array) -> Self:
        """With more rows, oldest first. `ordinary` is the novelty of the held-out rows."""
        if not len(ordinary):
            return self
        scores, usual = _scores(novelty, ordinary), _scores(ordinary, ordinary)
        weights, fade = _FADING ** np.arange(len(scores))[::-1], _FADING ** len(scores)
        faded = np.array(self.latest) * [fade, fade, fade**2]
        return type(self)(
            [float(usual.mean()), float(usual.var()), len(usual)],
            np.add(self.whole, [scores.sum(), len(scores), len(scores)]).tolist(),
            np.add(faded, [weights @ scores, weights.sum(), weights @ weights]).tolist(),
        )

    def drift(self) -> float | None:
        """The least share of new rows that explains the excess. None without held-out rows."""
        if not self.ordinary[-1]:
            return None
        busy = self.whole[1] > _LATEST_ROWS
        return max(self._excess(*self.latest), self._excess(*self.whole) if busy else 0.0)

    def _excess(self, scores: float, weight: float, squares: float) -> float:
        mean, variance, held_out = self.ordinary
        if not weight:
            return 0.0
        excess = scores / weight - mean
        # Held-out rows that are all alike still leave some doubt.
        error = math.sqrt(max(variance, 0.25) * (squares / weight**2 + 1 / held_out))
        return float(np.interp(excess / error, _DOUBT, (0, 1)) * abs(excess) / (_TOP_SCORE - mean))


def _scores(novelty: Array, ordinary: Array) -> Array:
    # Results are rounded, and a row that ties with a held-out one must not pass it.
    edges = np.sort(ordinary + 1e-6 * np.abs(ordinary))
    return np.asarray(-np.log1p(-np.minimum(edges.searchsorted(novelty) / len(edges), _TOP_RANK)))
