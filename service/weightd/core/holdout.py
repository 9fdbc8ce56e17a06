"""Choosing rows to hold out, so that figures measured on them are honest."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse.csgraph

from weightd.core.arrays import Array, Flags
from weightd.core.dataset import Dataset


def held_out(data: Dataset, share: float, seed: int, strata: Array | None = None) -> Flags:
    """Flags for about `share` of the rows of each stratum, such as a label's code.

    Rows with equal inputs or of one group stay on one side, and every stratum keeps a row to
    train on. Tiny data may get no flag at all.
    """
    random = np.random.default_rng(seed)
    _, firsts, family = np.unique(families(data), return_index=True, return_inverse=True)
    strata = np.zeros(len(data), np.int64) if strata is None else strata
    # In a line of families by stratum, take each that brings the running quota to a new whole.
    line = random.permutation(len(firsts))
    line = line[np.argsort(strata[firsts][line], kind="stable")]
    quota = np.floor(share * np.arange(len(line) + 1) + 0.5)
    taken = np.zeros(len(firsts), np.bool_)
    taken[line] = np.diff(quota) > 0
    emptied = ~np.isin(strata, strata[~taken[family]])
    taken[family[emptied]] = False
    return taken[family]


def folds_of(data: Dataset, count: int, seed: int, strata: Array | None = None) -> Array:
    """Each row's fold, from 0, with ties kept as in `held_out`. Tiny data gets fewer folds."""
    _, firsts, family = np.unique(families(data), return_index=True, return_inverse=True)
    line = np.random.default_rng(seed).permutation(len(firsts))
    if strata is not None:
        line = line[np.argsort(strata[firsts][line], kind="stable")]
    folds: Array = (np.argsort(line) % count)[family]
    return folds


def families(data: Dataset) -> Array:
    """A number for each row, shared by rows that are tied by equal inputs or by a group."""
    columns: list[Sequence[object]] = [*data.texts, *data.categories]
    if data.numbers.shape[1]:
        numbers = np.ascontiguousarray(data.numbers)
        # A hash spares copying every row. A rare collision only keeps two rows together.
        words = numbers.view(np.uint32)
        factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
        columns.append(np.einsum("rw,w->r", words, factors).tolist())
    family = _first_equal(columns[0] if len(columns) == 1 else list(zip(*columns, strict=True)))
    if data.groups is None:
        return family
    groups = _first_equal([row if name is None else name for row, name in enumerate(data.groups)])
    links = scipy.sparse.coo_array((np.ones(len(data)), (family, groups)), (len(data),) * 2)
    links += scipy.sparse.coo_array((np.ones(len(data)), (family, range(len(data)))), links.shape)
    joined: Array = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return joined


def _first_equal(cells: Sequence[object]) -> Array:
    firsts: dict[object, int] = {}
    return np.fromiter(map(firsts.setdefault, cells, range(len(cells))), np.int64, len(cells))
