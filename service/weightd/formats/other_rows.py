"""Rows that are not data: a second header, units, totals and footers.

They stand at a table's ends, and are found by how they differ from the other rows. One that cannot
be data is skipped with a note. One that could be is named in a question.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from weightd.core.arrays import Array
from weightd.errors import Invalid, listed, quoted
from weightd.formats.column_types import is_date
from weightd.formats.numbers import is_amount, is_missing, read_numbers
from weightd.formats.table import UNNAMED, Table

KEEP_ALL = "none"

_HEAD_ROWS, _TAIL_ROWS, _BODY_ROWS, _COLUMNS = 3, 8, 12, 12
_NUMBER, _DATE, _OBJECT, _WORDS = "number", "date", "object", "words"
# Such a caption only tips the balance where the numbers alone leave doubt.
_TOTAL = re.compile(
    r"(grand |sub)?(total\w{0,3}|sum\w{0,2}|som\w{0,2}|gesamt\w*|average|mean|итого|всего|"
    r"toplam|razem|celkem|合计|合計|总计|總計|総計|합계)( \w+)?:?",
    re.IGNORECASE,
)
_SPAN = re.compile(r"(-?[1-9]\d{0,11})(?:\s*(?::|\.\.|-)\s*(-?[1-9]\d{0,11}))?")


@dataclass(frozen=True)
class Shape:
    """How the rows stood in their file."""

    #: For each empty row, the place of the next row that is not empty.
    gaps: Sequence[int] = ()
    #: For each row with too many or too few cells: how many it has, and its line's number.
    ragged: dict[int, tuple[int, int]] = field(default_factory=dict)
    delimiter: str = ""


class _Finding(NamedTuple):
    what: str
    certain: bool


def data_rows(table: Table, shape: Shape, skip_rows: list[str] | None) -> Table:
    """The table without the rows that are not data. Refuses any ragged row that is left."""
    skipped = dict.fromkeys(_named_rows(skip_rows or [], table.size))
    findings: dict[int, _Finding] = {}
    if skip_rows != [KEEP_ALL]:
        findings = dict.fromkeys(_repeated_headers(table), _Finding("a repeat of the header", True))
        places = np.arange(table.size)
        if skipped or findings:
            places = np.setdiff1d(places, [*skipped, *findings])
        if len(places) > 1:
            findings |= _Ends(table, shape, places).findings()
    certain = {row: it.what for row, it in sorted(findings.items()) if it.certain}
    doubtful = {row: it.what for row, it in sorted(findings.items()) if not it.certain}
    if ragged := sorted(shape.ragged.keys() - {*skipped, *certain}):
        raise ragged_error([(row, *shape.ragged[row]) for row in ragged], table.names, shape)
    if doubtful and skip_rows is None:
        rows = ",".join(str(row + 1) for row in doubtful)
        table.row_question = (
            f"Some rows may not be data: {_described(table, doubtful)}. Set the option "
            f"skip_rows={rows} to skip them, or skip_rows={KEEP_ALL} if every row is data."
        )
    if certain:
        table.notes.append(f"Rows that are not data were skipped: {_described(table, certain)}.")
    return _without(table, [*skipped, *certain], len(skipped))


def without_named_rows(table: Table, skip_rows: list[str]) -> Table:
    rows = _named_rows(skip_rows, table.size)
    return _without(table, rows, len(set(rows)))


def ragged_error(
    rows: list[tuple[int, int, int]], names: Sequence[str], shape: Shape, more: bool = False
) -> Invalid:
    """`rows` has each one's place, number of cells and line."""
    shown = [f"Row {row + 1} (line {line}) has {cells} cells" for row, cells, line in rows[:3]]
    advice = "Complete or remove them"
    if rows[0][1] > len(names):
        advice = f"Quote the cells that hold {shape.delimiter!r}"
    return Invalid(
        f"{'; '.join(shown)}, but there are {len(names)} columns ({listed(names, 4)}). Rows like "
        f"this: {len(rows):,}{' or more' if more else ''}. {advice}, or name rows that are not "
        "data in the option skip_rows."
    )


def _without(table: Table, rows: list[int], asked: int) -> Table:
    if not rows:
        return table
    if asked:
        table.notes.append(f"Rows that `skip_rows` names were skipped: {asked:,}.")
    if not len(kept := np.setdiff1d(np.arange(table.size), rows)):
        raise Invalid("The data has no rows but those that were skipped.")
    return table.take(kept)


def _named_rows(entries: list[str], size: int) -> list[int]:
    named = np.zeros(size, np.bool_)
    for part in () if entries == [KEEP_ALL] else ",".join(entries).split(",") if entries else ():
        ends = (
            [int(end) for end in span.groups(span[1])]
            if (span := _SPAN.fullmatch(part.strip()))
            else []
        )
        places = [end - 1 if end > 0 else size + end for end in ends]
        if not places or not 0 <= places[0] <= places[1] < size:
            raise Invalid(
                f"`skip_rows` takes rows from 1 to {size:,} under the header, such as 1, 1:3, or "
                f"-1 for the last; not {quoted(part)}."
            )
        named[places[0] : places[1] + 1] = True
    return np.flatnonzero(named).tolist()


