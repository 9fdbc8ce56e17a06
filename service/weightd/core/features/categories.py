"""The values that a column of categories has, and finding a cell among them."""

from collections.abc import Sequence

import numpy as np

from weightd.core.arrays import Ints
from weightd.core.dataset import Dataset
from weightd.core.labels import number_key, spelling

# A column of more values takes less memory and time as terms than as columns of 0 and 1.
_MOST_DENSE_LEVELS = 200

_Levels = list[list[str]]


def split_levels(data: Dataset, sparse: bool) -> tuple[_Levels, _Levels]:
    """Each column's levels for the dense block, and as terms. A column has one or the other."""
    levels = list(map(distinct_levels, data.categories))
    many = [own if sparse and len(own) > _MOST_DENSE_LEVELS else [] for own in levels]
    return [[] if terms else own for own, terms in zip(levels, many, strict=True)], many


def distinct_levels(cells: Sequence[str | None]) -> list[str]:
    """Values that differ in case stay apart, as the genotypes Aa and aa must."""
    written = sorted((cell for cell in set(cells) if cell is not None), reverse=True)
    return sorted({_same_value(cell): cell for cell in written}.values())


def _same_value(cell: str) -> str:
    return spelling(cell.strip())


def _similar_value(cell: str) -> str:
    return number_key(value := _same_value(cell)) or " ".join(value.casefold().split())


class Levels:
    """Finds a cell as it is written, or else by its value, or else whatever its case.

    >>> Levels(["1.0", "Aa", "Pro", "aa"]).codes(["1", "aa", "pro ", "Free", None]).tolist()
    [0, 3, 2, -1, -1]
    """

    def __init__(self, levels: list[str]) -> None:
        last_first = list(enumerate(levels))[::-1]
        keys = str, _same_value, _similar_value
        self._tables = [(key, {key(level): code for code, level in last_first}) for key in keys]

    def codes(self, cells: Sequence[str | None]) -> Ints:
        """Each cell's place among the levels, or -1."""
        found = {cell: -1 if cell is None else self._code(cell) for cell in set(cells)}
        return np.fromiter(map(found.__getitem__, cells), np.int32, len(cells))

    def _code(self, cell: str) -> int:
        codes = (table.get(key(cell)) for key, table in self._tables)
        return next((code for code in codes if code is not None), -1)
