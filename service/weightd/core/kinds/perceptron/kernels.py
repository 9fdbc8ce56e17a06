"""The row-by-row loops: scoring, and one epoch of each learning rule.

An epoch returns the sums of the rows' errors and losses, each taken before the row was learned,
and its distance from convergence, where 0 means that another epoch would change nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Array, Doubles, Floats, Floats2D, Ints, Ints2D, Longs
from weightd.core.compiled import borrowed, kernel, prefetch, reordering_kernel, step
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.perceptron.layer import Layer

#: What the units are asked for: the largest names the label, each says yes or no, each is a number.
ONE_OF, EACH, VALUES = range(3)
#: Losses.
HINGE, LOGISTIC, SQUARED = range(3)
# How many features before their turn weights are fetched from memory.
_AHEAD = 12
# Rounds the corner that the loss has where two rivals tie.
_SMOOTHING = 0.1
# So many scores are compared at once in the search for the best.
_BLOCK = 64
_FEWEST_DENSE = 32


class Problem(NamedTuple):
    """Rows and their answers. `truth` lists a row's right units with 1, or each unit's target.

    A row's features are those in `dense`, which may have no columns, and then those in `rows`.
    """

    dense: Floats2D
    rows: Sparse
    truth: Sparse
    sample_weight: Floats
    goal: int
    loss: int

    @classmethod
    def of(
        cls, matrix: Matrix, fill: Array, truth: Sparse, weight: Floats, goal: int, loss: int
    ) -> Problem:
        """Few or mostly empty columns are quicker as part of the sparse rows."""
        sample = matrix.dense[:: 1 + len(matrix) // 64]
        if sample.shape[1] >= _FEWEST_DENSE and 4 * np.count_nonzero(sample) > sample.size:
            parts = matrix.filled(fill), matrix.terms or Sparse.empty(len(matrix))
        else:
            parts = np.empty((len(matrix), 0), np.float32), matrix.sparse(fill)
        return cls(*parts, truth, weight, goal, loss)

    @property
    def matrix(self) -> Matrix:
        return Matrix(self.dense, self.rows)

    def lengths(self) -> Doubles:
        """Each row's squared length."""
        of_terms = squared_lengths(self.rows.starts, self.rows.values)
        return np.asarray(of_terms + np.vecdot(self.dense, self.dense))


class _Work(NamedTuple):
    """A layer while a kernel runs. Dense rows are quickest against `dense`, units × columns."""

    dense: Floats2D
    rest: Layer


class DualCoef(NamedTuple):
    """What `margin` has added so far: row `r` times `sizes[r, i]` to the unit `units[r, i]`."""

    units: Ints2D
    sizes: Floats2D


@step
def _prefetch_weights(weights: Floats2D, feature: int) -> None:
    prefetch(weights, feature * weights.shape[1])
    prefetch(weights, (feature + 1) * weights.shape[1] - 1)


@reordering_kernel
def squared_lengths(starts: Longs, values: Floats) -> Doubles:
    lengths = np.zeros(len(starts) - 1)
    for row in range(len(lengths)):
        total = 0.0
        for value in values[starts[row] : starts[row + 1]]:
            total += np.float64(value) * value
        lengths[row] = total
    return lengths


