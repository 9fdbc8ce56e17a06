"""The loops that find winners and move units.

Weights are features × units, so that every inner loop runs along the units in vector registers.
Distances are sums of differences, which do not cancel as |x|² − 2x·w + |w|² does.
"""

from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Floats, Floats2D, Ints, Longs
from weightd.core.compiled import kernel, reordering_kernel, step
from weightd.core.features.matrix import Sparse

SQUARED, COSINE, MANHATTAN = range(3)


class Match(NamedTuple):
    """For each row, its best two units and its distance from the best.

    `activity` has the distances from all units, or no columns if they are not wanted.
    """

    first: Ints
    second: Ints
    distance: Floats
    activity: Floats2D

    def take(self, rows: slice | Array) -> Match:
        return Match(self.first[rows], self.second[rows], self.distance[rows], self.activity[rows])


@step
def _least(bits: Ints) -> int:
    """The first place of the least distance, given as the bits of float32 values.

    Floats from zero up sort as their bits do, and only an integer minimum is vectorized.
    """
    least = bits[0]
    for unit in range(len(bits)):
        least = min(least, bits[unit])
    place = beyond = np.int32(len(bits))
    for unit in range(len(bits)):
        place = min(place, np.int32(unit) if bits[unit] == least else beyond)
    return int(place)


@reordering_kernel
def _add_cells(dense: Floats2D, row: int, weights: Floats2D, metric: int, sums: Floats) -> bool:
    """Add the row's differences from each unit to `sums`, and say whether it has every cell."""
    complete, width, column = True, dense.shape[1], np.uint64(0)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    # Four columns at a time save three of four loads and stores of the sums.
    while metric != MANHATTAN and column + three < width:
        a, b = dense[row, column], dense[row, column + one]
        c, d = dense[row, column + two], dense[row, column + three]
        if np.isnan(a + b + c + d):
            break
        for unit in range(len(sums)):
            p, q = a - weights[column, unit], b - weights[column + one, unit]
            r, s = c - weights[column + two, unit], d - weights[column + three, unit]
            sums[unit] += p * p + q * q + r * r + s * s
        column += four
    for rest in range(column, np.uint64(width)):
        a = dense[row, rest]
        if np.isnan(a):
            complete = False
        elif metric == MANHATTAN:
            for unit in range(len(sums)):
                sums[unit] += abs(a - weights[rest, unit])
        else:
            for unit in range(len(sums)):
                sums[unit] += (a - weights[rest, unit]) * (a - weights[rest, unit])
    return complete


@reordering_kernel
def _renormalize(dense: Floats2D, row: int, weights: Floats2D, base: Floats, sums: Floats) -> None:
    """Correct squared distances as if each unit had length 1 on the cells that the row has."""
    lengths = base.copy()
    for column in range(dense.shape[1]):
        if not np.isnan(dense[row, column]):
            for unit in range(len(sums)):
                lengths[unit] += weights[column, unit] * weights[column, unit]
    for unit in range(len(sums)):
        twice_product = 1 + lengths[unit] - sums[unit]
        sums[unit] = 2 - (twice_product / np.sqrt(lengths[unit]) if lengths[unit] > 1e-8 else 0)


@reordering_kernel
def scan(
    dense: Floats2D, terms: Sparse, weights: Floats2D, base: Floats, metric: int, match: Match
) -> None:
    """Measure each row against every unit. `base` is a unit's distance from an empty text."""
    sums = np.empty_like(base)
    bits = sums.view(np.int32)
    for row in range(len(dense)):
        for unit in range(len(sums)):
            sums[unit] = base[unit]
        complete = _add_cells(dense, row, weights, metric, sums)
        if terms.width:
            for cell in range(terms.starts[row], terms.starts[row + 1]):
                value, term = terms.values[cell], np.uint64(dense.shape[1] + terms.indices[cell])
                if metric == MANHATTAN:
                    for unit in range(len(sums)):
                        sums[unit] += abs(value - weights[term, unit]) - abs(weights[term, unit])
                else:
                    for unit in range(len(sums)):
                        sums[unit] += value * (value - np.float32(2) * weights[term, unit])
        if metric == COSINE and not complete:
            _renormalize(dense, row, weights, base, sums)
        for unit in range(match.activity.shape[1]):
            match.activity[row, unit] = max(sums[unit], 0)
        match.first[row] = first = _least(bits)
        match.distance[row] = max(sums[first], 0)
        sums[first] = np.inf
        match.second[row] = _least(bits)


