"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
import re
from functools import reduce
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from weightd.errors import Invalid, Unreadable, quoted
from weightd.formats.column_types import names_text
from weightd.formats.header import SAMPLE, file_table, find_header, names_a_role, usual_width
from weightd.formats.numbers import looks_numeric
from weightd.formats.table import Table, require_shape
from weightd.limits import Limits
from weightd.schema import Json

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|"}
_HEAD, _PIECE = 1 << 21, 1 << 20

csv.field_size_limit(_HEAD + 1)


def read_delimited(text: str, options: Json, limits: Limits) -> Table:
    """Every cell stays a string until its column has a role, so "01" and "NA" survive."""
    head = _head(text)
    name = options.get("delimiter") or _detect_delimiter(head)
    delimiter = DELIMITERS[name]
    records, ends = _records(head, delimiter)
    header = find_header(records, options.get("header"))
    offset = [0, *ends][header.end]
    if f"{delimiter} " in text[:offset] and '"' in text:
        text = text[:offset] + _without_padding(text[offset:], delimiter)
    unquoted = _has_bare_quotes(text, delimiter, header.width)
    if unquoted and "\n" in "".join(header.names or ()):
        raise _open_quote(text, text.index('"'))
    limits.require("max_columns", header.width, "The number of columns")
    if len(text) > limits.max_cells:
        require_shape(text.count("\n") or text.count("\r"), header.width, limits)
    rows = _parse(text, offset, delimiter, header.width, unquoted)
    kept = _without_empty_rows(rows)
    source = f"{name}-separated values" if header.width > 1 else "one column"
    source += ", with quotes as part of the text" if unquoted else ""
    decimal = options.get("decimal") or ("unsure" if name == "semicolon" else None)
    return file_table(header, kept.columns, source, rows.num_rows - kept.num_rows, decimal)


def _head(text: str) -> str:
    """Enough to judge the layout by: 64 kB, or 2 MB if lines are long or cells are quoted."""
    short = text[: 1 << 16]
    return short if short.count("\n") > 10 and '"' not in short else text[:_HEAD]


def _records(head: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first records, and where each ends."""
    source = io.StringIO(head, newline="")
    reader = csv.reader(iter(source.readline, ""), delimiter=delimiter, skipinitialspace=True)
    found = [(record, source.tell()) for record in islice(reader, SAMPLE)]
    return [record for record, _ in found], [end for _, end in found]


def _detect_delimiter(head: str) -> str:
    """The one that cuts most records into the same number of cells; ties go to the rarer sign."""

    def regularity(name: str) -> float:
        records = _records(head, DELIMITERS[name])[0]
        width, share = usual_width(records)
        named = any(len(record) > 1 and names_a_role(record) for record in records[:10])
        first = next(filter(None, records), [])
        if not named and len(first) == 1 and _is_one_column(records, DELIMITERS[name]):
            return 0
        # A header of several names counts even if no row fits it, so that the rows get the blame.
        return named + (share if width > 1 else 0.01 * (len(first) > 1))

    scores = {name: regularity(name) for name, sign in DELIMITERS.items() if sign in head}
    best = max(scores, key=scores.__getitem__, default="tab")
    return best if scores.get(best) else "tab"


def _is_one_column(records: list[list[str]], delimiter: str) -> bool:
    """Whether a lone first cell names numbers or texts with unquoted commas, and is no title."""
    first, *rest = filter(None, records)
    if any(record[0].strip().lower() == "text" for record in (first, *rest[:4])):
        return True
    if all(looks_numeric(delimiter.join(record)) for record in rest):
        return True
    cells = [cell for record in rest for cell in record]
    if delimiter != "," or any(map(looks_numeric, cells)):
        return False
    prose = sum(" " in cell for cell in cells) > len(cells) / 2
    return names_text(first[0]) or (prose and len(set(map(len, rest[-10:]))) > 1)


def _quoted_cell(delimiter: str) -> str:
    """A pattern for a quoted cell, from its first quote on."""
    return rf'"(?:[^"]++|"")*+"(?= *+(?![^{delimiter}\r\n]))'


def _without_padding(body: str, delimiter: str) -> str:
    """After `, ` Arrow would take quotes for a part of the cell."""
    return re.sub(rf"(?<![^{delimiter}\r\n]) *+({_quoted_cell(delimiter)})", r"\1", body)


def _has_bare_quotes(text: str, delimiter: str, width: int) -> bool:
    """Many programs write tabs without quoting, so there a quote may be just a sign.

    Elsewhere a quote that is not closed is refused, because Arrow would swallow the rows after it.
    """
    if '"' not in text:
        return False
    inside = rf"[^{delimiter}\r\n]"
    cell = f"(?<!{inside}){_quoted_cell(delimiter)}"
    # In pieces, because a match holds the GIL.
    piece, end = re.compile(rf'(?:[^"]{{1,4096}}+|{cell}|(?<={inside})"){{1,1024}}+'), 0
    while sound := piece.match(text, end):
        end = sound.end()
    if delimiter == "\t":
        # Where every line is a whole row, quotes on two lines do not enclose one cell.
        whole = width > 1 and all(s.count("\t") == width - 1 for s in text.split("\n") if s.strip())
        return end < len(text) or (whole and any("\n" in c for c in re.findall(cell, text)))
    if end < len(text):
        raise _open_quote(text, end)
    return False


def _open_quote(text: str, place: int) -> Unreadable:
    line = text.count("\n", 0, place) + 1
    return Unreadable(
        f"Line {line}: the quote that opens {quoted(text[place : place + 40])} is not closed "
        "at the end of a cell. Quote the whole cell, and double the quotes inside it."
    )


def _parse(text: str, offset: int, delimiter: str, width: int, unquoted: bool) -> pa.Table:
    """Cells that are empty and not quoted are null."""
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    # In pieces, because encoding holds the GIL.
    starts = range(offset, len(text), _PIECE)
    data = b"".join([text[start : start + _PIECE].encode() for start in starts]) or b"\n"
    columns = list(map(str, range(width)))
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # One block, because no cell may span two.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=min(len(data) + 1, 2**31 - 1), column_names=columns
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
    except pa.ArrowInvalid as error:
        if not ragged:
            raise Unreadable(f"The body is not readable as CSV: {error}") from None
        row = ragged[0]
        line = text.count("\n", 0, text.find("\n" + row.text, max(0, offset - 1)) + 1) + 1
        advice = f"Quote cells that hold {delimiter!r}" if row.actual_columns > width else ""
        raise Invalid(
            f"Row {row.number} (line {line}) has {row.actual_columns} cells, but there are {width} "
            f"columns: {quoted(row.text)}. {advice or 'Complete or remove it'}."
        ) from None


def _without_empty_rows(rows: pa.Table) -> pa.Table:
    """In a single column, "" is a row, since CSV writers put that for an empty cell."""
    if rows.num_columns == 1:
        return rows.drop_null()
    if not pc.any(_blank(rows.column(0))).as_py():
        return rows
    return rows.filter(pc.invert(reduce(pc.and_, map(_blank, rows.columns))))


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).fill_null(True)