@reordering_kernel
def _score(weights: Floats2D, bias: Floats, indices: Ints, values: Floats, scores: Floats) -> None:
    if len(scores) == 1:
        total = bias[0]
        for i in range(len(indices)):
            total += values[i] * weights[np.uint32(indices[i]), 0]
        scores[0] = total
        return
    if len(scores) <= 4:
        # So few sums stay in registers. Those past the last unit repeat it.
        third, fourth = np.uint32(min(2, len(scores) - 1)), np.uint32(len(scores) - 1)
        one, two, three, four = bias[0], bias[1], bias[third], bias[fourth]
        for i in range(len(indices)):
            prefetch(weights, indices[min(i + 2 * _AHEAD, len(indices) - 1)] * len(scores))
            a, at_a = np.uint32(indices[i]), values[i]
            one, two = one + at_a * weights[a, 0], two + at_a * weights[a, 1]
            three, four = three + at_a * weights[a, third], four + at_a * weights[a, fourth]
        scores[0], scores[1], scores[third], scores[fourth] = one, two, three, four
        return
    for unit in range(len(scores)):
        scores[unit] = bias[unit]
    # Four features at a time: a quarter of the stores, and four cache misses under way at once.
    whole = len(indices) // 4 * 4
    for i in range(0, whole, 4):
        for ahead in range(i + _AHEAD, min(i + _AHEAD + 4, len(indices))):
            _prefetch_weights(weights, indices[ahead])
        a, b = np.uint32(indices[i]), np.uint32(indices[i + 1])
        c, d = np.uint32(indices[i + 2]), np.uint32(indices[i + 3])
        at_a, at_b, at_c, at_d = values[i], values[i + 1], values[i + 2], values[i + 3]
        for unit in range(len(scores)):
            pair = at_a * weights[a, unit] + at_b * weights[b, unit]
            scores[unit] += pair + at_c * weights[c, unit] + at_d * weights[d, unit]
    for i in range(whole, len(indices)):
        a, at_a = np.uint32(indices[i]), values[i]
        for unit in range(len(scores)):
            scores[unit] += at_a * weights[a, unit]


@reordering_kernel
def _add(weights: Floats2D, indices: Ints, values: Floats, sizes: Floats) -> None:
    """Add the row to each unit, times that unit's size."""
    changed = 0
    for unit in range(len(sizes)):
        changed += sizes[unit] != 0
    if changed > 4 + len(sizes) // 8:
        for i in range(len(indices)):
            feature, value = np.uint32(indices[i]), values[i]
            for unit in range(len(sizes)):
                weights[feature, unit] += value * sizes[unit]
    elif changed:
        for unit in range(len(sizes)):
            size = sizes[unit]
            if size != 0:
                for i in range(len(indices)):
                    weights[np.uint32(indices[i]), unit] += values[i] * size


@kernel
def _score_sparse(layer: Layer, indices: Ints, values: Floats, scores: Floats) -> None:
    weights, bias, starts, units = layer
    for i in range(len(indices)):
        prefetch(starts, indices[i])
    for i in range(len(indices)):
        for cell in range(starts[indices[i]], starts[indices[i] + 1], 16):
            prefetch(units, cell)
            prefetch(weights, cell)
    for unit in range(len(scores)):
        scores[unit] = bias[unit]
    for i in range(len(indices)):
        value = values[i]
        for cell in range(np.uint64(starts[indices[i]]), np.uint64(starts[indices[i] + 1])):
            scores[np.uint32(units[cell])] += value * weights[cell, 0]


@kernel
def _add_sparse(layer: Layer, indices: Ints, values: Floats, sizes: Floats) -> None:
    weights, _, starts, units = layer
    for i in range(len(indices)):
        value = values[i]
        for cell in range(np.uint64(starts[indices[i]]), np.uint64(starts[indices[i] + 1])):
            weights[cell, 0] += value * sizes[np.uint32(units[cell])]


@reordering_kernel
def _score_dense(weights: Floats2D, cells: Floats, scores: Floats) -> None:
    """Add to the scores. Four units at a time share the loads of the row."""
    whole = len(scores) // 4 * 4
    for unit in range(0, whole, 4):
        one = two = three = four = np.float32(0)
        for i in range(len(cells)):
            one, two = one + cells[i] * weights[unit, i], two + cells[i] * weights[unit + 1, i]
            three += cells[i] * weights[unit + 2, i]
            four += cells[i] * weights[unit + 3, i]
        scores[unit], scores[unit + 1] = scores[unit] + one, scores[unit + 1] + two
        scores[unit + 2], scores[unit + 3] = scores[unit + 2] + three, scores[unit + 3] + four
    for unit in range(whole, len(scores)):
        total = np.float32(0)
        for i in range(len(cells)):
            total += cells[i] * weights[unit, i]
        scores[unit] += total


@reordering_kernel
def _add_dense(weights: Floats2D, cells: Floats, sizes: Floats) -> None:
    for unit in range(len(sizes)):
        size = sizes[unit]
        for i in range(len(cells) if size != 0 else 0):
            weights[unit, i] += size * cells[i]


