"""Lists, arrays and data frames in the forms that the service reads.

`Client` sends these forms and `Model` reads them in process, so both see the same rows. numpy and
Arrow are imported only for data that needs them.
"""

import math
import os
import sys
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any, NamedTuple

from weightd.errors import Invalid, quoted
from weightd.limits import Limits

_EXACT = {str, int, bool, type(None)}


class Rows(NamedTuple):
    """A JSON body, in which `vectors` may be an array. With a `frame`, it has only the answers."""

    document: dict[str, Any]
    #: An Arrow table.
    frame: Any = None


def rows_of(data: Any, labels: Any, targets: Any, limits: Limits) -> Rows:
    """`labels` and `targets` have an entry for each row of `data`, or are None."""
    if isinstance(data, str | bytes | os.PathLike):
        raise Invalid(
            f"Expected rows, not {quoted(data)}. Put a single text in a list, and give a file as "
            "a pathlib.Path that holds its own labels."
        )
    answers = {"labels": labels, "targets": targets}
    answers = {key: cells_of(cells, key) for key, cells in answers.items() if cells is not None}
    if isinstance(data, Mapping):
        return Rows(plain(data) | answers)
    if hasattr(data, "toarray"):
        limits.require("max_cells", math.prod(data.shape), "The sparse matrix's number of cells")
        data = data.toarray()
    if hasattr(data, "columns"):
        return Rows(answers, _arrow_table(data))
    if getattr(data, "ndim", 1) == 2:
        return Rows(_matrix(data) | answers)
    return Rows(_listed(cells_of(data, "data")) | answers)


def cells_of(values: Any, noun: str) -> list[Any]:
    """A sequence, an array, a series or a frame as a list of JSON values."""
    if hasattr(values, "to_numpy"):
        values = values.to_numpy()
    if getattr(getattr(values, "dtype", None), "kind", "") == "M":
        # At nanoseconds, `tolist` would give integers.
        values = values.astype("datetime64[us]")
    cells = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(cells, str | bytes | Mapping | set) or not isinstance(cells, Iterable):
        raise Invalid(f"The {noun} must be a list with an entry for each row, not {quoted(cells)}.")
    listed: list[Any] = plain(cells if isinstance(cells, list) else list(cells))
    return listed


def plain(value: Any) -> Any:
    """As JSON would carry it, with None for what pandas and numpy count as missing."""
    if type(value) in _EXACT:
        return value
    if isinstance(value, list | tuple | set | frozenset):
        cells = value if type(value) is list else list(value)
        return cells if _EXACT.issuperset(map(type, cells)) else list(map(plain, cells))
    if isinstance(value, Mapping):
        return {str(key): plain(cell) for key, cell in value.items()}
    if isinstance(value, float | Decimal):
        if math.isinf(number := float(value)):
            raise Invalid(f"The data holds {number}, which is not a finite number.")
        return None if math.isnan(number) else number
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str):
        return str.__str__(value)
    raise Invalid(f"The data holds {quoted(value)}, which is no text, number or list.")


def _listed(rows: list[Any]) -> dict[str, Any]:
    first = next((row for row in rows if row is not None), "")
    if isinstance(first, dict):
        return {"rows": rows}
    if isinstance(first, list):
        if any(isinstance(cell, str) for row in rows if isinstance(row, list) for cell in row):
            return {"vectors": rows, "columns": [f"x{place}" for place in range(len(first))]}
        return {"vectors": rows}
    if not any(isinstance(row, str) for row in rows) and first != "":
        raise Invalid(
            "A flat list of numbers could be one row or one column. Give a list of rows, such as "
            "[[1, 2]] or [[1], [2]]."
        )
    return {"texts": ["" if row is None else row for row in rows] if None in rows else rows}


def _matrix(matrix: Any) -> dict[str, Any]:
    import numpy as np

    if (array := np.asarray(matrix)).dtype.kind not in "biuf" or not array.size:
        return _listed(cells_of(array, "data"))
    dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    return {"vectors": np.require(array, dtype, ["C", "A"])}


def _arrow_table(frame: Any) -> Any:
    """Of pandas, Polars or Arrow. A pandas index is no column."""
    import pyarrow as pa

    if not hasattr(frame, "iloc"):
        return pa.table(frame)
    columns = []
    for _, series in frame.items():
        if series.dtype == "category" and series.cat.categories.dtype.name.startswith("interval"):
            series = series.astype("string")
        try:
            columns.append(pa.array(series, from_pandas=True))
        except pa.ArrowException, OverflowError:
            # Numbers among words, which a CSV file would have as words too.
            columns.append(pa.array(series.astype("string"), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns])
