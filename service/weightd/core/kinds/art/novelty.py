"""When a row is unlike the training rows.

The first pass judges each row before it learns it, so its late rows are held-out rows for a network
that is nearly the final one. That calibrates the threshold with no second training.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Longs
from weightd.core.common.novelty import relative
from weightd.core.kinds.art.kernels import ART2A, SLACK, Assignments, Rows
from weightd.core.novelty_scale import novelty_threshold
from weightd.core.online.recent import ENOUGH_ROWS


@dataclass(eq=False)
class Novelty:
    #: The largest ordinary `gap`.
    gap: float | None = None
    #: Whether a row that resonates with no unit is novel, whatever its gap.
    by_vigilance: bool = True
    #: ART-2A is blind to magnitude. For it, these are each unit's mean length of its rows' numbers,
    #: and how far from that a row's may be.
    lengths: Doubles | None = None
    leeway: float | None = None
    #: The `recent` gaps. None if the training rows were enough for a threshold, which then stays.
    recent: Doubles | None = None

    @classmethod
    def blank(cls, rows: Rows, variant: int) -> Self:
        if variant != ART2A or not rows.dense.size:
            return cls(recent=np.empty(0))
        return cls(None, True, np.empty(0), float(lengths_of(rows).mean()) / 2, np.empty(0))

    @classmethod
    def fit(
        cls, rows: Rows, variant: int, held_out: Doubles, winners: Array, full: bool, rate: float
    ) -> Self:
        """`held_out` are gaps from `held_out_gaps`, and `winners` the rows' final units."""
        few = len(held_out) < ENOUGH_ROWS
        recent = np.empty(0) if few else None
        if variant != ART2A or not rows.dense.size:
            return cls(novelty_threshold(held_out, rate), full or few, recent=recent)
        lengths, units = lengths_of(rows)[winners >= 0], winners[winners >= 0]
        hits = np.bincount(units)
        means = np.bincount(units, lengths).astype(np.float64) / hits
        # What the deviation would be had the row been left out of its unit's mean.
        others = np.where(hits > 1, hits - 1, np.nan)
        deviations = np.abs(lengths - means[units]) * (hits / others)[units]
        least = float(lengths.mean()) * (0.5 if few or hits.max() == 1 else 0.001)
        leeway = max(least, novelty_threshold(deviations, rate / 2) or 0.0)
        return cls(novelty_threshold(held_out, rate / 2), full or few, means, leeway, recent)

    def of(
        self, rows: Rows, assignments: Assignments, unknown: Array | float, rated: Doubles | None
    ) -> Doubles:
        """`rated` is a detector's novelty for the rows, which then stands in for their gaps."""
        gaps = relative(with_unknown(assignments.errors, unknown), None)
        novelty = gaps / (1 + gaps) if self.gap is None else relative(gaps, self.gap + SLACK)
        if rated is not None:
            novelty = rated
        elif self.lengths is not None and self.leeway is not None:
            deviations = np.abs(lengths_of(rows) - self.lengths[assignments.nearest])
            novelty = np.maximum(novelty, relative(deviations, self.leeway))
        unplaced = (assignments.taken < 0) & self.by_vigilance
        return np.where(unplaced, np.maximum(novelty, 1 + SLACK + gaps), novelty)


def with_unknown(gaps: Array, unknown: Array | float) -> Array:
    """ART-2A's gaps, one less the cosine, if rows have this share of their squares elsewhere."""
    return np.asarray(gaps + (1 - gaps) * (1 - np.sqrt(1 - unknown)))


def late_rows(rows: int) -> int:
    """How many rows at the end of the first pass count as held out."""
    return max(rows // 3, min(rows // 2, 30))


def held_out_gaps(first_pass: Assignments, order: Longs, shuffled: bool) -> Doubles:
    late = np.arange(len(order)) >= len(order) - late_rows(len(order))
    if not shuffled:
        # In sorted data each group's first row is far from all before it, but no longer strange.
        units, firsts, hits = np.unique(first_pass.taken[order], True, return_counts=True)
        late[firsts[(hits > 1) & (units >= 0)]] = False
    return first_pass.errors[order[late]]


def lengths_of(rows: Rows) -> Array:
    return np.asarray(np.sqrt(np.einsum("rc,rc->r", rows.dense, rows.dense, dtype=np.float64)))