@kernel
def _transpose(source: Floats2D, target: Floats2D) -> None:
    for row in range(len(source)):
        for column in range(source.shape[1]):
            target[column, row] = source[row, column]


@step
def _opened(layer: Layer, problem: Problem) -> _Work:
    width = problem.dense.shape[1]
    dense = np.empty((len(layer.bias), width), np.float32)
    _transpose(layer.weights[:width], dense)
    return _Work(dense, Layer(layer.weights[width:], layer.bias, layer.starts, layer.units))


@step
def _row(rows: Sparse, row: int) -> tuple[Ints, Floats]:
    start, end = rows.starts[row], rows.starts[row + 1]
    return rows.indices[start:end], rows.values[start:end]


@step
def _next_above(scores: Floats, start: int, least: float) -> int:
    """The first unit from `start` on whose score is above `least`, or else the number of units."""
    bar = np.float32(least)
    while start + _BLOCK <= len(scores):
        # Counting runs in vector registers, and among many units few blocks have one.
        above = np.int32(0)
        for unit in range(_BLOCK):
            above = np.int32(above + (scores[np.uint64(start + unit)] > bar))
        if above:
            break
        start += _BLOCK
    while start < len(scores) and not scores[np.uint64(start)] > bar:
        start += 1
    return start


@step
def _rival(scores: Floats, right: int) -> int:
    """The best unit besides the right one."""
    best = 1 if right == 0 else 0
    unit = _next_above(scores, best + 1, scores[best])
    while unit < len(scores):
        if unit != right:
            best = unit
        unit = _next_above(scores, unit + 1, scores[best])
    return best


@kernel
def _error_and_loss(
    scores: Floats, units: Ints, values: Floats, goal: int, loss: int, wanted: Floats
) -> tuple[float, float]:
    """A row's error and loss. Fills `wanted` with each unit's target: -1 and 1 for no and yes."""
    for unit in range(len(wanted)):
        wanted[unit] = -1
    for i in range(len(units)):
        wanted[units[i]] = values[i]
    error = total = 0.0
    if goal == ONE_OF:
        own, rival = np.float64(scores[units[0]]), np.float64(scores[_rival(scores, units[0])])
        error = 0.0 if own > rival else 1.0
        if loss == HINGE:
            return error, max(0.0, 1 - (own - rival) / 2) ** 2
        if loss == LOGISTIC:
            for unit in range(len(scores)):
                total += math.exp(scores[unit] - max(own, rival))
            return error, math.log(total) + max(own, rival) - own
    for unit in range(len(scores)):
        score = np.float64(scores[unit])
        margin = score * wanted[unit]
        if goal == EACH and not margin > 0:
            error += 1 / len(scores)
        if loss == SQUARED:
            total += (score - wanted[unit]) ** 2
        elif loss == HINGE:
            total += max(0.0, 1 - margin) ** 2
        else:
            total += max(0.0, -margin) + math.log1p(math.exp(-abs(margin)))
    total /= len(scores)
    return total if goal == VALUES else error, total


@step
def _score_row(
    work: _Work, problem: Problem, row: int, scores: Floats, wanted: Floats
) -> tuple[float, float]:
    layer, (indices, values) = work.rest, _row(problem.rows, row)
    if len(layer.starts):
        _score_sparse(layer, indices, values, scores)
    else:
        _score(layer.weights, layer.bias, indices, values, scores)
    if work.dense.shape[1]:
        _score_dense(work.dense, problem.dense[row], scores)
    units, targets = _row(problem.truth, row)
    return _error_and_loss(scores, units, targets, problem.goal, problem.loss, wanted)


@step
def _add_row(work: _Work, problem: Problem, row: int, sizes: Floats) -> None:
    layer, (indices, values) = work.rest, _row(problem.rows, row)
    if work.dense.shape[1]:
        _add_dense(work.dense, problem.dense[row], sizes)
    if len(layer.starts):
        _add_sparse(layer, indices, values, sizes)
    else:
        _add(layer.weights, indices, values, sizes)


@step
def _learn(work: _Work, problem: Problem, row: int, sizes: Floats, bias_rate: float) -> None:
    _add_row(work, problem, row, sizes)
    for unit in range(len(sizes)):
        work.rest.bias[unit] += bias_rate * sizes[unit]


