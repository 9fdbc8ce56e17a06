"""Groups of rows, for a map's clusters and for the units that Gaussian ART starts with.

Ward's hierarchy of a sample gives a first cut. For a table, that cut's spread within groups is
whitened, and spectral clustering of the nearest neighbours in that metric follows groups of any
shape. For texts, soft k-means on directions refines the cut on more rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.cluster.hierarchy
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
import scipy.spatial.distance

from weightd.core.arrays import Array, Floats2D, unit_rows
from weightd.core.common.prototypes.neighbours import (
    k_means,
    k_nearest,
    means_of,
    members_of,
    nearest,
)
from weightd.core.common.prototypes.whitening import Whitening

#: The rows in the hierarchy, and so the most groups.
MOST_GROUPS = 1000
#: The principal axes on which groups are looked for.
TABLE_AXES, TEXT_AXES = 40, 100
_SHRINKAGE, _LLOYD_ROUNDS = 0.15, 20
# Spectral clustering needs groups of many more rows than each has neighbours.
_LEAST_MEAN_SIZE, _MOST_NEIGHBOURS = 20, 12
_TEXT_ROUNDS, _SHARPNESS, _BALANCE = 25, 20.0, 0.7
_CLEAR_JUMP = 0.5
_MOST_CHOSEN, _NEARLY_BEST = 50, 0.97
_CLEAR_SILHOUETTE, _TRIED_JUMPS, _COUNTING_NEIGHBOURS = 0.5, 4, 15


@dataclass(frozen=True, eq=False)
class Partition:
    """Each group's mean, and the metric in which a row belongs to the nearest."""

    means: Floats2D
    whitening: Whitening

    @classmethod
    def of(cls, rows: Array, codes: Array, random: np.random.Generator) -> Self:
        """`codes` are those of the first rows."""
        rows = rows[: len(codes)]
        means, codes = means_of(rows, codes)
        return cls(means, Whitening.of(rows - means[codes], _SHRINKAGE, random))

    def codes(self, rows: Array) -> Array:
        return nearest(self.whitening.apply(rows), self.whitening.apply(self.means))