@reordering_kernel
def scan_pruned(dense: Floats2D, by_unit: Floats2D, bounds: Floats2D, match: Match) -> None:
    """Measure only the units whose lower bounds leave them a chance to be among the best two."""
    units = bounds.shape[1]
    bits, queue = bounds.view(np.int32), np.zeros(units + 8, np.uint32)
    for row in range(len(dense)):
        for place in range(2):
            queue[place] = queue[place + 2] = _least(bits[row])
            bounds[row, queue[place]] = np.inf
        first = second = np.int64(0)
        best = next_best = np.float32(np.inf)
        done, queued = 0, min(2, units)
        while done < queued:
            # Four units at a time share the row's loads, and wait for memory together.
            a, b, c, d = queue[done], queue[done + 1], queue[done + 2], queue[done + 3]
            to_a = to_b = to_c = to_d = np.float32(0)
            for column in range(dense.shape[1]):
                cell = dense[row, column]
                p, q = cell - by_unit[a, column], cell - by_unit[b, column]
                r, s = cell - by_unit[c, column], cell - by_unit[d, column]
                to_a, to_b, to_c, to_d = to_a + p * p, to_b + q * q, to_c + r * r, to_d + s * s
            for place in range(min(4, queued - done)):
                unit, total = np.int64(queue[done + place]), (to_a, to_b, to_c, to_d)[place]
                if total < best or (total == best and unit < first):
                    first, second, best, next_best = unit, first, total, best
                elif total < next_best or (total == next_best and unit < second):
                    second, next_best = unit, total
            if done == 0 and units > 2:
                queued = 4
                for other in range(units):
                    queue[np.uint64(queued)] = other
                    queued += bounds[row, other] <= next_best
                queue[queued : queued + 3] = a
            done += 4
        match.first[row], match.second[row], match.distance[row] = first, second, best


@kernel
def add_rows(
    dense: Floats2D,
    terms: Sparse,
    winners: Ints,
    start: int,
    stop: int,
    sums: Doubles2D,
    totals: Floats2D,
) -> None:
    """Add rows to their winners: cells to `sums` (units × columns), terms to their `totals`.

    Only winners from `start` up to `stop` count, and only cells that are not missing.
    """
    for row in range(len(dense)):
        unit = winners[row]
        if not start <= unit < stop:
            continue
        for column in range(dense.shape[1]):
            value = dense[row, column]
            sums[unit, column] += np.float32(0) if np.isnan(value) else value
        if terms.width:
            for cell in range(terms.starts[row], terms.starts[row + 1]):
                totals[terms.indices[cell], unit] += terms.values[cell]


