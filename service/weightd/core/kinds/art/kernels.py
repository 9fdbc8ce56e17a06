"""Presenting rows to ART units, one at a time. One kernel serves all variants, and answers too.

A row x goes to the unit w with the highest choice value whose match reaches the vigilance, or else
opens a new one. With ∧ the minimum and |·| the sum:

    variant  choice                   match          learning
    fuzzy    |x ∧ w| / (alpha + |w|)  |x ∧ w| / |x|  w = rate × (x ∧ w) + (1 - rate) × w
    art1     the same, on bits        the same       w = x ∧ w
    art2a    cos(x, w)                the same       w = rate × x + (1 - rate) × w, at length 1
    gaussian 1 - Σ (x - w)²           the same       w = the mean of its rows

The sources are Carpenter and Grossberg (1987) for ART1, and Carpenter, Grossberg and Rosen (1991)
for Fuzzy ART and ART-2A. `gaussian` takes whitened rows, and so is Williamson's (1996) with one
covariance for all units. With labels, a wrong unit raises the vigilance to its match, as in ARTMAP.

Weights are features × units, so that an entry of a row meets all units in vector registers. Only a
row's entries other than zero are visited, whether it came dense or sparse.

A Fuzzy ART unit is kept as its box, from `weights` to `highs`. With complement coding, the weights'
sum is p - size, and the overlap with a row is that less the row's city-block gap from the box. This
form needs no complements and holds outside [0, 1] as well.
"""

from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Doubles, Flags, Floats, Floats2D, Ints, Longs
from weightd.core.compiled import kernel, step
from weightd.core.features.matrix import Sparse

ART2A, FUZZY, ART1, GAUSSIAN = range(4)
#: A match this close to the vigilance passes, or rounding would part equal rows at vigilance 1.
SLACK = 2e-6
#: Entries are taken four at a time, which saves three in four trips to the units' sums.
_GROUP = 4
_LANES = 16
_ZERO = np.float32(0)
_LAST = -(2**63)


class Rule(NamedTuple):
    variant: int
    vigilance: float
    alpha: float
    rate: float


class Rows(NamedTuple):
    """`codes` are labels' places, or -1. Only Fuzzy ART takes NaN in `dense`."""

    dense: Floats2D
    terms: Sparse
    codes: Ints


class Units(NamedTuple):
    """Room for units, of which the first so many are in use and the others are all zero."""

    weights: Floats2D
    #: Has no rows unless the variant is fuzzy.
    highs: Floats2D
    #: ART-2A: the weights' length. Fuzzy: the sum of the box's sides. ART1: the weights' sum.
    #: Gaussian: the weights' sum of squares.
    sizes: Doubles
    #: Fuzzy: the gap from a row of zeros.
    bases: Doubles
    #: Fuzzy and ART1: how many features a row of zeros would change. Gaussian: rows learned.
    supports: Longs
    #: Fuzzy: whether the box may reach below 0.
    signed: Flags
    codes: Ints
    #: Labelled rows won. Of labelled units that tie, the one with most gives the answer.
    votes: Longs


class Assignments(NamedTuple):
    """Each row's units and match, before it was learned. Units are -1 where there is none."""

    #: The unit with the highest choice value, whatever the vigilance.
    nearest: Ints
    #: The same among labelled units.
    labelled: Ints
    #: The unit that resonated, or that the row opened.
    taken: Ints
    #: The match with the nearest unit.
    matches: Doubles
    #: Fuzzy: the gap from the nearest box, per feature. Otherwise 1 - match.
    errors: Doubles


@step
def _gather(dense: Floats2D, terms: Sparse, row: int, places: Ints, values: Floats) -> int:
    """List a row's entries, followed by zeros that fill the last group."""
    free = np.uint64(0)  # Unsigned, which spares each store a test for a negative index.
    for column in range(dense.shape[1]):
        x = dense[row, column]
        places[free], values[free] = column, x
        free += np.uint64(x != 0)
    entries = int(np.int64(free))
    for at in range(terms.starts[row], terms.starts[row + 1]):
        places[entries], values[entries] = terms.indices[at] + dense.shape[1], terms.values[at]
        entries += 1
    for at in range(entries, entries + _GROUP):
        places[at], values[at] = 0, 0
    return entries


