"""Finding the header of a CSV file or a sheet, perhaps under a title."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from weightd.errors import Invalid, listed
from weightd.formats.column_types import names_text
from weightd.formats.numbers import is_amount, is_missing, looks_numeric
from weightd.formats.table import COLUMN_OPTIONS, Table, name_key
from weightd.schema import Json

#: How many records at the top of a file are looked at.
SAMPLE = 50

_MOST_TITLES = 25
_ROLE_NAMES = {"text", "label", "labels", "target", "id"}

Record = Sequence[Any]


@dataclass(frozen=True)
class Header:
    """`names` is None if the file has no header. The data starts at the record `end`."""

    names: list[str] | None
    end: int
    titles: list[str]
    #: For `Table.header_question` and `Table.header_likely`.
    question: str | None = None
    likely: bool = False


def filled(record: Record) -> list[Any]:
    return [cell for cell in record if cell is not None and str(cell).strip()]


def usual_width(records: Sequence[Record]) -> tuple[int, float]:
    """The most common number of cells in records that are not empty, and its share."""
    widths = Counter(len(record) for record in records if any(str(c).strip() for c in record))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def names_a_role(cells: Record) -> bool:
    return any(isinstance(c, str) and c.strip().lower() in _ROLE_NAMES for c in cells)


def find_header(records: Sequence[Record], options: Json, prose: Container[int] = ()) -> Header:
    """`prose` has the places of records whose delimiters may be a sentence's punctuation."""
    first = ((place, cells) for place, it in enumerate(records) if (cells := filled(it)))
    used = dict(islice(first, _MOST_TITLES + options.get("header_row", 0)))
    if not used:
        raise Invalid("The data has no rows: the file is empty.")
    if (number := options.get("header_row")) is not None:
        if options.get("header") is False or number - 1 not in used:
            raise Invalid(f"`header_row` names line {number}, which is empty or is no header.")
        start, said = number - 1, True
    elif options.get("header") is False:
        usual = usual_width(records)[0]
        start = next((place for place in used if len(records[place]) > 1 or usual == 1), min(used))
        return Header(
            None, start, [str(cells[0]) for place, cells in used.items() if place < start]
        )
    else:
        start, said = _after_titles(records, used, prose), bool(options.get("header"))
    question = (
        f"The first full row ({listed(used[start], 4)}) may be a header or data. Set the option "
        "header=true if it names the columns, or header=false if it does not."
    )
    like_data = _looks_like_data(records[start], records[start + 1 :])
    if like_data and not said and start == max(used):
        raise Invalid(question)
    if like_data and number is None:
        above = max((place for place in used if place < start), default=start)
        if len(used[above]) > 1 and len(records[above]) == len(records[start]):
            start = above
    names = ["" if cell is None else str(cell) for cell in records[start]]
    titles = [" ".join(map(str, cells)) for place, cells in used.items() if place < start]
    if said or _is_evidently_header(records[start], records[start + 1 :]):
        return Header(names, start + 1, titles)
    return Header(names, start + 1, titles, question, likely=not like_data)


def confirm_header(table: Table, options: Json, known: Sequence[str] = ()) -> None:
    """Ask whether the first row is a header, unless an option or the `known` names tell."""
    if table.header_question is None:
        return
    given = [part for key in COLUMN_OPTIONS for part in _parts(options.get(key, []))]
    by_name = any(table.find(name) and not looks_numeric(name) for name in given)
    # Options that name columns by position suggest that there is no header.
    likely = table.header_likely and not any(name[-1:].isdigit() for name in given)
    if not (by_name or likely or (known and all(map(table.find, known)))):
        raise Invalid(table.header_question)
    table.header_question = None


def _parts(given: str | list[str]) -> Iterable[str]:
    for entry in [given] if isinstance(given, str) else given:
        yield from {entry, *entry.split(",")}


def _after_titles(
    records: Sequence[Record], used: dict[int, list[Any]], prose: Container[int]
) -> int:
    places = list(used)
    usual = usual_width(records[places[min(1, len(places) - 1)] :])[0]
    width = max(
        (len(it) for place, it in used.items() if len(records[place]) == usual), default=usual
    )
    if max(map(len, used.values())) == 1:
        return next((p for p in places[:5] if name_key(str(used[p][0])) == "text"), places[0])
    for place, following in pairwise(places):
        cells, below = used[place], records[following + 1 :]
        if names_a_role(cells):
            return place
        if len(cells) <= min(width / 2, 2):
            continue
        if _looks_like_data(records[following], below):
            return place
        apart, better = following > place + 1, _is_evidently_header(records[following], below)
        if len(records[place]) != usual and len(records[following]) == usual:
            # R leaves out the name of the first column, so a header can be one cell short.
            is_title = better or apart or place in prose or len(records[place]) > usual
            is_title = is_title or len(records[place]) < usual - 1
        elif len(cells) < width:
            is_title = apart or names_a_role(used[following])
        else:
            is_title = place in prose or (apart and better)
        if not is_title:
            return place
    return places[0]


def _columns(record: Record, below: Sequence[Record]) -> Iterable[tuple[Any, list[Any]]]:
    """Some of a record's cells, each with the cells under it."""
    rows = [row for row in below if len(row) == len(record) and row != record]
    for place, cell in enumerate(record[:30]):
        if not is_missing(cell):
            yield cell, [row[place] for row in rows if not is_missing(row[place])]


def _heads_numbers(record: Record, below: Sequence[Record]) -> bool:
    pairs = _columns(record, below[:10])
    return any(not is_amount(c) and under and all(map(is_amount, under)) for c, under in pairs)


def _is_evidently_header(record: Record, below: Sequence[Record]) -> bool:
    """By a usual name, a word above numbers, or a cell of its own above values that all recur."""
    if names_a_role(record) or _heads_numbers(record, below):
        return True
    if _looks_like_data(record, below):
        return False
    return any(
        (len(str(cell).split()) == 1 and names_text(str(cell)))
        or (len(under) >= 10 and min(Counter(under).values()) > 1)
        for cell, under in _columns(record, below)
    )


def _looks_like_data(record: Record, below: Sequence[Record]) -> bool:
    """Whether a record is mostly numbers or all sentences, or a row below repeats a cell."""
    cells = filled(record)
    if names_a_role(cells) or _heads_numbers(record, below):
        return False
    if sum(map(is_amount, cells)) >= len(cells) / 2:
        return True
    if all(len(str(cell).split()) > 3 for cell in cells):
        return True
    return any(cell in under for cell, under in _columns(record, below))