class Grouping:
    """`points` are centred rows on their leading principal axes, in a random order."""

    def __init__(self, points: Floats2D, texts: bool, seed: int) -> None:
        self._points, self._texts, self._seed = points, texts, seed
        self._sample = points[:MOST_GROUPS]
        self._distances = _distances(self._sample)
        ward = scipy.cluster.hierarchy.ward
        self._joins = ward(self._distances) if len(points) > 1 else np.empty((0, 4))

    @cached_property
    def explained(self) -> Array:
        """The share of the sample's variance that lies between 1, 2, 3 … groups, until it is 1."""
        costs = self._joins[:, 2] ** 2
        left = np.cumsum(costs[costs > 1e-9 * costs.sum()])[::-1]
        return np.append(1 - left / left[0], 1.0) if len(left) else np.ones(1)

    def natural_count(self) -> int:
        """The count with the best silhouette, if that is clear. Otherwise the fewest groups whose
        modularity in the graph of neighbours is nearly the best.
        """
        size = len(self._sample)
        counts = range(2, min(_MOST_CHOSEN, size // 5 + 1, size - 1, len(self.explained)) + 1)
        if not counts:
            return 1
        finest = _cut(self._joins, counts[-1])
        members, firsts = members_of(finest, counts[-1]), np.unique(finest, return_index=True)[1]
        cuts = [_cut(self._joins, count)[firsts] for count in counts]
        sums = (members @ scipy.spatial.distance.squareform(self._distances)).T
        heights = self._joins[::-1, 2][: len(counts) + 1] + 1e-9
        # Clear groups end where one more join costs much more than the one before.
        jumps = np.argsort(heights[1:] / heights[:-1], kind="stable")[:_TRIED_JUMPS].tolist()
        widths = {
            at: silhouette(sums @ np.eye(counts[at])[cuts[at]], cuts[at][finest]) for at in jumps
        }
        if max(widths.values()) >= _CLEAR_SILHOUETTE:
            best = max(widths, key=widths.__getitem__)
            # Of groups within groups that are both clear, the finer say more.
            clear = (at for at in jumps if heights[at + 1] < _CLEAR_JUMP * heights[at])
            return int(
                counts[max([best, *(at for at in clear if widths[at] >= _CLEAR_SILHOUETTE)])]
            )
        graph = _graph(self._sample, min(size // 3, _COUNTING_NEIGHBOURS))
        links = (members @ graph @ members.T).toarray() / graph.sum()
        surplus = links - np.outer(links.sum(axis=0), links.sum(axis=0))
        scores = np.array([surplus[cut[:, None] == cut].sum() for cut in cuts])
        return counts[int(np.argmax(scores >= _NEARLY_BEST * scores.max()))]

    def groups(self, count: int) -> Array:
        """The group of each of the first points. There are fewer only if too few points differ."""
        count = min(count, len(self.explained))
        codes = _cut(self._joins, count)
        if count == 1:
            return codes
        if self._texts:
            found = _soft_directions(self._points, means_of(self._sample, codes)[0])
            return found if len(np.unique(found)) == count else codes
        codes = k_means(self._sample, codes, _LLOYD_ROUNDS)
        if len(codes) >= _LEAST_MEAN_SIZE * count:
            codes = _spectral(self._sample, codes, np.random.default_rng(self._seed))
        return codes


def _distances(points: Floats2D) -> Array:
    """What `pdist` gives, in a fraction of its time."""
    wide = points.astype(np.float64)
    products = wide @ wide.T
    squares = products.diagonal().copy()
    products *= -2
    products += squares
    products += squares[:, None]
    return np.asarray(scipy.spatial.distance.squareform(products, checks=False).clip(0) ** 0.5)


def _cut(joins: Array, count: int) -> Array:
    """Exactly `count` groups. scipy's cuts give fewer where joins tie."""
    size = len(joins) + 1
    parents = np.arange(2 * size)
    parents[joins[: size - count, :2].astype(np.int64)] = size + np.arange(size - count)[:, None]
    while ((grandparents := parents[parents]) != parents).any():
        parents = grandparents
    return np.unique(parents[:size], return_inverse=True)[1]


def _graph(points: Array, neighbours: int) -> Any:
    """Symmetric, with the weight 2 where two points are both among each other's nearest."""
    found = k_nearest(points, points, neighbours + 1)[:, 1:]
    cells = np.ones(found.size), found.ravel(), np.arange(0, found.size + 1, found.shape[1])
    graph = scipy.sparse.csr_array(cells, (len(points),) * 2)
    return graph + graph.T


def _spectral(points: Floats2D, codes: Array, random: np.random.Generator) -> Array:
    """Regularized, after Qin and Rohe (2013), so that small islands do not become groups."""
    count, size = int(codes.max()) + 1, len(points)
    for _ in range(_LLOYD_ROUNDS):
        partition = Partition.of(points, codes, random)
        found = partition.codes(points)
        if (found == codes).mean() > 0.995 or len(np.unique(found)) < count:
            break
        codes = found
    neighbours = min(_MOST_NEIGHBOURS, size // count // 4)
    graph, extra = _graph(partition.whitening.apply(points), neighbours), 0.2 * neighbours
    roots = (graph.sum(axis=1) + extra) ** -0.5

    def times(vector: Array) -> Array:
        scaled = roots * vector
        return np.asarray(roots * (graph @ scaled + extra * scaled.mean()) + vector)

    walk = scipy.sparse.linalg.LinearOperator((size, size), times, dtype=np.float64)
    places = scipy.sparse.linalg.eigsh(walk, count, v0=random.random(size), tol=1e-3, rng=random)[1]
    pivots = scipy.linalg.qr(places.T, mode="r", pivoting=True)[1][:count]
    places = unit_rows(places)
    found = k_means(places, nearest(places, places[pivots]), _LLOYD_ROUNDS)

    def kept_links(own: Array) -> float:
        members = members_of(own, count)
        links = (members @ graph @ members.T).toarray()
        return float((links.diagonal() / np.maximum(links.sum(axis=0), 1)).sum())

    # Where groups lie quite apart, eigenvalues repeat, and Lanczos's method misses some.
    complete = len(np.unique(found)) == count
    return found if complete and kept_links(found) > kept_links(codes) else codes


def _soft_directions(points: Array, centres: Array) -> Array:
    """Ever sharper k-means on the cosine. Small groups get a bonus, so that none is left to die."""
    points = unit_rows(points)
    bonus = np.zeros((len(centres), 1), np.float32)
    for step in range(_TEXT_ROUNDS):
        centres = unit_rows(centres)
        shares = np.float32(_SHARPNESS * (0.5 + step / _TEXT_ROUNDS)) * centres @ points.T + bonus
        np.exp(shares - shares.max(axis=0), out=shares)
        shares /= shares.sum(axis=0)
        centres = shares @ points
        bonus = _BALANCE * (
            bonus - np.log(len(centres) * shares.mean(axis=1, keepdims=True) + 1e-9)
        )
    return np.asarray(shares.argmax(axis=0))


def distinctness(points: Floats2D, codes: Array, seed: int, refined: bool = True) -> float:
    """The variance between groups over that within, as a multiple of what one normal cloud gives.

    This is a form of Tibshirani's gap statistic. `points` lie on their principal axes. If the
    groups are `refined` by k-means first, it judges the rows rather than the way they were cut.
    """
    random = np.random.default_rng(seed)
    points, count = points[:MOST_GROUPS], len(np.unique(codes[:MOST_GROUPS]))
    codes = k_means(points, codes[:MOST_GROUPS], _LLOYD_ROUNDS // 2 * refined)
    cloud = random.standard_normal(points.shape, np.float32) * points.std(axis=0)
    cut = k_means(cloud, nearest(cloud, cloud[:count]), _LLOYD_ROUNDS // 2)
    return _separation(points, codes) / max(_separation(cloud, cut), 1e-9)


def _separation(points: Array, codes: Array) -> float:
    means, codes = means_of(points, codes)
    within = float(np.square(points - means[codes]).sum())
    return float(np.square(points - points.mean(axis=0)).sum()) / max(within, 1e-9) - 1


def silhouette(sums: Array, codes: Array) -> float:
    """The mean of the points'. `sums` has each point's total distance from each group's points."""
    sizes, own = np.bincount(codes), (np.arange(len(codes)), codes)
    inside, others = sums[own] / np.maximum(sizes[codes] - 1, 1), sums / sizes
    others[own] = np.inf
    outside = others.min(axis=1)
    widths = (outside - inside) / np.maximum(np.maximum(outside, inside), 1e-30)
    return float(np.mean(widths * (sizes[codes] > 1)))
