"""Flat objects as CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Sequence
from itertools import chain
from typing import Any

import orjson

from weightd.formats.numbers import looks_numeric
from weightd.schema import Json

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def write_csv(rows: Sequence[Json], first: Sequence[str] = ()) -> str:
    """The header holds `first`, then every other key that a row has."""
    names = list(dict.fromkeys(chain(first, *rows)))
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return output.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        formula = value.lstrip(" ").startswith(_FORMULA_STARTS) and not looks_numeric(value)
        return f"'{value}" if formula else value
    if isinstance(value, bool | list | dict):
        return orjson.dumps(value).decode()
    return value
