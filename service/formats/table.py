"""Named columns as a file or a request brought them, before they have roles or types."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from service.core.arrays import Array
from service.errors import Invalid, quoted, suggestion

#: A list of JSON values, an Arrow array or a numpy vector.
Column = Any


def name_key(name: str) -> str:
    """What makes "Sepal Length " and "sepal_length" the same column."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def unique_names(header: Sequence[str]) -> list[str]:
    """A header's names, trimmed. A column without a name is called by its place."""
    names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    counts = Counter(map(name_key, names))
    for name in names:
        if counts[name_key(name)] > 1:
            raise Invalid(f"Two columns are named {quoted(name)}. Rename one.")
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
    #: "point" or "comma" if the caller said which; "unsure" where 1.234 may mean 1234.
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

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in self.names}

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name."""
        if name in self.cells or name in self.block_places:
            return name
        return self._by_key.get(name_key(name))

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
            return [_plain(value) for value in column.tolist()]
        values: list[Any] = column.to_pylist()
        return values


def _plain(value: float) -> float | int | None:
    if value != value:
        return None
    return int(value) if float(value).is_integer() else value
