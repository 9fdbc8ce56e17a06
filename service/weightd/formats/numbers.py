"""Cells to numbers, with decimal commas and digit grouping, and without guessing."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weightd.core.arrays import Array
from weightd.errors import Invalid, listed, quoted
from weightd.formats.table import Column, Table

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "–", "—", ".", "\\n"]
#: Beyond this, sums of squares overflow.
LARGEST = 1e100
_TYPED = frozenset([int, float, bool, type(None)])
_SPACES = " '’\u00a0\u202f"


def _pattern(mark: str, group: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{group}{_SPACES}][0-9]{{3}})+)"
    return rf"^[+-]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)(e[+-]?[0-9]+)?$"


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_CURRENCIES = "$€£¥₹₽₩₺₪₫฿₱₴₦"
_UNIT = f"%|[a-z]{{0,2}}[{_CURRENCIES}]"
_SIGNS = re.compile(rf"\s*({_UNIT})\s*|^\s*\(|[)-]\s*$", re.IGNORECASE)
_NUMBER = re.compile("|".join(_PATTERNS.values()))


def looks_numeric(cell: object) -> bool:
    if isinstance(cell, str):
        if cell.replace(".", "", 1).isdigit() and cell.isascii():
            return True
        return bool(_NUMBER.match(cell.strip().lower().replace("−", "-")))
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def is_amount(cell: object) -> bool:
    """A number, perhaps with a currency or a percent sign."""
    return looks_numeric(cell) or (
        isinstance(cell, str) and len(cell) < 40 and looks_numeric(_SIGNS.sub("", cell))
    )


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING)


def read_numbers(table: Table, names: Sequence[str]) -> Array:
    """The named columns as rows × columns, with NaN for missing cells."""
    if not names:
        return np.empty((table.size, 0))
    if table.block is not None and list(names) == list(table.block_places):
        return require_finite(table.block, names, table)
    numbers = np.empty((len(names), table.size))
    written: dict[int, pa.ChunkedArray] = {}
    for place, name in enumerate(names):
        numbers[place], words = _split(table.column(name))
        if words is not None:
            written[place] = words
    if written:
        cells = pa.chunked_array([c for column in written.values() for c in column.chunks])
        parsed = _parse(cells, table, [names[place] for place in written])
        for place, values in zip(written, parsed.reshape(len(written), table.size), strict=True):
            np.fmax(numbers[place], values, out=numbers[place])
    return require_finite(np.ascontiguousarray(numbers.T), names, table)


def settle_decimal(table: Table, names: Sequence[str], rows: int) -> None:
    """For a table that is read `rows` at a time: decide the mark and check the units on all of it.

    Both depend only on a cell's shape, so the first cell of each shape stands for the others.
    """

    def written() -> Iterator[tuple[int, int, pa.ChunkedArray]]:
        for start in range(0, table.size, rows):
            part = table.slice(start, start + rows)
            columns = (_split(part.column(name))[1] for name in names)
            yield from ((start, place, cells) for place, cells in enumerate(columns) if cells)

    with suppress(pa.ArrowInvalid):
        if table.decimal in (None, "point"):
            for _, _, cells in written():
                cells.cast(pa.float64())
            return
    firsts: dict[tuple[int, str], int] = {}
    for start, place, cells in written():
        shapes = pc.replace_substring_regex(cells, "[0-9]{4,}", "1111")
        shapes = pc.replace_substring_regex(shapes, "[2-9]", "1").combine_chunks()
        distinct = pc.unique(shapes)
        found = pc.index_in(distinct, value_set=shapes).to_pylist()
        for shape, row in zip(distinct.to_pylist(), found, strict=True):
            firsts.setdefault((place, shape), start + row)
        # So many shapes are words, which the next step refuses.
        if len(firsts) > 5000 * len(names):
            break
    sample = table.take(np.unique(np.array([0, *firsts.values()])), names)
    read_numbers(sample, names)
    table.decimal = sample.decimal


def require_finite(numbers: Array, names: Sequence[str], table: Table) -> Array:
    """Refuse infinities. NaN is a missing cell."""
    # One quick pass clears nearly all data. A gap makes the sum NaN, which needs the closer look.
    # Not by BLAS, whose threads would go on spinning while the kernels need the cores.
    if float(np.einsum("rc,rc->", numbers, numbers)) <= LARGEST:
        return numbers
    if len(places := np.argwhere(np.abs(numbers) > np.float64(LARGEST))):
        row, place = places[0]
        raise Invalid(
            f"Row {table.row_number(row)}, column {quoted(names[place])}: {numbers[row, place]} is "
            f"not a finite number within ±{LARGEST:g}. Cells like this: {len(places):,}."
        )
    return numbers


def _split(column: Column) -> tuple[Array | float, pa.ChunkedArray | None]:
    """The cells that are numbers already (else NaN), and those that are written (else null)."""
    if isinstance(column, np.ndarray):
        return column, None
    if isinstance(column, list):
        if _TYPED.issuperset(map(type, column)):
            return np.array(column, np.float64), None
        typed = [cell if type(cell) in _TYPED else None for cell in column]
        words = [None if type(cell) in _TYPED else str(cell) for cell in column]
        return np.array(typed, np.float64), pa.chunked_array([words], pa.string())
    if column.type == pa.string():
        return np.nan, column
    if pa.types.is_integer(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(), None
    return _split(column.to_pylist())


def _parse_plain(cells: pa.ChunkedArray, table: Table) -> Array:
    """The quick way, for cells without grouping, padding or words. Raises ArrowInvalid if not."""
    mark = table.decimal
    if mark not in _PATTERNS:
        marked = [cell for cell in cells[:200].to_pylist() if cell]
        shown = [m for m in _PATTERNS if all(re.match(_PATTERNS[m], cell) for cell in marked)]
        mark = shown[0] if len(shown) == 1 else mark or "point"
    if mark != "point" and pc.any(pc.match_substring(cells, ".")).as_py():
        raise pa.ArrowInvalid("The decimal mark needs a closer look.")
    if mark == "comma":
        cells = pc.replace_substring(cells, ",", ".")
    numbers = np.asarray(cells.cast(pa.float64()).to_numpy())
    if mark == "comma":
        _settle(table, mark)
    return numbers


def _settle(table: Table, mark: str) -> None:
    """What the inputs showed also holds for the targets."""
    table.decimal = mark
    note = "Numbers were read with decimal commas."
    if mark == "comma" and note not in table.notes:
        table.notes.append(note)


def _parse(cells: pa.ChunkedArray, table: Table, names: list[str]) -> Array:
    """All written numbers of a table at once: one file has one decimal mark."""

    def first(mask: pa.ChunkedArray, count: int = 1) -> str | None:
        shown = []
        for index in pc.indices_nonzero(mask)[:count].to_pylist():
            place, row = divmod(index, table.size)
            where = f"row {table.row_number(row)}, column {quoted(names[place])}"
            shown.append(f"{where} holds {quoted(cells[index].as_py())}")
        return "; ".join(shown) or None

    with suppress(pa.ArrowInvalid):
        return _parse_plain(cells, table)
    clean = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), "−", "-")
    clean = pc.if_else(pc.is_in(clean, pa.array(MISSING)), None, clean)
    clean, divisors = _without_units(clean, table, names)
    fits = {mark: pc.match_substring_regex(clean, pattern) for mark, pattern in _PATTERNS.items()}
    mark = table.decimal
    readable = fits[mark] if mark in fits else pc.or_(*fits.values())
    if stray := first(strays := pc.invert(readable), 3):
        raise Invalid(
            f"Cells among numbers that are not a finite number: {pc.sum(strays).as_py():,}. "
            f"First, {stray}. Correct or empty them, name their rows in `skip_rows`, or name the "
            "column in `ignore`, `category_columns` or `label_column`."
        )
    if mark not in fits:
        point, comma = first(pc.invert(fits["comma"])), first(pc.invert(fits["point"]))
        if point and comma:
            raise Invalid(f"The data mixes decimal points and commas: {point}, and {comma}.")
        doubtful = "[.,]" if mark == "unsure" else ","
        if not (point or comma) and (doubt := first(pc.match_substring_regex(clean, doubtful))):
            raise Invalid(
                f"The decimal mark is ambiguous: {doubt}. Set the option decimal=point or "
                "decimal=comma."
            )
        mark = "comma" if comma else "point" if point else None
    if mark:
        _settle(table, mark)
    grouping = "." if mark == "comma" else ","
    clean = pc.replace_substring_regex(clean, f"[{grouping}{_SPACES}]", "")
    numbers = pc.replace_substring(clean, ",", ".").cast(pa.float64()).to_numpy()
    return np.asarray(numbers / divisors)


def _without_units(
    cells: pa.ChunkedArray, table: Table, names: list[str]
) -> tuple[pa.ChunkedArray, Array | float]:
    """Bare numbers for "$5", "(5)", "5-" and "5%", and their divisors: a sheet has 5% as 0.05."""
    if not pc.any(pc.match_substring_regex(cells, f"[%({_CURRENCIES}]|[0-9]-$")).as_py():
        return cells, 1.0
    units = pc.struct_field(pc.extract_regex(cells, f"(?P<unit>{_UNIT})"), [0])
    # Zero is the same in every unit.
    bare = pc.and_(units.is_null(), pc.match_substring_regex(cells, "[1-9]"))
    divisors = np.ones(len(names))
    for place, name in enumerate(names):
        own = slice(place * table.size, (place + 1) * table.size)
        found = pc.unique(units[own].drop_null()).to_pylist()
        if len(found) > 1 or (found == ["%"] and pc.any(bare[own]).as_py()):
            raise Invalid(
                f"The column {quoted(name)} mixes units: {listed([*found, 'none'][:2])}. Write all "
                "its numbers alike, or name it in `ignore`."
            )
        if found == ["%"]:
            divisors[place] = 100
            table.notes.append(f"The percentages in {quoted(name)} were read as 0.05 for 5%.")
    gap = f"[{_SPACES}]*"
    cells = pc.replace_substring_regex(cells, rf"^([(+-]?){gap}(?:{_UNIT}){gap}", r"\1")
    cells = pc.replace_substring_regex(cells, rf"{gap}(?:{_UNIT})(\)?)$", r"\1")
    return pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.*[0-9])-$", r"-\1\2"), divisors.repeat(
        table.size
    )
