"""Running the kernel: rows in its form, room for units, passes until stable, and answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from weightd.core.arrays import Array, Doubles, Floats2D, Ints, Longs
from weightd.core.compiled import kernel
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.art.kernels import (
    ART1,
    ART2A,
    FUZZY,
    GAUSSIAN,
    Assignments,
    Rows,
    Rule,
    Units,
    present,
)
from weightd.core.kinds.art.settings import VariantParams
from weightd.core.threads import in_parallel, spans

VARIANTS = {"art2a": ART2A, "fuzzy": FUZZY, "art1": ART1, "gaussian": GAUSSIAN}
# An odd number of cache lines, so that a unit's weights do not all fall into the same cache set.
_FIRST_ROOM = 48
_WEIGHTS_A_THREAD = 2_000_000


def rule_of(params: VariantParams) -> Rule:
    numbers = params.vigilance or 0, params.alpha or 0, params.learning_rate
    return Rule(VARIANTS[params.variant], *map(float, numbers))


def rows_of(matrix: Matrix, variant: int, means: Array, codes: Ints | None = None) -> Rows:
    """Fuzzy ART skips a missing cell, ART-2A takes its column's mean, and ART1 takes it as 0."""
    dense, terms = matrix.dense, matrix.terms or Sparse.empty(len(matrix))
    if variant == ART1:
        dense, terms = dense > 0, terms._replace(values=np.ones_like(terms.values))
    elif variant == ART2A:
        dense = matrix.filled(means)
    codes = np.full(len(dense), -1, np.int32) if codes is None else codes
    return Rows(np.ascontiguousarray(dense, np.float32), terms, codes)


@kernel
def _sums(weights: Floats2D, squared: bool) -> Doubles:
    """Each unit's sum, to the same bits whichever others stand beside it."""
    sums = np.zeros(weights.shape[1])
    for feature in range(len(weights)):
        for unit in range(len(sums)):
            weight = np.float64(weights[feature, unit])
            sums[unit] += weight * weight if squared else weight
    return sums


def units_of(
    weights: Floats2D, highs: Floats2D, variant: int, votes: Array, hits: Array | None = None
) -> Units:
    """Stored weights (shared, not copied) and units × labels votes, as the kernel takes them."""
    count = weights.shape[1]
    from_zero = np.maximum(np.maximum(weights, -highs), 0) if variant == FUZZY else weights
    if variant == ART2A:
        sizes = np.sqrt(_sums(weights, True))
    elif variant == GAUSSIAN:
        sizes = _sums(weights, True)
    else:
        sizes = _sums(weights, False)
        sizes = _sums(highs, False) - sizes if variant == FUZZY else sizes
    totals = votes.sum(axis=1, dtype=np.int64)
    codes = np.where(totals, votes.argmax(axis=1), -1) if votes.size else np.full(count, -1)
    bases, supports = _sums(from_zero, False), np.count_nonzero(from_zero, axis=0)
    if variant == GAUSSIAN and hits is not None:
        supports = np.maximum(hits, 1)
    signed = weights.min(axis=0, initial=0) < 0
    return Units(weights, highs, sizes, bases, supports, signed, codes.astype(np.int32), totals)


def no_units(width: int, variant: int) -> Units:
    weights, highs = (np.zeros((n, 0), np.float32) for n in (width, width * (variant == FUZZY)))
    return units_of(weights, highs, variant, np.zeros((0, 0)))


def with_room(units: Units, room: int) -> Units:
    """A copy with spare units, up to `room` in all."""

    def widened(array: Array) -> Array:
        wider = np.zeros((*array.shape[:-1], room), array.dtype)
        wider[..., : array.shape[-1]] = array
        return wider

    roomy = Units._make(widened(np.asarray(array)) for array in units)
    roomy.codes[len(units.codes) :] = -1
    return roomy


def no_assignments(rows: int) -> Assignments:
    nearest, labelled, taken = np.full((3, rows), -1, np.int32)
    return Assignments(nearest, labelled, taken, np.full(rows, np.nan), np.full(rows, np.nan))


def assign(rows: Rows, order: Longs, units: Units, rule: Rule, count: int = 0) -> Assignments:
    """Assign the rows in `order` without learning. Units past a given `count` are spare."""
    assignments, frozen = no_assignments(len(rows.dense)), rule._replace(rate=0.0)
    count = count or len(units.sizes)
    entries = 1 + (rows.dense.size + len(rows.terms.values)) // max(len(rows.dense), 1)
    parts = spans(len(order), _WEIGHTS_A_THREAD // (entries * max(count, 1)))
    in_parallel(
        lambda part: present(rows, order[part], units, count, 0, frozen, assignments), parts
    )
    return assignments


@dataclass(eq=False)
class Learner:
    """Units that learn, at most `most` of them. `means` fill the first unit's missing cells."""

    units: Units
    rule: Rule
    most: int
    means: Array
    count: int = 0
    latest: Assignments = field(default_factory=lambda: no_assignments(0))

    def learn(self, rows: Rows, order: Longs) -> Assignments:
        """One pass over the rows in `order`."""
        self.latest = no_assignments(len(rows.dense))
        if not self.count and np.isnan(first := rows.dense[order[0]]).any():
            # Missing cells are taken from the nearest unit, and there is none yet.
            whole = rows._replace(dense=rows.dense.copy())
            whole.dense[order[0]] = Matrix(first).filled(self.means)
            self._present(whole, order[:1])
            order = order[1:]
        self._present(rows, order)
        return self.latest

    def _present(self, rows: Rows, order: Longs) -> None:
        while len(order):
            if self.count == len(self.units.sizes) < self.most:
                self.units = with_room(self.units, min(self.most, 2 * self.count + _FIRST_ROOM))
            done, self.count = present(
                rows, order, self.units, self.count, self.most, self.rule, self.latest
            )
            order = order[done:]

    def passes(self, rows: Rows, order: Longs, epochs: int) -> Iterator[int]:
        """Learn until a pass leaves every row in its unit. Yields how many rows each pass moved."""
        before = np.full(len(rows.dense), -1)
        for _ in range(epochs):
            taken = self.learn(rows, order).taken
            yield (moved := int(np.count_nonzero(taken != before)))
            if not moved:
                return
            before = taken

    def in_use(self) -> Longs:
        """The units that hold a row of the latest pass."""
        return np.flatnonzero(np.bincount(self.latest.taken + 1)[1:])

    def misses(self, rows: Rows, order: Longs) -> Array:
        """For each labelled row of `order`, whether its nearest unit had another label."""
        order = order[rows.codes[order] >= 0]
        nearest = self.latest.nearest[order]
        return np.asarray((nearest < 0) | (self.units.codes[nearest] != rows.codes[order]))