def _described(table: Table, rows: dict[int, str]) -> str:
    first = table.take(np.array(list(rows)[:3]), table.names[:_COLUMNS])
    cells = zip(*map(first.values, first.names), strict=True)
    shown = [
        f"row {row + 1} ({listed((c for c in own if c not in (None, '')), 3)}), as {what}"
        for (row, what), own in zip(rows.items(), cells, strict=False)
    ]
    return "; ".join(shown) + (f"; and {len(rows) - 3:,} more" if len(rows) > 3 else "")


def _repeated_headers(table: Table) -> list[int]:
    """Files that were joined end to end repeat their header, perhaps with its byte order mark."""
    names = [name for name in table.names[:_COLUMNS] if not name.startswith(UNNAMED)]
    if len(names) < 2 or (table.header_question and not table.header_likely):
        return []
    rows = table.rows_holding(names[1], names[1])
    if not len(rows):
        return []
    found = table.take(rows, names)
    cells = zip(*map(found.values, names), strict=True)
    same = ([str(cell).strip("\ufeff ") for cell in row] == names for row in cells)
    return [row for row, flag in zip(rows.tolist(), same, strict=True) if flag]


def _type_of(cell: Any) -> str | None:
    if is_amount(cell):
        return _NUMBER
    if is_missing(cell):
        return None
    text = str(cell).strip()
    return _OBJECT if text[0] + text[-1] == "{}" else _DATE if is_date(text) else _WORDS


