"""Named columns as a file or a request brought them, before they have roles or types."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from weightd.core.arrays import Array
from weightd.errors import Invalid, quoted, suggestion
from weightd.limits import Limits

#: A list of JSON values, an Arrow array or a numpy vector.
Column = Any
# Arrow holds the GIL while it makes Python values, so other requests get a turn in between.
_CELLS_AT_ONCE = 2**15
_GAPS = re.compile(r"[\s_-]+")
_PLACE = re.compile(r"x(0|[1-9][0-9]{0,8})")


def name_key(name: str) -> str:
    """What makes "Sepal Length " and "sepal_length" the same column."""
    if name.isascii() and name.isalnum():
        return name.lower()
    return _GAPS.sub("_", unicodedata.normalize("NFKC", name).strip().casefold())


def require_shape(rows: int, columns: int, limits: Limits) -> None:
    limits.require("max_columns", columns, "The number of columns")
    limits.require("max_cells", rows * columns, "The number of cells")


def plain_number(value: float) -> float | int | None:
    """A cell of a float column as it was meant: 3.0 is the label 3, and NaN is a gap."""
    if value != value:
        return None
    return int(value) if abs(value) <= 2**53 and value == int(value) else value


def unique_names(header: Sequence[str]) -> list[str]:
    """A header's names, trimmed. A column without a name is called by its place."""
    names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    keys = list(map(name_key, names))
    if len(set(keys)) < len(keys):
        twice = names[keys.index(Counter(keys).most_common(1)[0][0])]
        raise Invalid(f"Two columns are named {quoted(twice)}. Rename one.")
    return names


@dataclass(eq=False)
class Table:
    """A matrix that came in one piece stays in `block`, so that no work is done per column."""

    size: int
    cells: dict[str, Column] = field(default_factory=dict)
    block: Array | None = None
    #: None if the block's columns came without names, and so are matched by position.
    block_names: list[str] | None = None
    #: True for `text` and `texts`, which fit a model whatever it calls its text column.
    bare_text: bool = False
    #: Files get their labels and categories trimmed; JSON is taken as sent.
    from_file: bool = False
    #: The columns that came beside such a file, and are taken as sent too.
    attached: set[str] = field(default_factory=set)
    #: "point" or "comma" once an option or the cells tell; "unsure" where 1.234 may mean 1234.
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def block_places(self) -> dict[str, int]:
        width = 0 if self.block is None else self.block.shape[1]
        names = self.block_names or (f"x{place}" for place in range(width))
        return {name: place for place, name in enumerate(names)}

    @property
    def names(self) -> list[str]:
        return [*self.block_places, *self.cells]

    @property
    def positional(self) -> bool:
        return self.block is not None and self.block_names is None

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in (*(self.block_names or ()), *self.cells)}

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name."""
        if name in self.cells or (self.block_names and name in self.block_places):
            return name
        key = name_key(name)
        if self.positional and _PLACE.fullmatch(key) and key in self.block_places:
            return key
        return self._by_key.get(key) if self.cells or self.block_names else None

    def add(self, columns: dict[str, Column]) -> None:
        self.cells |= columns
        self.attached |= columns.keys()
        self.__dict__.pop("_by_key", None)

    def require(self, name: str, why: str) -> str:
        if (found := self.find(name)) is None:
            raise Invalid(
                f"The data has no column {quoted(name)}, {why}. {suggestion(name, self.names)}"
            )
        return found

    def column(self, name: str) -> Column:
        if self.block is None or name in self.cells:
            return self.cells[name]
        return self.block[:, self.block_places[name]]

    def values(self, name: str, every: int = 1) -> list[Any]:
        """A column, or every so many of its cells, as Python values with None for gaps."""
        column = self.column(name)
        column = column[::every] if every > 1 else column
        if isinstance(column, list):
            return column
        if isinstance(column, np.ndarray):
            return [plain_number(value) for value in column.tolist()]
        values: list[Any] = []
        for start in range(0, len(column), _CELLS_AT_ONCE):
            values += column[start : start + _CELLS_AT_ONCE].to_pylist()
        return values

    def last(self, name: str) -> Any:
        return Table(1, {name: self.column(name)[-1:]}).values(name)[0]

    def rows_holding(self, name: str, word: str) -> set[int]:
        """The places of a file's cells that are exactly `word`."""
        column = self.column(name)
        if isinstance(column, list):
            return {row for row, cell in enumerate(column) if cell == word}
        if isinstance(column, np.ndarray):
            return set()
        return set(pc.indices_nonzero(pc.equal(column, word)).to_pylist())
