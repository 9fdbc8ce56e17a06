"""Finding the header of a file that people made, perhaps with a title above it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from service.errors import Invalid, listed
from service.formats.numbers import looks_numeric
from service.formats.table import name_key, unique_names

#: How many records at the top of a file are looked at.
SAMPLE = 50
ROLE_NAMES = {"text", "label", "labels", "target", "id"}

Record = Sequence[Any]


def filled(record: Record) -> list[Any]:
    return [cell for cell in record if cell is not None and str(cell).strip()]


def usual_width(records: Sequence[Record]) -> tuple[int, float]:
    """The most common number of cells in records that are not empty, and its share."""
    widths = Counter(len(record) for record in records if filled(record))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def find_header(records: Sequence[Record], header: bool | None) -> tuple[int, list[str] | None]:
    """The place of the first record that is no title, and the names in it (None if it is data)."""
    used = [place for place, record in enumerate(records) if filled(record)]
    if not used:
        raise Invalid("The data has no rows.")
    start = used[0]
    if header is False:
        return start, None
    width = max(len(filled(record)) for record in records)
    for place in used[:-1]:
        cells = filled(records[place])
        set_apart = place + 1 not in used and len(cells) < width
        if _names_a_role(cells) or (len(cells) > width / 2 and not set_apart):
            start = place
            break
    cells = filled(records[start])
    numeric = sum(map(looks_numeric, cells)) >= len(cells) / 2
    if header is None and numeric and not _names_a_role(cells):
        raise Invalid(
            f"The first row ({listed(cells, 4)}) may be a header or data. Add header=true if it "
            "names the columns, or header=false if it does not."
        )
    return start, unique_names(["" if cell is None else str(cell) for cell in records[start]])


def _names_a_role(cells: Record) -> bool:
    return any(isinstance(cell, str) and name_key(cell) in ROLE_NAMES for cell in cells)


def title_notes(records: Sequence[Record], start: int) -> list[str]:
    titles = [" ".join(map(str, filled(record))) for record in records[:start] if filled(record)]
    return [f"Rows above the header were taken for a title: {len(titles)}."] if titles else []
