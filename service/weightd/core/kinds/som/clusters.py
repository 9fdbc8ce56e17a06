"""Regions of similar units, by Ward's method over the lattice's edges."""

import numpy as np

from weightd.core.arrays import Array, Doubles, Floats2D, Ints, Ints2D
from weightd.core.compiled import reordering_kernel, step
from weightd.core.kinds.som.lattice import Lattice

_MOST_CHOSEN = 20
_CLEAR_JUMP = 1.7
# Units without rows lie between groups. They join a side, and hardly move it.
_EMPTY_MASS = 0.01


@step
def _cost(centers: Floats2D, mass: Doubles, a: int, b: int) -> float:
    total = np.float32(0)
    for column in range(centers.shape[1]):
        difference = centers[a, column] - centers[b, column]
        total += difference * difference
    return float(total * mass[a] * mass[b] / (mass[a] + mass[b]))


@reordering_kernel
def merge(centers: Floats2D, mass: Doubles, edges: Ints2D, pairs: Ints2D, costs: Doubles) -> None:
    """Join the two adjacent regions that add the least squared error, until one is left.

    Each join is recorded as (kept, absorbed) with its cost. The other arguments are used up.
    """
    live, prices = len(edges), np.empty(len(edges))
    seen = np.full(len(centers), -1)
    for edge in range(live):
        prices[edge] = _cost(centers, mass, edges[edge, 0], edges[edge, 1])
    for join in range(len(pairs)):
        cheapest, price = 0, prices[0]
        for edge in range(live):
            if prices[edge] < price:
                cheapest, price = edge, prices[edge]
        kept, absorbed = edges[cheapest, 0], edges[cheapest, 1]
        pairs[join, 0], pairs[join, 1], costs[join] = kept, absorbed, price
        mass[kept] += mass[absorbed]
        share = np.float32(mass[absorbed] / mass[kept])
        for column in range(centers.shape[1]):
            centers[kept, column] += share * (centers[absorbed, column] - centers[kept, column])
        seen[kept] = seen[absorbed] = join
        for edge in range(live - 1, -1, -1):
            a, b = edges[edge, 0], edges[edge, 1]
            if (a != kept) & (a != absorbed) & (b != kept) & (b != absorbed):
                continue
            other = b if (a == kept) | (a == absorbed) else a
            if seen[other] == join:
                live -= 1
                edges[edge, 0], edges[edge, 1] = edges[live, 0], edges[live, 1]
                prices[edge] = prices[live]
            else:
                seen[other], edges[edge, 0], edges[edge, 1] = join, kept, other
                prices[edge] = _cost(centers, mass, kept, other)


def cluster_units(weights: Floats2D, hits: Array, lattice: Lattice, count: int | None) -> Ints:
    """Each unit's cluster. Clusters are connected, and numbered by their first unit."""
    units = lattice.size
    pairs, costs = np.empty((units - 1, 2), np.int32), np.empty(units - 1)
    merge(weights.T.copy(), hits + _EMPTY_MASS, lattice.edges.copy(), pairs, costs)
    roots = list(range(units))
    for kept, absorbed in pairs[: units - (count or _natural_count(costs))][::-1].tolist():
        roots[absorbed] = roots[kept]
    numbers = {root: number for number, root in enumerate(dict.fromkeys(roots))}
    return np.array([numbers[root] for root in roots], np.int32)


def _natural_count(costs: Doubles) -> int:
    """The count at which one more join costs the most, compared with any join before it."""
    units = len(costs) + 1
    last = np.maximum.accumulate(costs)[::-1][: min(_MOST_CHOSEN, units // 2 + 1)]
    if len(last) < 2 or last[0] == 0:
        return 1 + int(last.any())
    jumps = last[:-1] / (last[1:] + 1e-4 * last[0])
    # Cutting a smooth sheet in two gives a jump, so a count must explain much of the spread too.
    jumps[np.cumsum(costs[::-1])[: len(jumps)] < costs.sum() / 3] = 0
    if jumps.max() < _CLEAR_JUMP:
        # No count stands out, as with most texts: give regions of a readable size.
        return min(max(round((units / 2) ** 0.5), 2), _MOST_CHOSEN)
    return 2 + int(jumps.argmax())
