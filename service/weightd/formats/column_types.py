"""Whether a column holds numbers, categories or texts, or nothing to learn from."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from weightd.formats.numbers import is_missing, looks_numeric
from weightd.formats.table import Table, name_key

NUMBERS, CATEGORIES, TEXTS = "numbers", "categories", "texts"
MOST_CATEGORIES = 200
_SAMPLE = 2000
_TEXT_NAMES = re.compile(
    r"(^|_)(text|subject|title|body|message|description|comment|summary|review|content|question)s?$"
)
_ID_NAMES = re.compile(
    r"(^|_)(id|uuid|key|index|no\.?|nr\.?|number|ref|reference|ticket|row)$|#$|^_index_"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\w{{3,9}},? )?(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- /]{_MONTH}[- /,]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([t, ]+\d\d?:\d\d.{{0,25}})?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Guess:
    """`role` is one of the three above. `doubt` says why the column is better left out."""

    role: str
    doubt: str | None = None
    #: Whether the doubt holds only where the table has texts, or only where it has none.
    with_texts: bool | None = None


def guess_column(table: Table, name: str) -> Guess:
    key = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    if key == "text":
        return Guess(TEXTS)
    plain_name = not (_ID_NAMES.search(key) or key.startswith("unnamed:"))
    wide = len(table.cells) + len(table.block_places) > 30
    if plain_name and wide and _starts_with_numbers(table.column(name)):
        return Guess(NUMBERS)
    sample = table.values(name, every=max(1, table.size // _SAMPLE))
    cells = [cell for cell in sample if not is_missing(cell)]
    cells = cells or [cell for cell in table.values(name) if not is_missing(cell)]
    if not cells:
        return Guess(NUMBERS, "it is empty")
    if any(isinstance(cell, list | dict) for cell in cells):
        return Guess(CATEGORIES, "it holds lists or objects")
    distinct = set(cells)
    unique = len(distinct) > max(1, 0.95 * len(cells))
    # "fat_content" holds numbers, while a few subjects may be just an order's number.
    telling = [cell for cell in cells if str(cell).strip("?-–—. ")] or cells
    if sum(map(_is_amount, telling)) >= len(telling) * (0.9 if names_text(key) else 0.5):
        if unique and all(str(cell).strip().isdecimal() for cell in cells):
            if not plain_name:
                return Guess(NUMBERS, "it numbers the rows")
            if len(cells) >= 20 and _rises(cells):
                return Guess(NUMBERS, "it numbers the rows", with_texts=True)
        return Guess(NUMBERS)
    return _guess_written(key, [str(cell).strip() for cell in distinct], len(cells))


def names_text(name: str) -> bool:
    return bool(_TEXT_NAMES.search(name_key(name)))


def _is_amount(cell: Any) -> bool:
    """Also "5%", "$5" and "5-", which are refused when read instead of passing for categories."""
    return looks_numeric(cell.strip("%$€£¥()- \u00a0") if isinstance(cell, str) else cell)


def _guess_written(key: str, distinct: list[str], count: int) -> Guess:
    if sum(bool(_DATE.fullmatch(cell)) for cell in distinct) >= 0.9 * len(distinct):
        return Guess(CATEGORIES, "it holds dates")
    # Scripts without spaces have about a word in every two characters.
    words = np.mean([len(c.split()) + sum(s >= "\u0e00" for s in c[:50]) / 2 for c in distinct])
    if words > 3 or names_text(key):
        return Guess(TEXTS)
    if len(distinct) <= min(MOST_CATEGORIES, max(10, count / 2)) and not (
        len(distinct) == count > 1 and _ID_NAMES.search(key)
    ):
        return Guess(CATEGORIES)
    doubt = "its values are names or codes that seldom repeat"
    return Guess(TEXTS, doubt, with_texts=False if words >= 2.5 else None)


def _starts_with_numbers(column: Any) -> bool:
    """A shortcut for wide tables. A stray word further down is refused when the column is read."""
    head = column[:50]
    if isinstance(head, list):
        return set(map(type, head)) <= {int, float}
    if isinstance(head, np.ndarray):
        return not np.isnan(head).all()
    try:
        return not pa.types.is_boolean(head.type) and not head.cast(pa.float64()).null_count
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False


def _rises(cells: list[Any]) -> bool:
    steps = np.diff([float(str(cell).strip()[:300]) for cell in cells])
    return bool((steps > 0).all() or (steps < 0).all())
