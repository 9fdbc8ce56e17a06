"""Flat objects as CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import orjson

from weightd.core.labels import written
from weightd.formats.numbers import looks_numeric
from weightd.formats.roles import DEFAULT_SEPARATOR
from weightd.schema import Json

_ROWS_FOR_HEADER = 1024
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def write_csv(rows: Sequence[Json], first: Sequence[str] = ()) -> str:
    """The header holds `first`, then every other key that a row has."""
    names = list(dict.fromkeys(chain(first, *rows)))
    return _lines([dict(zip(names, names, strict=True)), *rows], names)


def csv_pieces(blocks: Iterator[list[Json]], size: int, rare: Sequence[str]) -> Iterator[str]:
    """`size` rows in all. The first ones give the header, and `rare` the keys they may lack."""
    first: list[Json] = []
    while len(first) < min(size, _ROWS_FOR_HEADER):
        first += next(blocks)
    names = list(dict.fromkeys(chain(*first, rare if len(first) < size else ())))
    yield write_csv(first, names)
    first.clear()
    yield from (_lines(block, names) for block in blocks)


def _lines(rows: Sequence[Json], names: list[str]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows([_cell(row.get(name)) for name in names] for row in rows)
    return output.getvalue()


def flattened(results: Sequence[Json]) -> list[Json]:
    """Each nested value under its own name, such as `top_2_label`, and `labels` as one cell."""
    rows: list[Json] = []
    for result in results:
        rows.append(row := Json())
        for name, value in result.items():
            if name == "labels" and value is not None:
                value = DEFAULT_SEPARATOR.join(map(written, value))
            _flatten(name, value, row)
    # A row without an answer has null where others have a list, and must add no column.
    nested = {name for result in results for name, it in result.items() if type(it) in (list, dict)}
    for name in nested - {"labels"}:
        for row in rows:
            row.pop(name, None)
    return rows


def _flatten(name: str, value: Any, row: Json) -> None:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            _flatten(f"{name}_{key}", inner, row)
    else:
        row[name] = value


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _needs_guard(value) else value
    if isinstance(value, bool | list | dict):
        return orjson.dumps(value).decode()
    return value


def _needs_guard(text: str) -> bool:
    """Also if it looks guarded already, so that `unguarded` gives every text back as it was."""
    return text.lstrip("' ").startswith(_FORMULA_STARTS) and not looks_numeric(text)


def unguarded(cell: Any) -> Any:
    """A cell of a file that `write_csv` wrote, without the apostrophe against formulas."""
    return (
        cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _needs_guard(cell[1:]) else cell
    )
