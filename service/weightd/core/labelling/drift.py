"""Drift: the share of rows that are more novel than the rows which a run held out can account for.

Counts are sums, so those of processes and intervals add up. Besides an interval's own, fading ones
follow about the latest 1,000 rows, so that drift shows in quiet and in busy traffic alike.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from weightd.core.arrays import Array

_QUANTILES = (0.5, 0.8, 0.95)
_FADING = 1 - 1 / 500
# An excess counts only beyond this many standard errors.
_DOUBT = 3.0


def _zeros() -> list[float]:
    return [0.0] * (len(_QUANTILES) + 2)


@dataclass(frozen=True)
class DriftCounts:
    """Each list has the weight above each quantile, all weight, and the sum of squared weights."""

    #: Of the held-out rows. Zeros if the version has none.
    ordinary: list[float] = field(default_factory=_zeros)
    whole: list[float] = field(default_factory=_zeros)
    latest: list[float] = field(default_factory=_zeros)

    def continued(self) -> Self:
        """The counts with which the next interval starts."""
        return type(self)(self.ordinary, latest=self.latest)

    def added(self, novelty: Array, ordinary: Array) -> Self:
        """With more rows, oldest first. `ordinary` is the novelty of the held-out rows."""
        if not len(ordinary):
            return self
        edges, weights = np.quantile(ordinary, _QUANTILES), _FADING ** np.arange(len(novelty))[::-1]
        # Results are rounded, and rows that tie with an edge must not pass it.
        edges += 1e-6 * np.abs(edges)
        faded = np.array(self.latest) * _FADING ** len(novelty)
        faded[-1] *= _FADING ** len(novelty)
        return type(self)(
            _counted(ordinary, edges, np.ones(len(ordinary))).tolist(),
            (self.whole + _counted(novelty, edges, np.ones(len(novelty)))).tolist(),
            (faded + _counted(novelty, edges, weights)).tolist(),
        )

    def drift(self) -> float | None:
        """From 0 to 1, and an underestimate. None without held-out rows."""
        if not self.ordinary[-1]:
            return None
        return max(_excess(counts, self.ordinary) for counts in (self.whole, self.latest))


def _counted(novelty: Array, edges: Array, weights: Array) -> Array:
    return np.array(
        [*(weights[novelty > edge].sum() for edge in edges), weights.sum(), weights @ weights]
    )


def _excess(counts: list[float], ordinary: list[float]) -> float:
    *above, weight, squares = counts
    if not weight:
        return 0.0
    # One row more on each side, so that a share of 0 still has an error.
    expected = (np.array(ordinary[:-2]) + 1) / (ordinary[-1] + 2)
    error = np.sqrt(expected * (1 - expected) * (squares / weight**2 + 1 / ordinary[-1]))
    excess = (np.array(above) / weight - expected - _DOUBT * error) / (1 - expected)
    return float(excess.max().clip(0, 1))
