"""Comparing the first and last rows of a table with the others, to find what is not data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from weightd.core.arrays import Array
from weightd.errors import Invalid
from weightd.formats.column_types import is_date
from weightd.formats.numbers import is_amount, is_missing, read_numbers
from weightd.formats.table import Table

_HEAD_ROWS, _TAIL_ROWS, _BODY_ROWS = 3, 8, 12
#: How many columns are looked at.
COLUMNS = 12
_NUMBER, _DATE, _OBJECT, _WORDS = "number", "date", "object", "words"
# Words such as "Total" settle the cases in which the numbers alone leave doubt.
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|totalt|sum|summe|summa|suma|soma|somme|gesamt\w*|"
    r"average|mean|median|итого|всего|toplam|razem|celkem|合计|合計|总计|總計|総計|합계)"
    r"( (général|geral|general))?:?",
    re.IGNORECASE,
)
# Such cells make a row faulty, and not something other than data.
_FAULTY_NUMBER = re.compile(r"#[A-Z]{3}|[<>≤≥]=? ?[0-9]|[+-]?[iI]nf(inity)?$")


@dataclass(frozen=True)
class RowLayout:
    """How the rows stood in their file."""

    #: For each empty row, the place of the next row that is not empty.
    gaps: Sequence[int] = ()
    #: For each row with too many or too few cells: how many it has, and its line's number.
    ragged: dict[int, tuple[int, int]] = field(default_factory=dict)
    delimiter: str = ""


class Finding(NamedTuple):
    what: str
    certain: bool


@dataclass(frozen=True)
class Rows:
    """The places before `end` but for a few. They can be millions, so they are seldom listed."""

    end: int
    left_out: frozenset[int]

    def __len__(self) -> int:
        return self.end - len(self.left_out)

    def without(self, places: Iterable[int]) -> Rows:
        return Rows(self.end, self.left_out.union(places))

    def before(self, end: int) -> Rows:
        return Rows(end, frozenset(place for place in self.left_out if place < end))

    def places(self, positions: Array | None = None) -> Array:
        """Of all rows, or of those at some positions among them."""
        positions = np.arange(len(self)) if positions is None else positions
        gaps = np.array(sorted(self.left_out), np.int64) - np.arange(len(self.left_out))
        return np.asarray(positions + gaps.searchsorted(positions, "right"))


def _type_of(cell: Any) -> str | None:
    if is_amount(cell):
        return _NUMBER
    if is_missing(cell):
        return None
    if _FAULTY_NUMBER.match(text := str(cell).strip()):
        return _NUMBER
    return _OBJECT if text[0] + text[-1] == "{}" else _DATE if is_date(text) else _WORDS


class TableEnds:
    """A sample of the rows at `places`, whose first and last few are compared with the others."""

    def __init__(self, table: Table, layout: RowLayout, places: Rows) -> None:
        self.table, self.layout, self.places, size = table, layout, places, len(places)
        spread = np.linspace(0, size - 1, _BODY_ROWS).astype(np.int64).tolist()
        ends = [*range(min(_HEAD_ROWS, size)), *range(max(0, size - _TAIL_ROWS), size)]
        #: The table's place for each row of the sample.
        self.rows: list[int] = places.places(np.array(sorted({*spread, *ends}))).tolist()
        names = table.names
        self.names = names if len(names) <= COLUMNS else names[: COLUMNS - 2] + names[-2:]
        self.sample = table.take(np.array(self.rows), self.names)
        self.cells = [self.sample.values(name) for name in self.names]
        self.types = [list(map(_type_of, column)) for column in self.cells]

    def findings(self) -> dict[int, Finding]:
        count, found = len(self.rows), dict[int, Finding]()
        head = min(_HEAD_ROWS, count // 2)
        body = _Body(self, range(head, max(head + 1, count - (count > 3))))
        for row in range(head):
            if body.is_metadata(row):
                found |= dict.fromkeys(range(row + 1), Finding("a part of the header", True))
            elif len(found) == row and (
                finding := body.head_finding(row, self._others(row, found))
            ):
                found[row] = finding
        start, tail = (
            max(len(found) + 1, count - min(_TAIL_ROWS, count // 2)),
            dict[int, Finding](),
        )
        # The footer of a short table can be longer than its data, if an empty row marks it.
        gaps = set(self.layout.gaps) - {0, self.table.size}
        gap = (
            self.rows.index(min(gaps))
            if len(gaps) == 1 and gaps <= {*self.rows[-_TAIL_ROWS:]}
            else count
        )
        start = min(start, max(gap, len(found) + 1))
        body = _Body(self, range(len(found), start))
        for row in () if gap == count and body.is_ordinary(count - 1) else range(start, count):
            above = self._others(row, found | tail).before(self.rows[row])
            finding = body.tail_finding(row, above, row >= gap)
            if Finding("totals", True) in tail.values() and not body.is_ordinary(row):
                finding = Finding("a footer", True)
            if finding:
                tail[row] = finding
            else:
                tail = {}
        return {self.rows[row]: finding for row, finding in (found | tail).items()}

    def _others(self, row: int, found: dict[int, Finding]) -> Rows:
        """All rows but this one and those that were `found`."""
        return self.places.without(self.rows[it] for it in (row, *found))

    def numbers(self, rows: Array, columns: list[int]) -> Array | None:
        names = [self.names[column] for column in columns]
        try:
            return read_numbers(self.table.take(rows, names), names)
        except Invalid:
            return None

    @cached_property
    def sizes(self) -> Array:
        """Rows × columns of the sample: each number's size, roughly. NaN for other cells."""
        sizes = np.full((len(self.rows), len(self.names)), np.nan)
        for column, (cells, types) in enumerate(zip(self.cells, self.types, strict=True)):
            for row, cell in enumerate(cells):
                if types[row] == _NUMBER:
                    sizes[row, column] = _rough_size(cell)
        return sizes