@step
def _neighborhood(table: Floats2D, winner: int, rate: float, shares: Floats) -> None:
    """How far each unit moves towards a row of this winner."""
    rows, cols = (table.shape[0] // 2 + 1) // 2, (table.shape[1] + 1) // 2
    row, col = divmod(winner, cols)
    top, left = row % 2 * (2 * rows - 1) + rows - 1 - row, np.uint64(cols - 1 - col)
    for line in range(rows):
        start = np.uint64(line * cols)
        for place in range(np.uint64(cols)):
            shares[start + place] = np.float32(rate) * table[top + line, left + place]


@kernel
def neighborhoods(table: Floats2D, start: int, block: Floats2D) -> None:
    """Fill `block` with the neighbourhood function of each winner from `start` on."""
    for place in range(len(block)):
        _neighborhood(table, start + place, 1.0, block[place])


@reordering_kernel
def online_steps(
    dense: Floats2D, weights: Floats2D, table: Floats2D, rates: Floats, metric: int
) -> None:
    """The online rule, in place. For the cosine, rows and units have and keep length 1."""
    units = weights.shape[1]
    sums, shares = np.empty(units, np.float32), np.empty(units, np.float32)
    bits, nothing = sums.view(np.int32), np.zeros(units, np.float32)
    for row in range(len(dense)):
        sums[:] = 0
        if not _add_cells(dense, row, weights, metric, sums) and metric == COSINE:
            _renormalize(dense, row, weights, nothing, sums)
        _neighborhood(table, _least(bits), rates[row], shares)
        for column in range(dense.shape[1]):
            value = dense[row, column]
            if not np.isnan(value):
                for unit in range(units):
                    weights[column, unit] += shares[unit] * (value - weights[column, unit])
        if metric == COSINE:
            sums[:] = 1e-30
            for column in range(dense.shape[1]):
                for unit in range(units):
                    sums[unit] += weights[column, unit] * weights[column, unit]
            for unit in range(units):
                sums[unit] = np.float32(1) / np.sqrt(sums[unit])
            for column in range(dense.shape[1]):
                for unit in range(units):
                    weights[column, unit] *= sums[unit]


@reordering_kernel
def online_steps_on_products(
    products: Floats2D,
    gram: Floats2D,
    squares: Floats,
    table: Floats2D,
    rates: Floats,
    metric: int,
    kept: Floats,
) -> None:
    """The online rule for a block of rows, worked out on dot products alone.

    `products` is rows × units, `gram` rows × rows, and `squares` the units' squared lengths.
    Afterwards a unit is `kept` times its old self plus the rows weighted by `products`.
    """
    count, units = products.shape
    stays = np.empty((count, units), np.float32)
    sums, shares = np.empty(units, np.float32), np.empty(units, np.float32)
    bits, one, two = sums.view(np.int32), np.float32(1), np.float32(2)
    for row in range(count):
        own = gram[row, row]
        for unit in range(units):
            sums[unit] = max(own - two * products[row, unit] + squares[unit], np.float32(0))
        _neighborhood(table, _least(bits), rates[row], shares)
        for unit in range(units):
            share, stay = shares[unit], one - shares[unit]
            square = stay * (stay * squares[unit] + two * share * products[row, unit])
            square += share * share * own
            scale = one / np.sqrt(max(square, np.float32(1e-30))) if metric == COSINE else one
            squares[unit] = square * scale * scale
            stays[row, unit], products[row, unit] = stay * scale, share * scale
        for later in range(np.uint64(row + 1), np.uint64(count)):
            shared = gram[row, later]
            for unit in range(units):
                moved = products[row, unit] * shared
                products[later, unit] = stays[row, unit] * products[later, unit] + moved
    kept[:] = 1
    for row in range(count - 1, -1, -1):
        for unit in range(units):
            products[row, unit] *= kept[unit]
            kept[unit] *= stays[row, unit]


class Moves(NamedTuple):
    """Row `r` moves each of `units[starts[r]:starts[r + 1]]` by its share of the way."""

    starts: Longs
    units: Ints
    shares: Floats


@kernel
def unit_sizes(weights: Floats2D, absolute: bool) -> Floats:
    """Each unit's sum of squares or of sizes, to the same bits whichever others stand beside it."""
    sums = np.zeros(weights.shape[1], np.float32)
    for feature in range(len(weights)):
        for unit in range(len(sums)):
            weight = weights[feature, unit]
            sums[unit] += abs(weight) if absolute else weight * weight
    return sums


@kernel
def move_units(
    weights: Floats2D, dense: Floats2D, terms: Sparse, moves: Moves, moved: Ints
) -> None:
    """Row by row, skipping missing cells. `moved` lists each unit of `moves` once."""
    width = dense.shape[1]
    for row in range(len(dense)):
        for column in range(width):
            value = dense[row, column]
            for at in range(moves.starts[row], 0 if np.isnan(value) else moves.starts[row + 1]):
                unit = moves.units[at]
                weights[column, unit] += moves.shares[at] * (value - weights[column, unit])
    # Terms fade once for all rows; a row's own share fades by the rows after it.
    kept, shares = np.ones(weights.shape[1], np.float32), moves.shares.copy()
    for at in range(len(shares) - 1, -1, -1):
        shares[at] *= kept[moves.units[at]]
        kept[moves.units[at]] *= np.float32(1) - moves.shares[at]
    for feature in range(width, len(weights)):
        for unit in moved:
            faded = weights[feature, unit] * kept[unit]
            # Subnormal numbers are slow.
            weights[feature, unit] = faded if abs(faded) > 1e-18 else 0
    for row in range(len(dense)):
        for cell in range(terms.starts[row], terms.starts[row + 1]):
            feature, value = width + terms.indices[cell], terms.values[cell]
            for at in range(moves.starts[row], moves.starts[row + 1]):
                weights[feature, moves.units[at]] += shares[at] * value
