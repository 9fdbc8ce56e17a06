"""Nearest points by matrix products, and the means of groups of points."""

import numpy as np
import scipy.sparse

from weightd.core.arrays import Array, Floats2D, Ints2D
from weightd.core.compiled import kernel
from weightd.core.threads import in_parallel, spans

# Distances in a block, which then stays in a core's cache.
_BLOCK_CELLS = 1 << 17


def nearest(points: Array, others: Array, base: Array | float = 0.0) -> Array:
    """For each point, the place of the other with the least squared distance plus its `base`."""
    return k_nearest(points, others, 1, base)[:, 0]


def k_nearest(points: Array, others: Array, count: int, base: Array | float = 0.0) -> Ints2D:
    """Points × `count` places among the others, nearest first."""
    against = np.ascontiguousarray(-2 * others.T, np.float32)
    squares = (np.vecdot(others, others) + base).astype(np.float32)
    found = np.empty((len(points), min(count, len(others))), np.int32)
    length = max(64, _BLOCK_CELLS // len(others))

    def search(part: slice) -> None:
        for start in range(part.start, part.stop, length):
            rows = slice(start, min(start + length, part.stop))
            scores = points[rows].astype(np.float32, copy=False) @ against
            scores += squares
            if found.shape[1] == 1:
                found[rows, 0] = scores.argmin(axis=1)
            else:
                _least(scores, found[rows])

    in_parallel(search, spans(len(points), 2 * length))
    return found


@kernel
def _least(scores: Floats2D, found: Ints2D) -> None:
    count = found.shape[1]
    best = np.empty(count, np.float32)
    for row in range(len(scores)):
        best[:], found[row], worst = np.inf, 0, np.float32(np.inf)
        for other in range(scores.shape[1]):
            score, place = scores[row, other], count - 1
            if score < worst:
                while place > 0 and best[place - 1] > score:
                    best[place], found[row, place] = best[place - 1], found[row, place - 1]
                    place -= 1
                best[place], found[row, place] = score, other
                worst = best[count - 1]


def members_of(codes: Array, count: int) -> scipy.sparse.csc_array:
    """Groups × points, with a 1 where the point is in the group."""
    cells = np.ones(len(codes), np.float32), codes, np.arange(len(codes) + 1)
    return scipy.sparse.csc_array(cells, (count, len(codes)))


def means_of(points: Array, codes: Array) -> tuple[Floats2D, Array]:
    """The mean of each group that has points, and the points' codes without the empty groups."""
    sizes = np.bincount(codes)
    codes, sizes = (np.cumsum(sizes > 0) - 1)[codes], sizes[sizes > 0]
    sums = members_of(codes, len(sizes)) @ points
    return (sums / sizes[:, None].astype(np.float32)).astype(np.float32, copy=False), codes


def k_means(points: Array, codes: Array, rounds: int) -> Array:
    """Lloyd's steps from these groups, for as long as none loses its last point."""
    for _ in range(rounds):
        means, before = means_of(points, codes)
        after = nearest(points, means)
        if (after == before).all() or not np.bincount(after, minlength=len(means)).all():
            return before
        codes = after
    return codes