def _rough_size(cell: Any) -> float:
    """Without knowing the decimal mark: three digits after a comma are taken for thousands."""
    try:
        return abs(float(cell))
    except ValueError:
        if not is_amount(cell):
            return np.nan
        digits = re.sub(r"[^\d.,]|[.,](?=\d{3}\D)|,(?=\d{3}$)", "", cell).replace(",", ".")
        return float(digits) if digits.count(".") < 2 and digits.strip(".") else np.nan


class _Body:
    """What the sample's `rows` have in each column, and how another row differs from that."""

    def __init__(self, ends: TableEnds, rows: range) -> None:
        self.ends, self.rows = ends, rows
        self.usual: list[str | None] = []
        #: The columns of short words, such as labels and names.
        self.short: list[int] = []
        for column, types in enumerate(ends.types):
            present = [types[row] for row in rows if types[row]]
            usual = max(set(present), key=present.count, default=None)
            self.usual.append(usual if present.count(usual) >= 0.8 * len(present) else _WORDS)
            lengths = (len(str(ends.cells[column][row]).split()) for row in rows)
            if self.usual[-1] == _WORDS and max(lengths) <= 3:
                self.short.append(column)
        self.typed = [c for c, usual in enumerate(self.usual) if usual in (_NUMBER, _DATE)]

    def is_metadata(self, row: int) -> bool:
        """RowSample tools put a row of JSON objects under the header."""
        types = [types[row] for types in self.ends.types]
        return len(types) > 1 and set(types) == {_OBJECT} and _OBJECT not in self.usual

    def is_ordinary(self, row: int) -> bool:
        """A quick test that clears most files."""
        complete = self.ends.rows[row] not in self.ends.layout.ragged
        fits = all(
            types[row] == usual for types, usual in zip(self.ends.types, self.usual, strict=True)
        )
        return complete and fits and self._shares_a_label(row)

    def head_finding(self, row: int, others: Rows) -> Finding | None:
        if self.is_ordinary(row):
            return None
        if self.is_ruler(row):
            return Finding("a line", True)
        fitting, words = self._typed_cells(row)
        if words and not fitting:
            finding = Finding(
                "a second header", self._differ(row, words) or self._is_unit(row, words[0])
            )
        elif (not fitting and self._has_ids_or_dates() and self._has_categories()) or (
            not self.typed and self._asks_questions(row)
        ):
            finding = Finding("a second header", False)
        elif totals := self._totals(row, others):
            finding = totals
        elif self._lies_far_out(row):
            finding = Finding("a second header, whose numbers lie far outside the others", False)
        else:
            return None
        return None if self._shares_a_label(row) else finding

    def tail_finding(self, row: int, above: Rows, after_gap: bool) -> Finding | None:
        ends, (fitting, words) = self.ends, self._typed_cells(row)
        cells = ends.layout.ragged.get(ends.rows[row], (None,))[0]
        alone = len(ends.names) > 1 and sum(bool(types[row]) for types in ends.types) == 1
        misfits = [c for c in self.short if ends.types[c][row] in (_NUMBER, _DATE)]
        if fitting:
            finding = self._totals(row, above)
        elif (
            cells == 1
            or self.is_ruler(row)
            or (after_gap and (cells or alone or words))
            or (alone and words)
        ):
            return Finding("a footer", True)
        elif words:
            finding = Finding("a footer", self._differ(row, words))
        elif len(above) > 1 and any(str(ends.cells[c][row]) == str(len(above)) for c in misfits):
            finding = Finding(
                "totals",
                self._has_caption(row)
                or (len(above) > 4 and len(str(ends.cells[0][row]).split()) == 1),
            )
        elif (self.short and self._has_caption(row)) or _DATE in (
            ends.types[c][row] for c in misfits
        ):
            finding = Finding("a footer", False)
        else:
            finding = Finding("a footer", False) if after_gap and self._has_categories() else None
        return None if finding is None or self._shares_a_label(row) else finding

    def _typed_cells(self, row: int) -> tuple[list[int], list[int]]:
        """The columns of numbers or dates in which the row has one, and those with other cells."""
        types = {c: self.ends.types[c][row] for c in self.typed}
        fitting = [c for c, own in types.items() if own == self.usual[c]]
        others = [c for c, own in types.items() if own and own != self.usual[c]]
        # One word beside one number says nothing about which of them is out of place.
        return fitting, others if len(self.rows) > 1 or len(others) != 1 or fitting else []

    def _differ(self, row: int, words: list[int]) -> bool:
        """Several words mark a row, unless they are one remark, such as "n.d.", beside a name."""
        named = any(self.ends.types[column][row] for column in self.short)
        return len(words) > 1 and (len({self.ends.cells[c][row] for c in words}) > 1 or not named)

    def _shares_a_label(self, row: int) -> bool:
        """Whether the row has a label or category that another row has too."""
        for column in [*self.short, *self._typed_cells(row)[1]]:
            cell, name = self.ends.cells[column][row], self.ends.names[column]
            is_word = isinstance(cell, str) and not is_missing(cell)
            if is_word and len(self.ends.table.rows_holding(name, cell)) > 1:
                return True
        return False

    def _has_categories(self) -> bool:
        """Whether some column has values that repeat, so that a value of its own stands out."""
        columns = (
            self.ends.cells[column][self.rows.start : self.rows.stop] for column in self.short
        )
        return any(1.5 * len(set(cells)) <= len(cells) for cells in columns)

    def _is_unit(self, row: int, column: int) -> bool:
        cell = str(self.ends.cells[column][row]).strip()
        others = [types[row] for place, types in enumerate(self.ends.types) if place != column]
        return cell[0] + cell[-1] in ("()", "[]") or (bool(others) and not any(others))

    def _asks_questions(self, row: int) -> bool:
        cells = [str(column[row] or "").strip() for column in self.ends.cells]
        sentences = all(len(cell.split()) > 3 or cell.endswith(("?", "？")) for cell in cells)
        return len(cells) > 1 and bool(self.short) and sentences

    def _has_caption(self, row: int) -> bool:
        return any(_TOTAL.fullmatch(str(cells[row]).strip()) for cells in self.ends.cells)

    def _numeric(self, row: int) -> tuple[list[int], Array, Array]:
        """The columns in which the row has a number, its sizes there, and the body's largest."""
        columns = [c for c in self._typed_cells(row)[0] if self.usual[c] == _NUMBER]
        sizes = self.ends.sizes[:, columns]
        return columns, sizes[row], np.fmax.reduce(sizes[self.rows.start : self.rows.stop], axis=0)

    def _lies_far_out(self, row: int) -> bool:
        columns, own, largest = self._numeric(row)
        enough = len(columns) > 1 and len(self.rows) > 1
        return enough and bool((largest > 0).all() and (own / 50 > largest).all())

    def _totals(self, row: int, others: Rows) -> Finding | None:
        """Whether the row's numbers are mostly the sums or the means of the `others`."""
        ends, (columns, sizes, largest) = self.ends, self._numeric(row)
        # A caption stands where the others have numbers, or is one of the usual words.
        caption = bool(self._typed_cells(row)[1]) or self._has_caption(row)
        nameless = any(not ends.types[c][row] and self._is_full(c) for c in self.short)
        suspect = caption or nameless or (sizes > largest).any() or self._has_categories()
        if not columns or len(others) < 2 or not suspect or self._shares_a_label(row):
            return None
        if (numbers := ends.numbers(np.append(others.places(), ends.rows[row]), columns)) is None:
            return Finding("totals", True) if self._has_caption(row) else None
        own, rest, rows = numbers[-1], np.nan_to_num(numbers[:-1]), len(others)
        # 0, 1, 2 and 3 count rows, although the last is the sum of the others.
        telling = (np.count_nonzero(rest, axis=0) > 1) & (np.diff(numbers, axis=0) != 1).any(axis=0)
        total, present = rest.sum(axis=0), np.maximum((~np.isnan(numbers[:-1])).sum(axis=0), 1)
        sums = int((np.isclose(own, total, 1e-3) & telling).sum())
        means = int((np.isclose(own, total / present, 5e-3) & (np.ptp(rest, axis=0) > 0)).sum())
        most = 2 * (sums + means) >= telling.sum()
        if self._has_caption(row):
            return Finding("totals", bool(sums or means or (own == rows).any()))
        if not most or not (sums or means > 1):
            return None
        if caption or (sums > 1 and (rows > 5 or (nameless and rows > 2))):
            return Finding("totals", True)
        by_sums = (sums > 1 and (rows > 2 or bool(self.short))) or (sums and rows > 4)
        by_means = means > 1 and rows > 2 and (nameless or self._has_categories())
        return Finding("totals", False) if by_sums or by_means else None

    def _has_ids_or_dates(self) -> bool:
        """Whether every row has a number in the first column, or a date."""
        kept = (c for c in self.typed if c == 0 or self.usual[c] == _DATE)
        return len(self.rows) > 2 and any(map(self._is_full, kept))

    def _is_full(self, column: int) -> bool:
        return all(self.ends.types[column][row] for row in self.rows)

    def is_ruler(self, row: int) -> bool:
        """Dashes under a header, as database clients print them, or in place of units."""
        cells = [str(cells[row]) for cells in self.ends.cells if cells[row] not in (None, "")]
        ruled = len(cells) > 1 or "---" in "".join(cells)
        return ruled and not any(cell.strip("-–=+:_ ") for cell in cells)
