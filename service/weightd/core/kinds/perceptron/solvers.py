"""Two ways to find what a lesson's rows add to the weights, each with their ordinary weight.

Both approach the optimum of the margin rule's objective, ½|w|² + cost × Σ weight × loss, and change
the layer in place.
"""

from typing import Any

import numpy as np

from weightd.core.arrays import Array, Floats, Floats2D
from weightd.core.kinds.perceptron import kernels
from weightd.core.kinds.perceptron.kernels import DualCoef, Layer, Problem
from weightd.core.kinds.perceptron.rules import slots_for
from weightd.core.online.rehearsal import Rehearsal

_PASSES = 2
_MOST_ITERATIONS, _MOST_TRIES, _TOLERANCE = 30, 8, 0.02


def solve_dual(
    layer: Layer,
    problem: Problem,
    rehearsal: Rehearsal,
    dual: DualCoef,
    rates: tuple[float, float],
    rng: np.random.Generator,
) -> None:
    """Coordinate ascent as in a run, over the new rows and the rehearsed ones.

    Texts share few terms, so the rows that were not sampled have little to say. `rates` are the
    cost and the bias's rate.
    """
    kernels.take_back(layer, problem, rehearsal.stale, dual, rates[1])
    lengths = kernels.squared_lengths(problem.rows.starts, problem.rows.values)
    sides = [rehearsal.new, rehearsal.rehearsed] * _PASSES
    order = np.concatenate([rng.permutation(rows) for rows in sides])
    kernels.margin_epoch(layer, problem, order, dual, lengths, *rates)


def solve_primal(
    layer: Layer, rows: Any, problem: Problem, pull: Floats2D, stiffness: Floats
) -> Floats2D:
    """Minimize ½ Σ stiffness × change² + Σ weight × loss + Σ pull × scores, by conjugate gradients.

    `pull` is what the stored rows pull with at the start. The weights were at rest under it, so
    only the lesson moves them, and a sample can stand for all rows (as in DANE, by Shamir, Srebro
    and Zhang, 2014). `rows` is dense or sparse; its last column is 1, for the bias. Returns the
    change of the weights.
    """
    weight, slots = problem.sample_weight[:, None], slots_for(problem.goal, len(layer.bias))
    scores, columns = rows @ np.vstack(layer), rows.T
    stiffness = stiffness[:, None]

    def force(scores: Array) -> Array:
        slopes = kernels.loss_slopes(scores, problem.truth, problem.goal, slots)
        return np.asarray(weight * slopes - pull)

    change = np.zeros((len(stiffness), len(layer.bias)), np.float32)
    pulling, step, least = force(scores), 1.0, 0.0
    direction, before, size_before = change, change, 1.0
    for _ in range(_MOST_ITERATIONS):
        downhill = columns @ pulling - stiffness * change
        scaled = downhill / stiffness
        size = _dot(downhill, scaled)
        if size <= (least := least or _TOLERANCE**2 * size):
            break
        # Polak and Ribière's direction, which starts afresh where the loss has bent.
        direction = scaled + max(0.0, (size - _dot(downhill, before)) / size_before) * direction
        if (slope := _dot(downhill, direction)) <= 0:
            direction, slope = scaled, size
        before, size_before, moves = scaled, size, rows @ direction
        spring, offset = _dot(stiffness * direction, direction), _dot(stiffness * change, direction)
        # The slope along the direction only falls. Find its zero by false position.
        low, high = (0.0, slope), None
        step = min(step, slope / spring)
        for _ in range(_MOST_TRIES):
            taken, pulling = step, force(scores + step * moves)
            left = _dot(pulling, moves) - offset - step * spring
            if abs(left) <= 0.1 * slope:
                break
            far = high if left > 0 and high else low
            low, high = ((step, left), high) if left > 0 else (low, (step, left))
            step += left * (step - far[0]) / (far[1] - left or left)
            step = min(max(step, low[0]), slope / spring)
        change, scores = change + taken * direction, scores + taken * moves
    layer.bias[:] += change[-1]
    return change[:-1]


def _dot(one: Array, other: Array) -> float:
    return float(np.vdot(one, other))