@kernel
def measure(layer: Layer, problem: Problem, order: Longs) -> tuple[float, float]:
    """The sums of some rows' errors and losses."""
    work = _opened(layer, problem)
    scores, wanted = np.empty_like(layer.bias), np.empty_like(layer.bias)
    errors = losses = 0.0
    for row in order:
        error, loss = _score_row(work, problem, row, scores, wanted)
        errors, losses = errors + error, losses + loss
    return errors, losses


@kernel
def _multiclass_step(
    scores: Floats, right: int, length: float, ridge: float, units: Ints, sizes: Floats
) -> None:
    """A row's best dual coefficients, which put the right unit 2 above its rivals less a slack.

    They sum to zero. `length` is the row's squared length, and `ridge` is 1 / (2 × its cost).
    """
    lead, last = scores[right] - 2.0, len(units) - 1
    # The slots after the first take the best rivals and their scores, in order.
    found, least = 0, lead
    unit = _next_above(scores, 0, least)
    while last and unit < len(scores):
        if unit != right:
            slot = found = min(found + 1, last)
            while slot > 1 and sizes[slot - 1] < scores[unit]:
                units[slot], sizes[slot] = units[slot - 1], sizes[slot - 1]
                slot -= 1
            units[slot], sizes[slot] = unit, scores[unit]
            least = sizes[last] if found == last else least
        unit = _next_above(scores, unit + 1, least)
    rivals, shortfall, gain = 0, 0.0, 0.0
    while rivals < found:
        behind = sizes[rivals + 1] - lead
        if behind <= (length + ridge) * gain:
            break
        rivals, shortfall = rivals + 1, shortfall + behind
        sizes[rivals] = behind
        gain = shortfall / (length + rivals * (length + ridge))
    for slot in range(rivals + 1, found + 1):
        units[slot], sizes[slot] = 0, 0
    units[0], sizes[0] = right, gain
    for slot in range(1, rivals + 1):
        sizes[slot] = ((length + ridge) * gain - sizes[slot]) / length


@kernel
def _independent_steps(
    scores: Floats, wanted: Floats, one_sided: bool, reach: float, units: Ints, sizes: Floats
) -> None:
    """Each unit's own step towards its target; the largest, if there are too few slots."""
    used = 0
    for unit in range(len(scores)):
        size = (wanted[unit] - scores[unit]) / reach
        if one_sided and size * wanted[unit] <= 0:
            continue
        slot = used
        if used < len(units):
            used += 1
        else:
            slot = 0
            for other in range(1, used):
                if abs(sizes[other]) < abs(sizes[slot]):
                    slot = other
        if abs(size) > abs(sizes[slot]):
            units[slot], sizes[slot] = unit, size


@kernel
def _prefetch_rows(rows: Sparse, truth: Sparse, later: int, soon: int) -> None:
    """Shuffled rows miss the cache, so fetch the offsets of `later` and the cells of `soon`."""
    prefetch(rows.starts, later)
    prefetch(truth.starts, later)
    prefetch(truth.indices, truth.starts[soon])
    prefetch(truth.values, truth.starts[soon])
    start = rows.starts[soon]
    for cell in range(start, min(rows.starts[soon + 1], start + 256), 16):
        prefetch(rows.indices, cell)
        prefetch(rows.values, cell)


