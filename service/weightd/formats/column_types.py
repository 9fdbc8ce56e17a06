"""Whether a column holds numbers, categories or texts, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from weightd.core.labels import spelling
from weightd.formats.numbers import is_amount, is_missing
from weightd.formats.table import REPEATED, UNNAMED, Table, name_key

NUMBERS, CATEGORIES, TEXTS = "numbers", "categories", "texts"
# Past so many values, a category must have so many rows for each.
_FEW_CATEGORIES, _ROWS_A_CATEGORY = 200, 10
# An id that so many rows share names a store or a product, not a row or a person.
_ROWS_AN_ID = 50
# Whole numbers that all have so many digits are no amounts.
_LONG_ID = 11
_SAMPLE = 2000
_TEXT_NAMES = re.compile(
    r"(^|_)(text|subject|title|body|message|description|comment|summary|review|content|question)s?$"
)
_ID_NAMES = re.compile(
    r"(^|_)(id|uuid|guid|phone)$|^(index|idx|level_0|row|row_index)$|^_index_|^id_|"
    r"(user|account|customer|client|order|ticket|product|item|session|member|employee|case)id$"
)
# These name an id only if no value repeats.
_SERIAL_NAMES = re.compile(
    r"(^|_)(key|no\.?|nr\.?|num|number|ref|reference|ticket|row|sample|case|obs|observation|"
    r"record|serial|run|subject|patient|participant|respondent|specimen|order|invoice)$|nummer$|#$"
)
_CODE_NAMES = re.compile(r"(^|_)(code|zip|zipcode|postcode|sku)$")
_TIME_NAMES = re.compile(
    r"(^|_)(timestamp|datetime|date|time|ts|epoch|created|updated|modified)(_|$)"
)
# Unix times from 2001 to 2039, in seconds, ms, µs and ns, and dates written as 20240501.
_TIME_RANGES = [(1e9 * 1000**power, 2.2e9 * 1000**power) for power in range(4)]
_UNIX_TIME = re.compile(r"[12][0-9]{9,18}([.,][0-9]+)?|[12]\.[0-9]+[eE]\+[0-9][0-9]")
_SHEET_DAYS = (30_000.0, 55_000.0)
_SHEET_OR_UNIX_TIME = re.compile(rf"[345][0-9]{{4}}([.,][0-9]+)?|{_UNIX_TIME.pattern}")
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?")
_LEAST_TIME = 19_000_101
_SPECIAL_NAMES = re.compile(
    "|".join(names.pattern for names in (_ID_NAMES, _SERIAL_NAMES, _CODE_NAMES, _TIME_NAMES))
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\w{{3,9}},? )?(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- /]{_MONTH}[- /,]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([t, /]+\d\d?:\d\d.{{0,25}})?"
    r"|\d\d?:\d\d:\d\d([.,]\d+)?( ?[ap]m)?|\d{4}年\d\d?月\d\d?日.{0,12}"
    rf"|\w{{3}} {_MONTH} +\d\d? \d\d:\d\d:\d\d .{{4,15}}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Guess:
    """`role` is one of the three above. `doubt` says why the column is better left out."""

    role: str
    doubt: str | None = None
    #: Whether the doubt holds only where the table has texts, or only where it has none.
    with_texts: bool | None = None
    #: Whether the doubt is given up if the table has no other input.
    weak: bool = False


def guess_column(table: Table, name: str, chosen: bool = False) -> Guess:
    """A column that the caller has `chosen` is never left out."""
    if chosen:
        return Guess(_guess_by_cells(table, name).role)
    if REPEATED.fullmatch(name):
        return Guess(CATEGORIES, "another column has the same name")
    guess = _guess_by_cells(table, name)
    if name.startswith(UNNAMED) and (guess.doubt is None or guess.with_texts is not None):
        return Guess(guess.role, "it has no name", weak=True)
    return guess


def _guess_by_cells(table: Table, name: str) -> Guess:
    key = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    if key == "text":
        return Guess(TEXTS)
    if name in table.faults:
        return Guess(NUMBERS)
    if len(table.cells) + len(table.block_places) > 30 and _is_measurement(table, name, key):
        return Guess(NUMBERS)
    sample = table.values(name, every=max(1, table.size // _SAMPLE))
    cells = _present(sample)
    cells = cells or _present(table.values(name))
    if not cells:
        return Guess(NUMBERS, "it is empty")
    if any(isinstance(cell, list | dict) for cell in cells):
        return Guess(CATEGORIES, "it holds lists or objects")
    if _ID_NAMES.search(key) and not all(map(_FRACTION.fullmatch, _digits(cells[:5]))):
        if table.size >= _ROWS_AN_ID * len(table.distinct(name)) and key.endswith("id"):
            return _guess_category(table, name, 0) or Guess(CATEGORIES, "it holds ids")
        return Guess(NUMBERS if is_amount(cells[0]) else CATEGORIES, "it holds ids")
    # "fat_content" holds numbers, while a few subjects may be just an order's number.
    amounts = sum(count for cell, count in Counter(cells).items() if is_amount(cell))
    if amounts >= len(cells) * (0.9 if names_text(key) else 0.5):
        return _guess_numeric(table, name, key, cells)
    return _guess_written(table, name, key, cells)


def _present(cells: list[Any]) -> list[Any]:
    return [cell for cell in cells if not is_missing(cell)]


def _guess_numeric(table: Table, name: str, key: str, cells: list[Any]) -> Guess:
    if _are_times(key, cells):
        return Guess(NUMBERS, "it holds times")
    if not all(it.isascii() and it.isdecimal() for it in _digits(cells)):
        return Guess(NUMBERS)
    digits = list(_digits(cells))
    lengths = set(map(len, digits))
    if len(lengths) == 1 and min(lengths) >= _LONG_ID:
        return Guess(NUMBERS, "it holds ids", weak=True)
    if len(set(digits)) <= max(1, 0.95 * len(digits)):
        return (_CODE_NAMES.search(key) and _guess_category(table, name, 0)) or Guess(NUMBERS)
    steps = np.diff(values := np.array(digits, np.float64))
    ordered = (steps > 0).all() or (steps < 0).all()
    # Unlike a Reynolds number, serial numbers are in order, close together or equally long.
    alike = np.ptp(values) <= 3 * table.size or (len(lengths) == 1 and min(lengths) > 3)
    if _SERIAL_NAMES.search(key) and (ordered or alike):
        return Guess(NUMBERS, "it numbers the rows", weak=True)
    if len(digits) >= 20 and ordered:
        # A letter, such as x or t, names a variable.
        counts = name == table.names[0] and digits[0] in "01" and not re.fullmatch(r"\w\d*", key)
        counts = counts and (steps == max(1, table.size // _SAMPLE)).all()
        return Guess(NUMBERS, "it numbers the rows", with_texts=None if counts else True, weak=True)
    return Guess(NUMBERS)


def _digits(cells: list[Any]) -> Iterator[str]:
    return (spelling(cell.strip() if isinstance(cell, str) else cell)[:300] for cell in cells)


def _are_times(key: str, cells: list[Any]) -> bool:
    """Without a name that says so, Unix times must lie within a few years, unlike revenues."""
    named = bool(_TIME_NAMES.search(key))
    if key in ("timestamp", "datetime") or all(map(_COMPACT_DATE.fullmatch, _digits(cells))):
        return True
    if not all(map((_SHEET_OR_UNIX_TIME if named else _UNIX_TIME).fullmatch, _digits(cells))):
        return False
    values = [float(it.replace(",", ".")) for it in _digits(cells)]
    low, high = min(values), max(values)
    ranges = [_SHEET_DAYS, *_TIME_RANGES] if named else _TIME_RANGES
    return any(first <= low and high <= last for first, last in ranges) and (
        named or high < 1.1 * low
    )


def _guess_category(table: Table, name: str, few: float) -> Guess | None:
    """None unless the column has `few` values or they repeat."""
    count = len(table.distinct(name))
    if count <= min(_FEW_CATEGORIES, max(few, table.size / 2)):
        return Guess(CATEGORIES)
    return Guess(CATEGORIES) if count * _ROWS_A_CATEGORY <= table.size else None


def is_date(text: str) -> bool:
    return len(text) < 60 and bool(_DATE.fullmatch(text))


def names_text(name: str) -> bool:
    return bool(_TEXT_NAMES.search(name_key(name)))


def _guess_written(table: Table, name: str, key: str, cells: list[Any]) -> Guess:
    distinct = [str(cell).strip() for cell in set(cells)]
    if sum(map(is_date, distinct)) >= 0.9 * len(distinct):
        return Guess(CATEGORIES, "it holds dates")
    # Scripts without spaces have about a word in every two characters.
    words = np.mean([len(c.split()) + sum(s >= "\u0e00" for s in c[:50]) / 2 for c in distinct])
    if words > 3 or names_text(key):
        return Guess(TEXTS)
    serial = len(distinct) == len(cells) > 1 and _SERIAL_NAMES.search(key)
    if not serial and (guess := _guess_category(table, name, 10)):
        return guess
    doubt = "its values are names or codes that seldom repeat"
    return Guess(TEXTS, doubt, with_texts=False if words >= 2.5 else None)


def _is_measurement(table: Table, name: str, key: str) -> bool:
    """A shortcut for wide tables. A stray word further down is refused when the column is read."""
    if _SPECIAL_NAMES.search(key) or name == next(iter(table.block_places or table.cells)):
        return False
    head = table.column(name)[:50]
    if isinstance(head, list):
        return set(map(type, head)) <= {int, float} and head[0] < _LEAST_TIME
    if isinstance(head, np.ndarray):
        return bool(np.fmin.reduce(head) < _LEAST_TIME)
    try:
        if pa.types.is_boolean(head.type) or (numbers := head.cast(pa.float64())).null_count:
            return False
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return False
    return bool(numbers[0].as_py() < _LEAST_TIME)
