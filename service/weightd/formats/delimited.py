"""CSV and its relatives, as programs and spreadsheets save them."""

import io
import re
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from weightd.errors import Unreadable, quoted
from weightd.formats.delimiters import (
    DELIMITERS,
    detect_delimiter,
    first_records,
    head_of,
    spaces_as_tabs,
)
from weightd.formats.grid import grid_table
from weightd.formats.header import SAMPLE, Header, filled, find_header, usual_width
from weightd.formats.numbers import looks_numeric
from weightd.formats.other_rows import ragged_error
from weightd.formats.table import Table, require_shape
from weightd.formats.table_ends import RowLayout
from weightd.limits import Limits
from weightd.schema import Json

# Arrow reads up to 32 blocks ahead. Each column costs time in each block.
_BLOCK_CHARACTERS = 1 << 20
_MOST_RAGGED = 1000
_ESCAPES = re.compile(r'\\[\\"]')


def read_delimited(text: str, options: Json, limits: Limits) -> Table:
    """Every cell stays a string until its column has a role, so "01" and "NA" survive."""
    name = options.get("delimiter") or detect_delimiter(head_of(text))
    delimiter = DELIMITERS[name]
    if name == "space":
        text, delimiter = spaces_as_tabs(text), "\t"
    if "\\" in text and '\\"' in text and _first_open_quote(text, delimiter) is not None:
        doubled = _ESCAPES.sub(lambda escape: '""' if escape[0] == '\\"' else escape[0], text)
        text = doubled if _first_open_quote(doubled, delimiter) is None else text
    header, offset, width = _header(text, delimiter, options)
    if f"{delimiter} " in text[:offset] and '"' in text:
        text = text[:offset] + _without_padding(text[offset:], delimiter)
    unquoted = _has_bare_quotes(text, delimiter, width)
    if unquoted and "\n" in "".join(header.names or ()):
        raise _open_quote(text, text.index('"'))
    limits.require("max_columns", width, "The number of columns")
    if len(text) > limits.max_cells:
        require_shape(text.count("\n") or text.count("\r"), width, limits)
    rows, shape = _rows(text, offset, delimiter, header.names or [""] * width, unquoted, limits)
    source = f"{name}-separated values" if width > 1 else "one column"
    source += ", with quotes as part of the text" if unquoted else ""
    decimal = options.get("decimal") or ("unsure" if name == "semicolon" else None)
    return grid_table(header, rows.columns, shape, source, options | {"decimal": decimal})


def _header(text: str, delimiter: str, options: Json) -> tuple[Header, int, int]:
    """The header with a name for each column of the rows, where those start, and their width."""
    records, ends = first_records(head_of(text), delimiter, SAMPLE + options.get("header_row", 0))
    lines = [text[start:end] for start, end in zip([0, *ends], ends[:12], strict=False)]
    spaced = [f"{delimiter} " in line for line in lines]
    # A title has a space after its commas, and a number or several words.
    prose = [
        place
        for place, line in enumerate(lines[:-1])
        if spaced[place] and not spaced[place + 1] and re.search(r"\d|(\S+ +){3}", line[:200])
    ]
    header = find_header(records, options, prose)
    offset, rows = (
        [0, *ends][header.end],
        [row for row in records[header.end :] if "".join(row).strip()],
    )
    if (names := header.names) is None:
        return header, offset, len(rows[0])
    usual, share = usual_width(rows)
    fitting = [row for row in rows if len(row) == usual]
    if share > 0.5 and usual > len(names):
        if not any(filled(row[len(names) :]) for row in fitting):
            names = names + [""] * (usual - len(names))
        elif usual == len(names) + 1 and _has_row_names(fitting, text[offset:].lstrip()[:1]):
            names = ["", *names]
    elif share == 1 < usual == len(names) - 1 and all(map(looks_numeric, chain(*rows))):
        # Loggers name a last column, for comments, that their rows leave out.
        names = names[:-1]
    # numpy starts its header with "# ".
    if names[0].startswith("# ") and not names[0].startswith("# of"):
        names = [names[0][2:], *names[1:]]
    return replace(header, names=names), offset, len(names)


def _has_row_names(rows: list[list[str]], first_sign: str) -> bool:
    """R writes a name before each row, and none for that column. Unquoted, they are one word."""
    names = [row[0] for row in rows]
    if len(set(names)) < len(names):
        return False
    if first_sign == '"' and not any(" " in name for name in names):
        return True
    if any(name.isdigit() for name in names):
        return len(names) > 1 and names == [str(number + 1) for number in range(len(names))]
    return len(names) > 1 and not any(" " in cell for row in rows for cell in row[:2])


def _quoted_cell(delimiter: str) -> str:
    """A pattern for a quoted cell, from its first quote on."""
    return rf'"(?:[^"]++|"")*+"(?= *+(?![^{delimiter}\r\n]))'


def _without_padding(body: str, delimiter: str) -> str:
    """After `, ` Arrow would take quotes for a part of the cell."""
    return re.sub(rf"(?<![^{delimiter}\r\n]) *+({_quoted_cell(delimiter)})", r"\1", body)


def _first_open_quote(text: str, delimiter: str) -> int | None:
    inside = rf"[^{delimiter}\r\n]"
    cell = f"(?<!{inside}){_quoted_cell(delimiter)}"
    # In pieces, because a match holds the GIL.
    piece, end = re.compile(rf'(?:[^"]{{1,4096}}+|{cell}|(?<={inside})"){{1,1024}}+'), 0
    while sound := piece.match(text, end):
        end = sound.end()
    return end if end < len(text) else None