@kernel
def margin_epoch(
    layer: Layer,
    problem: Problem,
    order: Longs,
    dual: DualCoef,
    lengths: Doubles,
    cost: float,
    bias_rate: float,
) -> tuple[float, float, float]:
    """One epoch of `rules.Margin`: replace each row's dual coefficients by the best ones now.

    The distance from convergence is the violation of the optimality conditions, over the slack.
    """
    layer, problem, dual = borrowed((layer, problem, dual))
    work = _opened(layer, problem)
    scores, wanted = np.empty_like(layer.bias), np.empty_like(layer.bias)
    change, slots = np.zeros_like(layer.bias), dual.units.shape[1]
    # The units that a row had coefficients for, and then those that it has now.
    changed = np.empty(2 * slots, np.int32)
    errors = losses = moved = total = 0.0
    for place, row in enumerate(order):
        if place + 4 < len(order):
            later = order[place + 4]
            _prefetch_rows(problem.rows, problem.truth, later, order[place + 2])
            prefetch(dual.units, later * dual.units.shape[1])
            prefetch(dual.sizes, later * dual.units.shape[1])
            prefetch(lengths, later)
            prefetch(problem.sample_weight, later)
        error, loss = _score_row(work, problem, row, scores, wanted)
        errors, losses = errors + error, losses + loss
        units, sizes = dual.units[row], dual.sizes[row]
        length, ridge = lengths[row] + bias_rate, 0.5 / (cost * problem.sample_weight[row])
        for slot in range(len(units)):
            scores[units[slot]] -= length * sizes[slot]
            change[units[slot]] -= sizes[slot]
            changed[slot], units[slot], sizes[slot] = units[slot], 0, 0
        if problem.goal == ONE_OF:
            right = problem.truth.indices[problem.truth.starts[row]]
            _multiclass_step(scores, right, length, ridge, units, sizes)
        else:
            _independent_steps(scores, wanted, problem.goal == EACH, length + ridge, units, sizes)
        for slot in range(len(units)):
            change[units[slot]] += sizes[slot]
            changed[slots + slot] = units[slot]
            total += abs(sizes[slot]) * ridge
        _add_row(work, problem, row, change)
        for unit in changed:
            layer.bias[unit] += bias_rate * change[unit]
            moved += abs(change[unit]) * (length + ridge)
            change[unit] = 0
    _transpose(work.dense, layer.weights)
    return errors, losses, moved / total if total else 0.0


@kernel
def remove_rows(
    layer: Layer, problem: Problem, order: Longs, dual: DualCoef, bias_rate: float
) -> None:
    """Remove all that some rows have added."""
    work = _opened(layer, problem)
    for row in order:
        change = np.zeros_like(layer.bias)
        for slot in range(dual.units.shape[1]):
            change[dual.units[row, slot]] -= dual.sizes[row, slot]
            dual.units[row, slot], dual.sizes[row, slot] = 0, 0
        _learn(work, problem, row, change, bias_rate)
    _transpose(work.dense, layer.weights)


@kernel
def _stationary_dual(
    scores: Floats,
    wanted: Floats,
    right: int,
    goal: int,
    ridge: float,
    units: Ints,
    sizes: Floats,
) -> None:
    """The coefficients with which `margin` would leave a row's scores as they are."""
    if goal == ONE_OF:
        _multiclass_step(scores, right, _SMOOTHING * ridge, ridge, units, sizes)
    else:
        _independent_steps(scores, wanted, goal == EACH, ridge, units, sizes)


@kernel
def impute_dual(layer: Layer, problem: Problem, dual: DualCoef, cost: float) -> None:
    """Give each row its `_stationary_dual`, for weights that another rule trained."""
    work = _opened(layer, problem)
    scores, wanted = np.empty_like(layer.bias), np.empty_like(layer.bias)
    for row in range(len(dual.units)):
        _score_row(work, problem, row, scores, wanted)
        right = problem.truth.indices[problem.truth.starts[row]] if problem.goal == ONE_OF else 0
        ridge = 0.5 / (cost * problem.sample_weight[row])
        _stationary_dual(
            scores, wanted, right, problem.goal, ridge, dual.units[row], dual.sizes[row]
        )


@kernel
def loss_slopes(scores: Floats2D, truth: Sparse, goal: int, slots: int) -> Floats2D:
    """Rows × units: how fast the margin rule's loss falls as each score rises."""
    slopes = np.zeros_like(scores)
    own, wanted = np.empty(scores.shape[1], np.float32), np.empty(scores.shape[1], np.float32)
    units, sizes = np.zeros(slots, np.int32), np.zeros(slots, np.float32)
    for row in range(len(scores)):
        for unit in range(len(own)):
            own[unit], wanted[unit] = scores[row, unit], -1
        right = 0
        for cell in range(truth.starts[row], truth.starts[row + 1]):
            right = truth.indices[cell]
            wanted[right] = truth.values[cell]
        _stationary_dual(own, wanted, right, goal, 0.5, units, sizes)
        for slot in range(slots):
            slopes[row, units[slot]] += sizes[slot]
            sizes[slot] = 0
    return slopes


