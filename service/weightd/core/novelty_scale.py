"""From any kind's rating of rows to `novelty` and `novel`.

Every kind rates rows in its own way, and divides by the limit that its run found. So a `novelty`
of 1 is the edge of the ordinary in every kind, and a row above that is `novel`.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from weightd.core.arrays import Array, Doubles, Flags, tidy
from weightd.core.dataset import Dataset
from weightd.errors import Invalid

#: The novelty of a row that has nothing to go by.
NOTHING_KNOWN = 1e6
_FEWEST_ORDINARY, _MOST_ORDINARY = 10, 2000
# So many of a row's cells may be missing even if no training row lacked any.
_MISSING_SHARE = 0.8
_LARGEST = 1e30


@dataclass(eq=False)
class NoveltyScale:
    """What a run found to be ordinary."""

    #: The novelty of rows that were held out, in rising order. Empty if there were too few.
    ordinary: Doubles = field(default_factory=lambda: np.empty(0))
    #: The largest ordinary share of missing cells in a table's row.
    most_missing: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.most_missing <= 1 or (np.diff(self.ordinary) < 0).any():
            raise Invalid("The ordinary novelties must rise, and a share lie between 0 and 1.")

    @classmethod
    def of(cls, novelties: Array) -> NoveltyScale:
        ordinary = np.sort(novelties[np.isfinite(novelties)]).astype(np.float64).clip(0, _LARGEST)
        if len(ordinary) > _MOST_ORDINARY:
            ordinary = ordinary[np.linspace(0, len(ordinary) - 1, _MOST_ORDINARY).astype(int)]
        return cls(ordinary) if len(ordinary) >= _FEWEST_ORDINARY else cls()

    def fit_missing(self, data: Dataset) -> None:
        """A model with texts is often sent only a text, so its cells do not count."""
        if not data.texts:
            self.most_missing = max(_MISSING_SHARE, float(_missing_shares(data).max()))

    @property
    def beyond(self) -> float:
        """A novelty above the threshold for any rate."""
        return 2 * float(self.ordinary.max(initial=1))

    def columns(
        self, data: Dataset, novelty: Array, known: Flags, rate: float | None, limited: bool = True
    ) -> dict[str, list[float] | list[bool]]:
        """The results' `novelty` and `novel`. Without a limit, only unknown rows are novel."""
        if self.most_missing < 1 and (shares := _missing_shares(data)).max() > self.most_missing:
            lacking = self.beyond * (1 - self.most_missing) / np.maximum(1 - shares, 1e-6)
            novelty = np.where(shares > self.most_missing, np.maximum(novelty, lacking), novelty)
        novelty = np.where(known, np.fmin(novelty, _LARGEST), NOTHING_KNOWN)
        threshold = None if rate is None else novelty_threshold(self.ordinary, rate)
        if threshold is None:
            threshold = 1 if limited else math.inf
        return {"novelty": tidy(novelty), "novel": ((novelty > threshold) | ~known).tolist()}


def _missing_shares(data: Dataset) -> Array:
    counts, width = np.zeros(len(data)), data.numbers.shape[1]
    if np.isnan(np.vdot(data.numbers, data.numbers)):
        counts = np.isnan(data.numbers).sum(axis=1)
    for cells in data.categories:
        counts = counts + np.array([cell is None for cell in cells])
    return np.asarray(counts / max(1, width + len(data.categories)))


def novelty_threshold(scores: Array, rate: float) -> float | None:
    """The score that a share of at most `rate` of rows like these held-out ones will pass.

    A higher score is more unusual. This is the conformal quantile; with too few rows for it, the
    highest score stands in. None without any score.
    """
    scores = np.sort(scores[np.isfinite(scores)])
    if not len(scores):
        return None
    rank = math.ceil((len(scores) + 1) * (1 - rate))
    return float(scores[min(rank, len(scores)) - 1])