@step
def _is_whole(values: Floats, entries: int) -> bool:
    missing = 0
    for at in range(entries):
        missing += np.isnan(values[at])
    return missing == 0


@kernel
def _add_gaps(
    lows: Floats2D, highs: Floats2D, places: Ints, values: Floats, entries: int, sums: Floats
) -> None:
    """Add each side's gap from x, less its gap from 0. A missing x fails both tests: no gap."""
    for at in range(entries):
        feature, x = places[at], values[at]
        for unit in range(len(sums)):
            low, high = lows[feature, unit], highs[feature, unit]
            above = (x if x > high else high) - (high if high > _ZERO else _ZERO)
            below = (x if x < low else low) - (low if low < _ZERO else _ZERO)
            sums[unit] += above - below


@step
def _shared(x: np.float32, low: np.float32, high: np.float32) -> np.float32:
    return (low if low < x else x) + (high if high < x else x)


@kernel
def _add_plain_gaps(
    lows: Floats2D, highs: Floats2D, places: Ints, values: Floats, entries: int, sums: Floats
) -> None:
    """The same in half the operations, if no cell is missing and no box reaches below 0."""
    for at in range(0, entries, _GROUP):
        a, b, c, d = places[at], places[at + 1], places[at + 2], places[at + 3]
        w, x, y, z = values[at], values[at + 1], values[at + 2], values[at + 3]
        total = (w + x) + (y + z)
        for unit in range(len(sums)):
            first = _shared(w, lows[a, unit], highs[a, unit])
            second = _shared(x, lows[b, unit], highs[b, unit])
            third = _shared(y, lows[c, unit], highs[c, unit])
            fourth = _shared(z, lows[d, unit], highs[d, unit])
            sums[unit] += total - ((first + second) + (third + fourth))


@kernel
def _add_products(
    weights: Floats2D, places: Ints, values: Floats, entries: int, sums: Floats
) -> None:
    for at in range(0, entries, _GROUP):
        a, b, c, d = places[at], places[at + 1], places[at + 2], places[at + 3]
        w, x, y, z = values[at], values[at + 1], values[at + 2], values[at + 3]
        for unit in range(len(sums)):
            first = w * weights[a, unit] + x * weights[b, unit]
            sums[unit] += first + (y * weights[c, unit] + z * weights[d, unit])


@step
def _squares(values: Floats, entries: int) -> float:
    squares = 0.0
    for at in range(entries):
        squares += np.float64(values[at]) ** 2
    return squares


@step
def _normalize(values: Floats, entries: int) -> None:
    squares = _squares(values, entries)
    for at in range(entries):
        values[at] /= np.sqrt(squares)


@step
def _box_gap(base: float, size: float, change: np.float32) -> float:
    # Inside a box the two cancel, but for rounding that must not decide between nested boxes.
    gap = base + np.float64(change)
    return gap if gap > SLACK * (base + size) else 0.0


@step
def _rank(choice: float) -> int:
    """An integer that sorts as the float does. Only integer maxima run in vector registers."""
    bits = np.float64(choice + 0.0).view(np.int64)
    return int(bits ^ ((bits >> 63) & ~_LAST))


@step
def _score(
    units: Units,
    rule: Rule,
    sums: Floats,
    values: Floats,
    entries: int,
    matches: Doubles,
    choices: Longs,
) -> None:
    """Each unit's match and ranked choice value, from the sums over a row's entries."""
    sizes, bases, width = units.sizes, units.bases, len(units.weights)
    if rule.variant == FUZZY:
        share = 1 / width
        for unit in range(len(sums)):
            weight = width - sizes[unit]
            overlap = weight - _box_gap(bases[unit], sizes[unit], sums[unit])
            matches[unit] = overlap * share
            choices[unit] = _rank(overlap / (rule.alpha + (weight if weight > 0 else 0.0)))
    elif rule.variant == GAUSSIAN:
        squares = _squares(values, entries)
        for unit in range(len(sums)):
            matches[unit] = 1 - (squares - 2 * np.float64(sums[unit]) + sizes[unit])
            choices[unit] = _rank(matches[unit])
    elif not entries:
        # A row of zeros has no direction and no bits: it is like an empty unit and no other.
        for unit in range(len(sums)):
            matches[unit] = choices[unit] = sizes[unit] == 0
    elif rule.variant == ART2A:
        for unit in range(len(sums)):
            matches[unit] = sums[unit] / (sizes[unit] if sizes[unit] else 1.0)
            choices[unit] = _rank(matches[unit])
    else:
        for unit in range(len(sums)):
            matches[unit] = sums[unit] / entries
            choices[unit] = _rank(sums[unit] / (rule.alpha + sizes[unit]))