def _has_bare_quotes(text: str, delimiter: str, width: int) -> bool:
    """Many programs write tabs without quoting, so there a quote may be just a sign.

    Elsewhere a quote that is not closed is refused, because Arrow would swallow the rows after it.
    """
    if '"' not in text:
        return False
    place = _first_open_quote(text, delimiter)
    if delimiter == "\t":
        # Where every line is a whole row, quotes on two lines do not enclose one cell.
        whole = width > 1 and all(s.count("\t") == width - 1 for s in text.split("\n") if s.strip())
        cells = re.finditer(rf"(?<![^\t\r\n]){_quoted_cell(delimiter)}", text)
        return place is not None or (whole and any("\n" in cell[0] for cell in cells))
    if place is not None:
        raise _open_quote(text, place)
    return False


def _open_quote(text: str, place: int) -> Unreadable:
    line = text.count("\n", 0, place) + 1
    return Unreadable(
        f"Line {line}: the quote that opens {quoted(text[place : place + 40])} is not closed "
        "at the end of a cell. Quote the whole cell, and double the quotes inside it."
    )


def _rows(
    text: str, offset: int, delimiter: str, names: list[str], unquoted: bool, limits: Limits
) -> tuple[pa.Table, RowLayout]:
    """The rows that are not empty. Ragged ones are cut or filled to fit, and listed as ragged."""
    width, named = (
        len(names),
        max((i + 1 for i, name in enumerate(names) if name.strip()), default=len(names)),
    )
    refitted: dict[int, list[str]] = {}
    ragged: dict[int, tuple[int, str]] = {}

    def on_ragged(row: Any) -> str:
        cells = row.text.split(delimiter)
        if '"' in row.text and not unquoted:
            cells = first_records(head_of(row.text), delimiter, 1)[0][0]
        # Empty cells at a row's end, or the lack of those under no name, do no harm.
        if filled(cells) and (len(cells) < named or filled(cells[width:])):
            ragged[row.number - 1] = len(cells), row.text
        refitted[row.number - 1] = cells[:width]
        return "skip" if len(ragged) < _MOST_RAGGED else "error"

    def ragged_lines() -> dict[int, tuple[int, int]]:
        """For each ragged row, its number of cells and its line."""
        found, start = dict[int, tuple[int, int]](), max(0, offset - 1)
        line = text.count("\n", 0, start) + 1
        for row, (cells, content) in ragged.items():
            end = "(?![^\r\n])" if len(content) <= 200 else ""
            pattern = f"\n{re.escape(content[:200])}{end}"
            if len(found) < 20 and (match := re.compile(pattern).search(text, start)):
                place = match.start() + 1
                start, line = place, line + text.count("\n", start, place)
            found[row] = cells, line
        return found

    def parse(block: int) -> pa.Table:
        try:
            return _parse(text, offset, delimiter, width, unquoted, on_ragged, block)
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error):
                raise
        # No row may span more than two blocks.
        return parse(16 * block)

    try:
        rows = parse(max(_BLOCK_CHARACTERS, _BLOCK_CHARACTERS * width // 4))
    except pa.ArrowInvalid as error:
        if not ragged:
            raise Unreadable(f"The file is not readable as CSV: {error}") from None
        found = [(row, *where) for row, where in ragged_lines().items()]
        raise ragged_error(found, names, RowLayout(delimiter=delimiter), more=True) from None
    if not any(map(filled, refitted.values())):
        gaps, refitted = list(refitted), {}
    else:
        require_shape(rows.num_rows + len(refitted), width, limits)
        rows, gaps = _with_rows(rows, refitted), []
    rows, empty = _without_empty_rows(rows)
    places = {row - int(empty.searchsorted(row)): it for row, it in ragged_lines().items()}
    # Rows of a few spaces never reached the table, so they shift the places of the others.
    gap_places = [row - place for place, row in enumerate(gaps)] + empty.tolist()
    return rows, RowLayout(
        [row - int(empty.searchsorted(row)) for row in gap_places], places, delimiter
    )


class _Encoded(io.RawIOBase):
    """A text as a file in UTF-8, of which no whole copy is held."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._place = text, start

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        start, end = self._place, self._place + size // 4 - 1
        # Arrow would drop a \n that starts a block after \r, even inside quotes.
        self._place = end + self._text.startswith("\r\n", end - 1)
        return self._text[start : self._place].encode()


def _parse(
    text: str, offset: int, delimiter: str, width: int, unquoted: bool, on_ragged: Any, block: int
) -> pa.Table:
    """Cells that are empty and not quoted are null."""
    text, offset = (text, offset) if offset < len(text) else ("\n", 0)
    columns = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        _Encoded(text, offset),
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=min(4 * len(text) + 8, 4 * block, 2**31 - 1),
            column_names=columns,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char=False if unquoted else '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(columns, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _with_rows(rows: pa.Table, more: dict[int, list[str]]) -> pa.Table:
    """`more` has rows, perhaps short ones, by the places that they take."""
    columns = [
        pa.array(
            [own[place] or None if place < len(own) else None for own in more.values()], pa.string()
        )
        for place in range(rows.num_columns)
    ]
    both = pa.concat_tables([rows, pa.table(columns, rows.column_names)])
    inserted = np.zeros(both.num_rows, np.bool_)
    inserted[list(more)] = True
    return both.take(np.argsort(np.argsort(inserted, kind="stable")))


def _without_empty_rows(rows: pa.Table) -> tuple[pa.Table, Any]:
    """Also their places. In a single column "" is a row: writers put it for an empty cell."""
    first = rows.column(0)
    empty = first.is_null() if rows.num_columns == 1 else _blank(first)
    if not pc.any(empty).as_py():
        return rows, np.empty(0, np.int64)
    empty = reduce(pc.and_, map(_blank, rows.columns[1:]), empty)
    return rows.filter(pc.invert(empty)), np.flatnonzero(empty.to_numpy())


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).fill_null(True)
