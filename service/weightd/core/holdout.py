"""Choosing rows to hold out, so that figures measured on them are honest."""

import numpy as np
import scipy.sparse.csgraph

from weightd.core.arrays import Array, Flags
from weightd.core.dataset import Dataset
from weightd.core.identity import first_copies, first_equal


def held_out(data: Dataset, share: float, seed: int, strata: Array | None = None) -> Flags:
    """Flags for about `share` of the rows of each stratum, such as a label's code.

    Rows with equal inputs or of one group stay on one side, and every stratum keeps a row to
    train on. Tiny data may get no flag at all.
    """
    random = np.random.default_rng(seed)
    _, firsts, family = np.unique(families(data), return_index=True, return_inverse=True)
    strata = np.zeros(len(data), np.int64) if strata is None else strata
    # Systematic sampling over the shuffled families, sorted by stratum.
    order = random.permutation(len(firsts))
    order = order[np.argsort(strata[firsts][order], kind="stable")]
    quota = np.floor(share * np.arange(len(order) + 1) + 0.5)
    taken = np.zeros(len(firsts), np.bool_)
    taken[order] = np.diff(quota) > 0
    emptied = ~np.isin(strata, strata[~taken[family]])
    taken[family[emptied]] = False
    return taken[family]


def folds_of(data: Dataset, count: int, seed: int, strata: Array | None = None) -> Array:
    """Each row's fold, from 0, with ties kept as in `held_out`. Tiny data gets fewer folds."""
    _, firsts, family = np.unique(families(data), return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(firsts))
    if strata is not None:
        order = order[np.argsort(strata[firsts][order], kind="stable")]
    folds: Array = (np.argsort(order) % count)[family]
    return folds


def families(data: Dataset) -> Array:
    """A number for each row, shared by rows that are tied by equal inputs or by a group."""
    family = first_copies(data)
    if data.groups is None:
        return family
    groups = first_equal([row if name is None else name for row, name in enumerate(data.groups)])
    links = scipy.sparse.coo_array((np.ones(len(data)), (family, groups)), (len(data),) * 2)
    links += scipy.sparse.coo_array((np.ones(len(data)), (family, range(len(data)))), links.shape)
    joined: Array = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return joined
