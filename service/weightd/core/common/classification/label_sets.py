"""Rows that have any number of labels."""

from itertools import chain
from typing import Any

import numpy as np

from weightd.core.arrays import Array, Ints
from weightd.core.features.matrix import Sparse
from weightd.core.labels import Label, label_codes


def label_sets(cells: list[Any]) -> list[list[Label]]:
    """Multi-label cells as lists. An empty cell says that no label applies."""
    return [cell if isinstance(cell, list) else [] if cell is None else [cell] for cell in cells]


def label_rows(sets: list[list[Label]], labels: list[Label]) -> Sparse:
    """Rows × labels, with 1 where a row has the label. `labels` holds all that occur."""
    rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    cells = np.unique(rows * len(labels) + label_codes(chain(*sets), labels))
    rows, codes = np.divmod(cells, max(1, len(labels)))
    return flagged(np.bincount(rows, minlength=len(sets)), codes.astype(np.int32), len(labels))


def label_flags(sets: list[list[Label]], labels: list[Label]) -> Array:
    """Rows × labels. Other labels are left out."""
    flags = np.zeros((len(sets), len(labels) + 1), np.bool_)
    owners = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    # The last column takes the other labels, whose code is -1.
    flags[owners, label_codes(chain(*sets), labels)] = True
    return flags[:, :-1]


def flagged(counts: Array, units: Ints, width: int) -> Sparse:
    starts = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=starts[1:])
    return Sparse(starts, units, np.ones(len(units), np.float32), width)
