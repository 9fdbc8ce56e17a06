"""A map's clusters: the groups of its rows, carried over to the units that win them."""

import numpy as np

from weightd.core.arrays import Array, Floats2D, Ints
from weightd.core.common.prototypes.groups import Grouping, Partition
from weightd.core.common.prototypes.neighbours import members_of


def cluster_units(
    grouping: Grouping, points: Floats2D, winners: Array, units: Floats2D, count: int | None
) -> Ints:
    """Each unit's cluster: that of most of its rows, or without any, the one that it lies in.

    `points` are rows, which have these `winners`, and `units` lie on the same axes. Clusters are
    numbered by their first unit.
    """
    count = min(count or grouping.natural_count(), len(units))
    partition = Partition.of(points, grouping.groups(count), np.random.default_rng(0))
    count, places = len(partition.means), np.arange(len(units))
    rows = members_of(winners, len(units)) @ members_of(partition.codes(points), count).T
    votes = rows.toarray()
    votes[places, partition.codes(units)] += 0.5
    clusters = votes.argmax(axis=1)
    for lost in np.setdiff1d(np.arange(count), clusters).tolist():
        spare = np.bincount(clusters)[clusters] > 1
        clusters[np.where(spare, votes[:, lost] / votes.sum(axis=1), -1).argmax()] = lost
    firsts = np.unique(clusters, return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(firsts))[clusters], np.int32)
