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

from service.errors import Invalid, Unreadable, quoted
from service.formats.header import SAMPLE, filled, find_header, title_notes, usual_width
from service.formats.numbers import read_numbers
from service.formats.table import Table, name_key
from service.limits import Limits
from service.schema import Json

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|"}
_HEAD = 1 << 20

csv.field_size_limit(_HEAD + 1)


def read_delimited(text: str, options: Json, limits: Limits) -> Table:
    """Every cell stays a string until its column has a role, so "01" and "NA" survive."""
    head = text[:_HEAD]
    name = options.get("delimiter") or _detect_delimiter(head)
    records, ends = _records(head, DELIMITERS[name])
    start, names = find_header(records, options.get("header"))
    width = len(records[start])
    limits.require("max_columns", width, "The number of columns")
    columns = names or [f"x{place}" for place in range(width)]
    offset = [0, *ends][start + 1 if names else start]
    rows = _parse(text, offset, DELIMITERS[name], columns)
    notes = [f"Read as {name}-separated values.", *title_notes(records, start)]
    if (kept := _without_empty_rows(rows)).num_rows < rows.num_rows:
        notes.append(f"Empty rows were skipped: {rows.num_rows - kept.num_rows:,}.")
    table = Table(
        kept.num_rows,
        dict(zip(columns, kept.columns, strict=True)),
        from_file=True,
        decimal=options.get("decimal") or ("unsure" if name == "semicolon" else None),
        notes=notes,
    )
    return table if names else _positional(table)


def _positional(table: Table) -> Table:
    """Numbers without a header are matched by position, like vectors."""
    try:
        return Table(table.size, block=read_numbers(table, table.names), notes=table.notes)
    except Invalid:
        return table


def _records(head: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first records, and where each ends."""
    source = io.StringIO(head, newline="")
    reader = csv.reader(iter(source.readline, ""), delimiter=delimiter)
    found = [(record, source.tell()) for record in islice(reader, SAMPLE)]
    return [record for record, _ in found], [end for _, end in found]


def _detect_delimiter(head: str) -> str:
    """The one that cuts most records into the same number of cells; ties go to the rarer sign."""
    if name_key(head.lstrip()[:100].partition("\n")[0].replace('"', "")) == "text":
        # One column of texts, whose commas belong to them.
        return "tab"

    def regularity(name: str) -> float:
        records = _records(head, DELIMITERS[name])[0]
        first = next(filter(filled, records), [])
        width, share = usual_width(records)
        return (share if width > 1 else 0) + (0.5 if len(first) > 1 else 0)

    scores = {name: regularity(name) for name in DELIMITERS if DELIMITERS[name] in head}
    best = max(scores, key=scores.__getitem__, default="comma")
    return best if scores.get(best) else "comma"


def _parse(text: str, offset: int, delimiter: str, columns: list[str]) -> pa.Table:
    body = text[offset:]
    broken = _broken_quote(body, delimiter)
    # Many programs write tab-separated files without quoting, so there a quote is just a sign.
    if broken is not None and delimiter != "\t":
        line = text.count("\n", 0, offset + broken) + 1
        raise Unreadable(
            f"Line {line}: the quote that opens {quoted(body[broken : broken + 40])} is not closed "
            "at the end of a cell. Quote the whole cell, and double the quotes inside it."
        )
    if not body.strip():
        raise Invalid("The data has a header but no rows.")
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    data = body.encode(errors="replace")
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # One block, because no cell may span two.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=min(len(data) + 1, 2**31 - 1), column_names=columns
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if broken is None else False,
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise Unreadable(f"The body is not readable as CSV: {error}") from None
        row = ragged[0]
        line = text.count("\n", 0, text.find("\n" + row.text, max(0, offset - 1)) + 1) + 1
        raise Invalid(
            f"Row {row.number} (line {line}) has {row.actual_columns} cells, but there are "
            f"{len(columns)} columns: {quoted(row.text)}. Quote cells that hold {delimiter!r}."
        ) from None


def _broken_quote(body: str, delimiter: str) -> int | None:
    """Where a quoted cell opens but does not end. Arrow would swallow the rows after it."""
    inside = rf"[^{delimiter}\r\n]"
    cell = rf'(?<!{inside})"(?:[^"]++|"")*+"(?= *+(?!{inside}))'
    sound = re.match(rf'(?:[^"]++|{cell}|(?<={inside})")*+', body) if '"' in body else None
    return sound.end() if sound and sound.end() < len(body) else None


def _without_empty_rows(rows: pa.Table) -> pa.Table:
    if rows.num_columns == 1 or not pc.any(_blank(rows.column(0))).as_py():
        return rows
    return rows.filter(pc.invert(reduce(pc.and_, map(_blank, rows.columns))))


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))