@kernel
def _best(matches: Doubles, choices: Longs, count: int, least: float) -> int:
    """The first unit with the highest choice value among those that match by `least`, or -1."""
    highest, best = _LAST, count
    for unit in range(count):
        choice = choices[unit]
        highest = max(highest, choice if matches[unit] >= least else _LAST)
    if highest == _LAST:
        return -1
    for unit in range(count):
        best = min(best, unit if (choices[unit] == highest) & (matches[unit] >= least) else count)
    return best


@step
def _best_labelled(choices: Longs, count: int, votes: Longs) -> int:
    best, highest, most = -1, _LAST, 0
    for unit in range(count):
        if choices[unit] >= highest and votes[unit] > (most if choices[unit] == highest else 0):
            best, highest, most = unit, choices[unit], votes[unit]
    return best


@step
def _search(
    matches: Doubles, choices: Longs, count: int, codes: Ints, code: int, first: int, least: float
) -> int:
    """The unit that resonates, starting from the nearest. Match tracking is MT-: ties pass."""
    unit = first
    while unit >= 0:
        if matches[unit] >= least:
            if code < 0 or codes[unit] < 0 or codes[unit] == code:
                break
            least, choices[unit] = matches[unit], _LAST
        unit = _best(matches, choices, count, least)
    return unit


@step
def _distance_from_zero(low: float, high: float) -> float:
    return max(low, -high, 0.0)


@kernel
def _learn_intersection(
    units: Units, unit: int, rule: Rule, places: Ints, values: Floats, entries: int, listed: Flags
) -> None:
    """Fuzzy ART and ART1 learning: stretch the box toward a row, or drop the bits that it lacks."""
    lows, fuzzy = units.weights, rule.variant == FUZZY
    highs = units.highs if fuzzy else lows
    met = 0
    for at in range(entries):
        listed[places[at]] = True
        met += (lows[places[at], unit] > 0) | (highs[places[at], unit] < 0)
    # Features where the row is zero cost a sweep, which most rows of a text can be spared.
    swept = len(lows) if met < units.supports[unit] else 0
    size, base, support = units.sizes[unit], units.bases[unit], units.supports[unit]
    for at in range(0 if fuzzy else entries, entries + swept):
        feature, x = (places[at], values[at]) if at < entries else (at - entries, _ZERO)
        if at >= entries and listed[feature]:
            continue
        low, high = np.float64(lows[feature, unit]), np.float64(highs[feature, unit])
        if x < low:
            lows[feature, unit] = x + (1 - rule.rate) * (low - x)
            units.signed[unit] |= x < 0
        elif x > high:
            highs[feature, unit] = x + (1 - rule.rate) * (high - x)
        else:
            continue
        new_low, new_high = np.float64(lows[feature, unit]), np.float64(highs[feature, unit])
        before, after = _distance_from_zero(low, high), _distance_from_zero(new_low, new_high)
        size += (new_high - new_low) - (high - low) if fuzzy else new_low - low
        base += after - before
        support += (after > 0) - (before > 0)
    units.sizes[unit], units.bases[unit], units.supports[unit] = size, base, support
    for at in range(entries):
        listed[places[at]] = False


@kernel
def _learn_direction(
    units: Units, unit: int, rate: float, places: Ints, values: Floats, entries: int
) -> None:
    """ART-2A learning. Weights grow in place of shrinking the old ones, so zeros cost nothing."""
    weights, length = units.weights, units.sizes[unit]
    if rate == 1 or length > 1e12:
        for feature in range(len(weights)):
            weights[feature, unit] *= 1 / length if rate < 1 and length else 0.0
        length = 1.0 if rate < 1 else 0.0
    gain, squares = length * rate / (1 - rate) if length else 1.0, length**2
    for at in range(entries):
        old = np.float64(weights[places[at], unit])
        weights[places[at], unit] = old + gain * values[at]
        squares += np.float64(weights[places[at], unit]) ** 2 - old**2
    units.sizes[unit] = np.sqrt(squares)


