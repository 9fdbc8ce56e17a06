"""Columns of numbers from rows of Python values, for tables that have hundreds of them."""

import math
import struct
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from weightd.core.arrays import Array

_WIDE = 30
_NUMERIC = (int, float, type(None))


def number_columns(rows: Sequence[Any], keys: Sequence[Any]) -> dict[Any, Array]:
    """By key, the columns that hold only numbers. Nothing if the table is narrow.

    Going down a column would miss the cache in every row, so this goes along the rows.
    """
    names = [key for key in keys if type(rows[0][key]) in _NUMERIC]
    if len(names) < _WIDE:
        return {}
    numbers, kept = np.empty((len(rows), len(names))), np.ones(len(names), np.bool_)
    cells_of, packer = itemgetter(*names), struct.Struct(f"{len(names)}d")
    for place, row in enumerate(rows):
        try:
            packer.pack_into(numbers.data, place * packer.size, *cells_of(row))
        except struct.error:
            numeric = [type(cell) in _NUMERIC for cell in cells_of(row)]
            pairs = zip(cells_of(row), numeric, strict=True)
            numbers[place] = [cell if flag else math.nan for cell, flag in pairs]
            kept &= numeric
    # A float would round long ids. A column that starts with a gap may go on with booleans.
    kept &= np.fmax.reduce(np.abs(numbers), axis=0) < 2**53
    for column in np.flatnonzero(np.isnan(numbers[0])).tolist():
        kept[column] &= not any(type(row[names[column]]) is bool for row in rows)
    return {names[column]: numbers[:, column] for column in np.flatnonzero(kept).tolist()}