class _Ends:
    """A sample of the rows at `places`, whose first and last few are compared with the others."""

    def __init__(self, table: Table, shape: Shape, places: Array) -> None:
        self.table, self.shape, self.places, size = table, shape, places, len(places)
        spread = np.linspace(0, size - 1, _BODY_ROWS).astype(np.int64).tolist()
        ends = [*range(min(_HEAD_ROWS, size)), *range(max(0, size - _TAIL_ROWS), size)]
        #: The table's place for each row of the sample.
        self.rows: list[int] = places[sorted({*spread, *ends})].tolist()
        names = table.names
        self.names = names if len(names) <= _COLUMNS else names[: _COLUMNS - 2] + names[-2:]
        self.sample = table.take(np.array(self.rows), self.names)
        self.cells = [self.sample.values(name) for name in self.names]
        self.types = [list(map(_type_of, column)) for column in self.cells]

    def findings(self) -> dict[int, _Finding]:
        count, found = len(self.rows), dict[int, _Finding]()
        head = min(_HEAD_ROWS, count // 2)
        body = _Body(self, range(head, max(head + 1, count - (count > 3))))
        for row in range(head):
            if body.is_metadata(row):
                found |= dict.fromkeys(range(row + 1), _Finding("a part of the header", True))
            elif len(found) == row and (
                finding := body.head_finding(row, self._others(row, found))
            ):
                found[row] = finding
        start, tail = (
            max(len(found) + 1, count - min(_TAIL_ROWS, count // 2)),
            dict[int, _Finding](),
        )
        # The footer of a short table can be longer than its data, if an empty row marks it.
        gaps = set(self.shape.gaps) - {0, self.table.size}
        gap = (
            self.rows.index(min(gaps))
            if len(gaps) == 1 and gaps <= {*self.rows[-_TAIL_ROWS:]}
            else count
        )
        start = min(start, max(gap, len(found) + 1))
        body = _Body(self, range(len(found), start))
        for row in () if gap == count and body.is_ordinary(count - 1) else range(start, count):
            above = self._others(row, found | tail)
            if finding := body.tail_finding(row, above[above < self.rows[row]], row >= gap):
                tail[row] = finding
            else:
                tail = {}
        return {self.rows[row]: finding for row, finding in (found | tail).items()}

    def _others(self, row: int, found: dict[int, _Finding]) -> Array:
        """The table's places of all rows but this one and those that were `found`."""
        left_out = self.places.searchsorted([self.rows[it] for it in (row, *found)])
        return np.delete(self.places, left_out)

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
        digits = re.sub(r"[^\d.,]|[.,](?=\d{3}\D)|,(?=\d{3}$)", "", cell).replace(",", ".")
        return float(digits) if digits.count(".") < 2 and digits.strip(".") else np.nan


class _Body:
    """What the sample's `rows` have in each column, and how another row differs from that."""

    def __init__(self, ends: _Ends, rows: range) -> None:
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
        """Survey tools put a row of JSON objects under the header."""
        types = [types[row] for types in self.ends.types]
        return len(types) > 1 and set(types) == {_OBJECT} and _OBJECT not in self.usual

    def is_ordinary(self, row: int) -> bool:
        """A quick test that clears most files."""
        complete = self.ends.rows[row] not in self.ends.shape.ragged
        fits = all(
            types[row] == usual for types, usual in zip(self.ends.types, self.usual, strict=True)
        )
        return complete and fits and self._recurs(row)

    def head_finding(self, row: int, others: Array) -> _Finding | None:
        if self.is_ordinary(row):
            return None
        fitting, words = self._typed_cells(row)
        if words and not fitting:
            finding = _Finding("a second header", len(words) > 1 or self._is_unit(row, words[0]))
        elif len(self.typed) > 1 and all(cells[row] in ("-", "–") for cells in self.ends.cells):
            return _Finding("units", True)
        elif not self.typed and self._asks_questions(row):
            finding = _Finding("a second header", False)
        elif totals := self._totals(row, others):
            finding = totals
        elif self._lies_far_out(row):
            finding = _Finding("a second header, whose numbers lie far outside the others", False)
        else:
            return None
        return None if self._recurs(row) else finding

    def tail_finding(self, row: int, above: Array, after_gap: bool) -> _Finding | None:
        ends, (fitting, words) = self.ends, self._typed_cells(row)
        cells = ends.shape.ragged.get(ends.rows[row], (None,))[0]
        alone = len(ends.names) > 1 and sum(bool(types[row]) for types in ends.types) == 1
        misfits = [c for c in self.short if ends.types[c][row] in (_NUMBER, _DATE)]
        if fitting:
            finding = self._totals(row, above)
        elif cells == 1 or (after_gap and (cells or alone or words)) or (alone and words):
            return _Finding("a footer", True)
        elif words:
            finding = _Finding("a footer", len(words) > 1)
        elif len(above) > 1 and any(str(ends.cells[c][row]) == str(len(above)) for c in misfits):
            finding = _Finding("totals", self._has_caption(row) or len(above) > 4)
        elif misfits and (self._has_caption(row) or _DATE in (ends.types[c][row] for c in misfits)):
            finding = _Finding("a footer", False)
        else:
            finding = _Finding("a footer", False) if after_gap and self._repeats() else None
        return None if finding is None or self._recurs(row) else finding

    def _typed_cells(self, row: int) -> tuple[list[int], list[int]]:
        """The columns of numbers or dates in which the row has one, and those with other cells."""
        types = {c: self.ends.types[c][row] for c in self.typed}
        fitting = [c for c, own in types.items() if own == self.usual[c]]
        others = [c for c, own in types.items() if own and own != self.usual[c]]
        # One word beside one number says nothing about which of them is out of place.
        return fitting, others if len(self.rows) > 1 or len(others) != 1 or fitting else []

    def _recurs(self, row: int) -> bool:
        """Whether the row has a label or category that another row has too."""
        for column in [*self.short, *self._typed_cells(row)[1]]:
            cell, name = self.ends.cells[column][row], self.ends.names[column]
            is_word = isinstance(cell, str) and not is_missing(cell)
            if is_word and len(self.ends.table.rows_holding(name, cell)) > 1:
                return True
        return False

    def _repeats(self) -> bool:
        """Whether some column has values that repeat, so that a value of its own stands out."""
        columns = (
            self.ends.cells[column][self.rows.start : self.rows.stop] for column in self.short
        )
        return any(2 * len(set(cells)) <= len(cells) for cells in columns)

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

    def _totals(self, row: int, others: Array) -> _Finding | None:
        """Whether the row's numbers are mostly the sums or the means of the `others`."""
        ends, (columns, sizes, largest) = self.ends, self._numeric(row)
        always = [c for c, types in enumerate(ends.types) if all(types[r] for r in self.rows)]
        # A caption or a gap where the other rows have a value.
        worded = bool(self._typed_cells(row)[1])
        marked = worded or any(not ends.types[c][row] for c in always)
        caption = self._has_caption(row)
        suspect = caption or marked or (sizes > largest).any()
        if not columns or len(others) < 2 or not (suspect or self._repeats()) or self._recurs(row):
            return None
        if (numbers := ends.numbers(np.append(others, ends.rows[row]), columns)) is None:
            return None
        own, rest = numbers[-1], np.nan_to_num(numbers[:-1])
        varied = np.count_nonzero(rest, axis=0) > 1
        total, present = rest.sum(axis=0), np.maximum((~np.isnan(numbers[:-1])).sum(axis=0), 1)
        sums = int((np.isclose(own, total, 1e-3) & varied).sum())
        means = int(
            (np.isclose(own, total / present, 5e-3) & np.ptp(rest, axis=0).astype(bool)).sum()
        )
        if caption and (sums or means or (own == len(others)).any()):
            return _Finding("totals", True)
        most, rows = max(1, int(varied.sum())) / 2, len(others)
        if (
            sums
            and sums >= most
            and (sums > 1 or rows > 2 or worded)
            and (marked or self.short or rows > 2)
        ):
            if marked or (sums > 1 and rows > 2 and bool(self.short)):
                return _Finding("totals", True)
            return _Finding("totals", False) if sums > 1 or rows > 4 or self._repeats() else None
        if sums + means > max(1, most) and (marked or (rows > 2 and self._repeats())):
            return _Finding("totals", marked)
        return _Finding("totals", False) if caption and marked else None
