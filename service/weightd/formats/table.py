"""Named columns as a file or a request brought them, before they have roles or types."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weightd.core.arrays import Array
from weightd.core.labels import number_key
from weightd.core.marks import without_long_marks
from weightd.errors import Invalid, listed, quoted, suggestion
from weightd.limits import Limits

#: A list of JSON values, an Arrow array or a numpy vector.
Column = Any

#: The options that give columns a role, and all that name columns.
ROLE_OPTIONS = (
    *("label_column", "target_column", "id_column", "group_column"),
    *("text_column", "category_columns"),
)
COLUMN_OPTIONS = (*ROLE_OPTIONS, "feature_columns", "ignore")

UNNAMED = "Unnamed: "
#: What tells apart columns that have the same name.
REPEATED = re.compile(r"(.*) \[column \d+\]", re.DOTALL)

# Arrow holds the GIL while it makes Python values, so other requests get a turn in between.
_CELLS_AT_ONCE = 2**13
_GAPS = re.compile(r"[\s_-]+")
_PLACE = re.compile(r"x(0|[1-9][0-9]{0,8})")


def name_key(name: str) -> str:
    """What makes "Sepal Length " and "sepal_length" the same column, and "900.0" and "900"."""
    if name.isascii() and name.isalnum():
        return name.lower()
    plain = unicodedata.normalize("NFKC", without_long_marks(name)).strip().casefold()
    return number_key(plain) or _GAPS.sub("_", plain)


def require_shape(rows: int, columns: int, limits: Limits) -> None:
    limits.require("max_columns", columns, "The number of columns")
    limits.require("max_cells", rows * columns, "The number of cells")


def plain_number(value: float) -> float | int | None:
    """A cell of a float column as it was meant: 3.0 is the label 3, and NaN is a gap."""
    if value != value:
        return None
    return int(value) if abs(value) < 2**53 and value == int(value) else value


def unique_names(header: Sequence[str]) -> list[str]:
    """A header's names, trimmed. Columns without a name of their own get their place in it."""
    names = [name.strip() or f"{UNNAMED}{place}" for place, name in enumerate(header)]
    while len(set(names)) < len(names):
        counts = Counter(names)
        names = [f"{n} [column {i}]" if counts[n] > 1 else n for i, n in enumerate(names, 1)]
    return names


def require_distinct(names: Sequence[str]) -> None:
    """For names that are all used."""
    for name, count in Counter(map(str.strip, names)).most_common(1):
        if count > 1:
            raise Invalid(f"Two columns are named {quoted(name)}. Rename one.")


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
    #: The columns that came beside the rows, such as `labels`. They too are taken as sent.
    attached: set[str] = field(default_factory=set)
    #: "point" or "comma" once an option or the cells tell; "unsure" where 1.234 may mean 1234.
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    #: Those of the notes that every caller must get, because rows were left out.
    warnings: list[str] = field(default_factory=list)
    #: Stored rows passed the checks of their day, and must not meet newer ones.
    stored: bool = False
    #: Each row's place before any were skipped, if some were.
    origins: Array | None = None
    #: Whether this is a slice that does not start its table.
    continues: bool = False
    #: By column, why it cannot be used.
    faults: dict[str, str] = field(default_factory=dict)
    #: What to ask if the header may be a row of data, and whether it is a header more likely.
    header_question: str | None = None
    header_likely: bool = False
    #: What to ask before learning from rows that may not be data.
    row_question: str | None = None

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
    def _by_key(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in (*(self.block_names or ()), *self.cells):
            repeated = REPEATED.fullmatch(name) if name.endswith("]") else None
            alike.setdefault(name_key(repeated[1] if repeated else name), []).append(name)
        return alike

    def alike(self, name: str) -> list[str]:
        """The columns that a name may mean."""
        if name in self.cells or (self.block_names and name in self.block_places):
            return [name]
        key = name_key(name)
        if self.positional and _PLACE.fullmatch(key) and key in self.block_places:
            return [key]
        return self._by_key.get(key, []) if self.cells or self.block_names else []

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name. None if no column has it, or several."""
        return found[0] if len(found := self.alike(name)) == 1 else None

    def add(self, columns: dict[str, Column]) -> None:
        self.cells |= columns
        self.attached |= columns.keys()
        self.__dict__.pop("_by_key", None)

    def require(self, name: str, why: str) -> str:
        if len(found := self.alike(name)) > 1:
            raise Invalid(
                f"Several columns are named {quoted(name)}, {why}: {listed(found, 4)}. Rename all "
                "but one, or choose one by that longer name or by its position."
            )
        if not found:
            raise Invalid(
                f"The data has no column {quoted(name)}, {why}. {suggestion(name, self.names)}"
            )
        return found[0]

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

    def row_number(self, place: int) -> int:
        """As messages count it: from 1, with the rows that were skipped."""
        return 1 + (place if self.origins is None else int(self.origins[place]))

    def take(self, rows: Array, names: Sequence[str] | None = None) -> Table:
        """The rows at some places, in all of `cells` or in the named ones."""
        places = pa.array(rows)

        def taken(column: Column) -> Column:
            if isinstance(column, list):
                return [column[row] for row in rows.tolist()]
            # Arrow's `take` first copies all chunks into one.
            if isinstance(column, pa.ChunkedArray) and 10_000 * len(rows) < self.size:
                pieces = (column.slice(row, 1).chunks for row in rows.tolist())
                return pa.chunked_array(chain(*pieces), column.type)
            return column.take(rows if isinstance(column, np.ndarray) else places)

        cells = {name: taken(self.cells[name]) for name in (self.cells if names is None else names)}
        block = None if self.block is None else self.block[rows]
        origins = rows if self.origins is None else self.origins[rows]
        notes = self.notes if names is None else []
        return replace(self, size=len(rows), cells=cells, block=block, origins=origins, notes=notes)

    def slice(self, start: int, end: int) -> Table:
        """Some rows, without copying arrays. Their notes are not kept."""
        end = min(end, self.size)
        return replace(
            self,
            size=end - start,
            cells={name: column[start:end] for name, column in self.cells.items()},
            block=None if self.block is None else self.block[start:end],
            continues=start > 0,
            origins=np.arange(start, end) if self.origins is None else self.origins[start:end],
            notes=[],
        )

    def rows_holding(self, name: str, word: str) -> Array:
        """The places of a file's cells that are exactly `word`."""
        column = self.column(name)
        if isinstance(column, list):
            return np.flatnonzero([cell == word for cell in column])
        if isinstance(column, np.ndarray):
            return np.empty(0, np.int64)
        return np.asarray(pc.indices_nonzero(pc.equal(column, word)), np.int64)

    def distinct(self, name: str) -> list[Any]:
        """A column's different values."""
        column = self.column(name)
        if not isinstance(column, list | np.ndarray) and column.type == pa.string():
            return list(pc.unique(column).to_pylist())
        cells = self.values(name)
        try:
            return list(dict.fromkeys(cells))
        except TypeError:  # Lists and objects have no hash.
            return cells