@kernel
def _learn_mean(units: Units, unit: int, places: Ints, values: Floats, entries: int) -> None:
    weights, share, squares = units.weights, 1 / (units.supports[unit] + 1), 0.0
    for feature in range(len(weights)):
        weights[feature, unit] *= 1 - share
    for at in range(entries):
        weights[places[at], unit] += share * values[at]
    for feature in range(len(weights)):
        squares += np.float64(weights[feature, unit]) ** 2
    units.sizes[unit], units.supports[unit] = squares, units.supports[unit] + 1


@kernel
def _commit_unit(
    units: Units, unit: int, near: int, variant: int, places: Ints, values: Floats, entries: int
) -> None:
    """Copy a row into a spare unit. Its missing cells are taken from the middle of `near`."""
    for at in range(entries):
        feature, x = places[at], values[at]
        if np.isnan(x):
            x = (units.weights[feature, near] + units.highs[feature, near]) / np.float32(2)
        units.weights[feature, unit] = x
        if variant == FUZZY:
            units.highs[feature, unit] = x
            units.signed[unit] |= x < 0
        units.bases[unit] += abs(x)
        units.supports[unit] += x != 0
    if variant == GAUSSIAN:
        units.sizes[unit], units.supports[unit] = _squares(values, entries), 1
    elif variant != FUZZY:
        units.sizes[unit] = entries if variant == ART1 else min(entries, 1)


@kernel
def present(
    rows: Rows, order: Longs, units: Units, count: int, most: int, rule: Rule, out: Assignments
) -> tuple[int, int]:
    """Match the rows in `order` against `count` units, and learn them unless the rate is 0.

    Units are opened up to `most`. Returns how many rows were done and how many units there are:
    it stops early when it needs more room. The first unit's row must have no missing cell.
    """
    width, room = units.weights.shape
    places, values = np.empty(width + _GROUP, np.int32), np.empty(width + _GROUP, np.float32)
    listed, all_sums = np.zeros(width, np.bool_), np.empty(room, np.float32)
    matches, choices = np.empty(room), np.empty(room, np.int64)
    voted, signed = units.votes.any(), units.signed.any()
    for done in range(len(order)):
        row = order[done]
        entries, code = _gather(rows.dense, rows.terms, row, places, values), rows.codes[row]
        # Spare units fill the last register, which is faster than a scalar remainder.
        sums = all_sums[: (count + _LANES - 1) // _LANES * _LANES]
        for unit in range(len(sums)):
            sums[unit] = 0
        if rule.variant == ART2A:
            _normalize(values, entries)
        if rule.variant == FUZZY and not signed and _is_whole(values, entries):
            _add_plain_gaps(units.weights, units.highs, places, values, entries, sums)
        elif rule.variant == FUZZY:
            _add_gaps(units.weights, units.highs, places, values, entries, sums)
        else:
            _add_products(units.weights, places, values, entries, sums)
        _score(units, rule, sums, values, entries, matches, choices)

        near = _best(matches, choices, count, -np.inf)
        labelled = _best_labelled(choices, count, units.votes) if voted else -1
        near = labelled if labelled >= 0 and units.votes[near] else near
        out.nearest[row], out.labelled[row] = near, labelled
        out.matches[row] = matches[near] if near >= 0 else np.nan
        out.errors[row] = 1 - out.matches[row]
        if rule.variant == FUZZY and near >= 0:
            out.errors[row] = _box_gap(units.bases[near], units.sizes[near], sums[near]) / width

        unit = _search(matches, choices, count, units.codes, code, near, rule.vigilance - SLACK)
        if rule.rate and unit >= 0:
            if rule.variant == ART2A:
                _learn_direction(units, unit, rule.rate, places, values, entries)
            elif rule.variant == GAUSSIAN:
                _learn_mean(units, unit, places, values, entries)
            elif rule.variant == ART1 or _box_gap(units.bases[unit], units.sizes[unit], sums[unit]):
                _learn_intersection(units, unit, rule, places, values, entries, listed)
        elif rule.rate and count < most:
            if count == room:
                return done, count
            unit, count = count, count + 1
            _commit_unit(units, unit, near, rule.variant, places, values, entries)
        if rule.rate and unit >= 0:
            units.codes[unit] = max(code, units.codes[unit])
            signed |= units.signed[unit]
        out.taken[row] = unit
    return len(order), count