@kernel
def margins(layer: Layer, problem: Problem, order: Longs) -> Floats:
    """How far each row is right: half its label's lead, or its least distance from zero."""
    work = _opened(layer, problem)
    scores, wanted = np.empty_like(layer.bias), np.empty_like(layer.bias)
    found = np.full(len(order), np.inf, np.float32)
    for place in range(len(order)):
        _score_row(work, problem, order[place], scores, wanted)
        if problem.goal == ONE_OF:
            right = problem.truth.indices[problem.truth.starts[order[place]]]
            found[place] = (scores[right] - scores[_rival(scores, right)]) / 2
        else:
            for unit in range(len(scores)):
                found[place] = min(found[place], scores[unit] * wanted[unit])
    return found


@kernel
def mistake_epoch(
    layer: Layer, problem: Problem, order: Longs, rate: float, delayed: Layer, clock: int
) -> tuple[float, float, float]:
    """Rosenblatt's rule. Unless it is empty, `delayed` gets each step times the rows before it."""
    layer, problem = borrowed((layer, problem))
    work = _opened(layer, problem)
    scores, wanted = np.empty_like(layer.bias), np.empty_like(layer.bias)
    change, late = np.empty_like(layer.bias), _opened(delayed, problem)
    errors = losses = 0.0
    for place in range(len(order)):
        row = order[place]
        error, loss = _score_row(work, problem, row, scores, wanted)
        errors, losses = errors + error, losses + loss
        if not error:
            continue
        size = rate * problem.sample_weight[row]
        for unit in range(len(change)):
            wrong = problem.goal == EACH and scores[unit] * wanted[unit] <= 0
            change[unit] = size * wanted[unit] * wrong
        if problem.goal == ONE_OF:
            right = problem.truth.indices[problem.truth.starts[row]]
            change[right], change[_rival(scores, right)] = size, -size
        _learn(work, problem, row, change, 1.0)
        if len(delayed.bias):
            for unit in range(len(change)):
                change[unit] *= clock + place
            _learn(late, problem, row, change, 1.0)
    _transpose(work.dense, layer.weights)
    _transpose(late.dense, delayed.weights)
    return errors, losses, 1.0 if errors else 0.0


@kernel
def _gradient_step(scores: Floats, wanted: Floats, goal: int, loss: int, rate: float) -> None:
    """Replace the scores by `rate` times the loss's negative gradient."""
    if goal == ONE_OF and loss == LOGISTIC:
        top, total = -np.inf, 0.0
        for unit in range(len(scores)):
            top = max(top, scores[unit])
        for unit in range(len(scores)):
            scores[unit] = math.exp(scores[unit] - top)
            total += scores[unit]
        for unit in range(len(scores)):
            slope = (wanted[unit] > 0) - scores[unit] / total
            # Tinier steps are lost in rounding, and subnormal numbers are slow.
            scores[unit] = rate * slope * (abs(slope) > 1e-12)
        return
    for unit in range(len(scores)):
        if loss == SQUARED:
            slope = 2.0 * (wanted[unit] - scores[unit])
        else:
            slope = wanted[unit] / (1 + math.exp(min(30.0, wanted[unit] * scores[unit])))
        scores[unit] = rate * slope / len(scores)


@kernel
def gradient_epoch(
    layer: Layer, problem: Problem, order: Longs, rate: float, batch_size: int
) -> tuple[float, float, float]:
    """Steepest descent on each batch's mean loss."""
    layer, problem = borrowed((layer, problem))
    work = _opened(layer, problem)
    changes, wanted = np.empty((batch_size, len(layer.bias)), np.float32), np.empty_like(layer.bias)
    errors = losses = 0.0
    for start in range(0, len(order), batch_size):
        size = min(batch_size, len(order) - start)
        for i in range(size):
            row = order[start + i]
            error, loss = _score_row(work, problem, row, changes[i], wanted)
            errors, losses = errors + error, losses + loss
            share = rate * problem.sample_weight[row] / size
            _gradient_step(changes[i], wanted, problem.goal, problem.loss, share)
        for i in range(size):
            _learn(work, problem, order[start + i], changes[i], 1.0)
    _transpose(work.dense, layer.weights)
    return errors, losses, 1.0
