"""What CSV files and sheets share: a header to find, perhaps under a title."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from weightd.errors import Invalid, listed
from weightd.formats.column_types import names_text
from weightd.formats.numbers import looks_numeric, read_numbers
from weightd.formats.table import Column, Table, name_key, unique_names

#: How many records at the top of a file are looked at.
SAMPLE = 50
_TOTALS = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_ROLE_NAMES = {"text", "label", "labels", "target", "id"}

Record = Sequence[Any]


@dataclass(frozen=True)
class Header:
    """`names` is None if the file has no header. The data starts at the record `end`."""

    names: list[str] | None
    width: int
    end: int
    titles: list[str]


def filled(record: Record) -> list[Any]:
    return [cell for cell in record if cell is not None and str(cell).strip()]


def usual_width(records: Sequence[Record]) -> tuple[int, float]:
    """The most common number of cells in records that are not empty, and its share."""
    widths = Counter(len(record) for record in records if "".join(map(str, record)).strip())
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def names_a_role(cells: Record) -> bool:
    return any(isinstance(c, str) and c.strip().lower() in _ROLE_NAMES for c in cells)


def find_header(records: Sequence[Record], header: bool | None) -> Header:
    """`header` is the caller's word on whether there is one."""
    used = {place: cells for place, record in enumerate(records) if (cells := filled(record))}
    if not used:
        raise Invalid("The data has no rows.")
    if header is False:
        return Header(None, len(records[min(used)]), min(used), [])
    start = _after_titles(records, used)
    if _looks_like_data(records[start], records[start + 1 :]):
        above = max((place for place in used if place < start), default=start)
        if header is None:
            raise Invalid(
                f"The first full row ({listed(used[start], 4)}) may be a header or data. Add "
                "header=true if the file names its columns, or header=false if it does not."
            )
        if len(used[above]) > 1 and len(records[above]) == len(records[start]):
            start = above
    names = unique_names(["" if cell is None else str(cell) for cell in records[start]])
    titles = [" ".join(map(str, cells)) for place, cells in used.items() if place < start]
    return Header(names, len(names), start + 1, titles)


def _after_titles(records: Sequence[Record], used: dict[int, list[Any]]) -> int:
    width = max(map(len, used.values()))
    places = list(used)
    if width == 1:
        return next((p for p in places[:5] if name_key(str(used[p][0])) == "text"), places[0])
    usual = usual_width(records)[0]
    for place, following in pairwise(places):
        cells = used[place]
        if names_a_role(cells) or len(cells) == width:
            return place
        if len(cells) > width / 2 or len(cells) > 2:
            # A header with unnamed columns, unless a better one follows.
            apart = following > place + 1 or len(records[place]) < usual
            below = _looks_like_data(records[following], records[following + 1 :])
            if below or not (apart or names_a_role(used[following])):
                return place
    return places[0]


def _looks_like_data(record: Record, below: Sequence[Record]) -> bool:
    """Whether a record is mostly numbers or all sentences, or a row below repeats a cell."""
    cells = filled(record)
    if names_a_role(cells):
        return False
    if sum(map(looks_numeric, cells)) >= len(cells) / 2:
        return True
    if all(len(str(cell).split()) > 3 for cell in cells):
        return True
    others = (row for row in below if row != record)
    return any(filled([a for a, b in zip(record, row, strict=False) if a == b]) for row in others)


def file_table(
    header: Header, columns: list[Column], source: str, empty_rows: int, decimal: str | None
) -> Table:
    """The cells under a header as a table, with notes on how they were read."""
    if not columns or not len(columns[0]):
        raise Invalid("The data has a header but no rows.")
    notes = [f"Read as {source}."]
    if header.titles:
        notes.append(f"Rows above the header were taken for a title: {listed(header.titles, 3)}.")
    if empty_rows:
        notes.append(f"Empty rows were skipped: {empty_rows:,}.")
    names = header.names or [f"x{place}" for place in range(header.width)]
    cells = dict(zip(names, columns, strict=True))
    table = Table(len(columns[0]), cells, from_file=True, decimal=decimal, notes=notes)
    if header.names:
        _refuse_header_as_row(table)
        _refuse_totals(table)
        return table
    # Without a header, numbers are matched by position, like vectors, and one column is the text.
    with suppress(Invalid):
        return Table(table.size, block=read_numbers(table, names), notes=notes)
    if len(columns) == 1 and not any(map(looks_numeric, table.values("x0")[:1])):
        return Table(table.size, {"text": columns[0]}, bare_text=True, from_file=True, notes=notes)
    return table


def _refuse_totals(table: Table) -> None:
    name = table.names[0]
    last = filled([table.last(name) for name in table.names[:20]])
    if len(last) < 2 or names_text(name) or not _TOTALS.fullmatch(str(last[0]).strip()):
        return
    if all(map(looks_numeric, last[1:])) and table.rows_holding(name, last[0]) == {table.size - 1}:
        raise Invalid(f"The last row ({listed(last, 3)}) holds totals, not data. Remove it.")


def _refuse_header_as_row(table: Table) -> None:
    """Files that were joined end to end repeat their header, which would become a label."""
    names = [name for name in table.names if not name.startswith("Unnamed: ")]
    if len(names) > 1 and (rows := table.rows_holding(names[0], names[0])):
        for name in names[1:]:
            rows = rows and rows & table.rows_holding(name, name)
        if rows:
            raise Invalid(f"Row {min(rows) + 1} repeats the header. Remove it.")
