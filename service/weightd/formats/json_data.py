"""Data in JSON: `text`, `texts`, `vector`, `vectors` or `rows`, with labels, targets and ids."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, repeat
from typing import Any, cast

import numpy as np
import pyarrow as pa

from weightd.core.arrays import Array
from weightd.errors import Invalid, TooLarge, listed, quoted
from weightd.formats.table import Column, Table, require_shape, unique_names
from weightd.formats.wide_rows import number_columns
from weightd.limits import Limits
from weightd.memory import reserve
from weightd.schema import Json

INPUT_KEYS = ("text", "texts", "vector", "vectors", "rows")
_COMPANIONS = {"label": "labels", "target": "targets", "id": "ids"}
DATA_KEYS = frozenset([*INPUT_KEYS, "columns", *_COMPANIONS, *_COMPANIONS.values()])
_KEYS: dict[type, str] = {str: "texts", list: "vectors"}
_SMALL_TABLE = 5_000_000
_PANDAS_KEYS = ("columns", "schema")


def read_document(document: Json, limits: Limits) -> Table | None:
    """The table in a request's JSON object, or None if it holds only options."""
    given = [key for key in INPUT_KEYS if key in document]
    if not given and DATA_KEYS.isdisjoint(document):
        return None
    if len(given) != 1:
        raise Invalid(f"Send exactly one of {listed(INPUT_KEYS)}; the body has {len(given)}.")
    key = given[0]
    single = key in ("text", "vector")
    if "columns" in document and not key.startswith("vector"):
        raise Invalid("'columns' names the numbers of 'vector' or 'vectors' only.")
    if isinstance(table := document[key], Table):
        attach_answers(table, document)
        return table
    rows = [document[key]] if single else _list(document, key)
    if not len(rows):
        raise Invalid(f"The data has no rows: {key!r} is empty.")
    if key.startswith("vector"):
        table = _vectors(rows, document, limits)
    else:
        table = _objects(rows, limits) if key == "rows" else _texts(rows)
    if len(document) > 1:
        attach_answers(table, document, single)
    return table


def without_pandas_layout(document: Json) -> Json:
    """The document with `rows` or `vectors` in place of the layouts that pandas's `to_json` has."""
    if isinstance(data := document.get("data"), list) and not document.keys().isdisjoint(
        _PANDAS_KEYS
    ):
        rest = {key: it for key, it in document.items() if key not in ("data", "index", "schema")}
        return rest | {"vectors" if "columns" in document else "rows": data}
    first = next(iter(document.values()), None)
    if not isinstance(first, dict) or not first or not (len(document) > 1 or "text" in document):
        return document
    if not all(isinstance(it, dict) and it.keys() == first.keys() for it in document.values()):
        return document
    if all(map(str.isdigit, document)) and not all(map(str.isdigit, first)):
        return {"rows": list(document.values())}
    return {"rows": [{name: it[row] for name, it in document.items()} for row in first]}


def attach_answers(table: Table, document: Json, single: bool = False) -> None:
    """Add the labels, targets and ids that stand beside the inputs, as columns."""
    for name, plural in _COMPANIONS.items():
        if name in document or plural in document:
            _attach(table, document, name, single)


def read_list(rows: list[Any], limits: Limits) -> Table | None:
    """A bare list, or the lines of JSON Lines: objects, texts or vectors."""
    if not rows:
        raise Invalid("The data has no rows.")
    return read_document({_KEYS.get(type(rows[0]), "rows"): rows}, limits)


def gathered(pieces: Iterable[list[Any]], key: str | None, limits: Limits) -> Table:
    """One table from the pieces of a long list, of which only one is Python objects at a time."""
    tables: list[Table] = []
    size = 0
    for piece in filter(None, pieces):
        key = key or _KEYS.get(type(piece[0]), "rows")
        try:
            table = read_document({key: piece}, limits)
        except Invalid as error:
            raise Invalid(
                f"After the first {size:,} rows: {error}" if size else str(error)
            ) from None
        assert table is not None
        table.cells = {name: _compact(column) for name, column in table.cells.items()}
        tables.append(table)
        require_shape(size := size + table.size, len(table.names), limits)
    if not tables:
        raise Invalid("The data has no rows.")
    if tables[0].block is not None:
        if len(widths := {len(table.names) for table in tables}) > 1:
            raise Invalid(f"The rows differ in their number of values: {listed(sorted(widths))}.")
        return Table(size, block=np.concatenate([t.block for t in tables if t.block is not None]))
    names = list(dict.fromkeys(chain.from_iterable(table.cells for table in tables)))
    require_shape(size, len(names), limits)
    _require_filled(size, len(names), sum(table.size * len(table.cells) for table in tables))
    return Table(
        size, {name: _joined(tables, name) for name in names}, bare_text=tables[0].bare_text
    )


def _compact(column: Column) -> Column:
    if isinstance(column, list) and {str}.issuperset(map(type, column)):
        return pa.array(column, pa.string())
    return column


def _joined(tables: list[Table], name: str) -> Column:
    parts = [table.cells.get(name) for table in tables]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(cast(list[Array], parts))
    if all(isinstance(part, pa.Array) for part in parts):
        return pa.chunked_array(parts)
    return [c for t in tables for c in (t.values(name) if name in t.cells else [None] * t.size)]


def _objects(rows: list[Any], limits: Limits) -> Table:
    """A key that a row lacks is a missing cell."""
    _require_all(rows, dict, "an object")
    keys, numbers = list(rows[0]), None
    if set(map(len, rows)) == {len(keys)}:
        require_shape(len(rows), len(keys), limits)
        with suppress(KeyError):
            found = number_columns(rows, keys)
            if all(key in row for key in keys if key not in found for row in rows):
                numbers = found
    if numbers is None:
        keys, numbers = list(dict.fromkeys(chain.from_iterable(rows))), {}
        require_shape(len(rows), len(keys), limits)
        _require_filled(len(rows), len(keys), sum(map(len, rows)))
    columns = (numbers[k] if k in numbers else list(map(dict.get, rows, repeat(k))) for k in keys)
    return Table(len(rows), dict(zip(unique_names(keys), columns, strict=True)))


def _require_filled(rows: int, keys: int, given: int) -> None:
    """Each missing cell takes memory too, so a small body could make a huge table."""
    if rows * keys > _SMALL_TABLE + 100 * given:
        raise TooLarge(
            f"The {rows:,} rows have {keys:,} different keys, and fill under 1% of that table. "
            "Leave out the keys that the model does not use, or send fewer rows in a call."
        )
    reserve(8 * (rows * keys - given))


def matrix_of(rows: list[Any]) -> Array:
    """Equally long lists of numbers and nulls as one array."""
    _require_rectangle(rows)
    with suppress(ValueError, TypeError, IndexError):
        shape = len(rows), len(rows[0])
        if shape[1]:
            cells = chain.from_iterable(rows)
            return np.fromiter(cells, np.float64, shape[0] * shape[1]).reshape(shape)
    for row, cells in enumerate(rows, 1):
        for place, cell in enumerate(cells, 1):
            if not isinstance(cell, int | float | None):
                raise Invalid(f"Row {row}, column {place}: {quoted(cell)} is not a number.")
    raise Invalid("The rows hold no numbers.")


def _list(document: Json, key: str) -> Any:
    if not isinstance(values := document[key], list | np.ndarray):
        raise Invalid(f"{key!r} must be a list, not {quoted(values)}.")
    return values


def _require_all(rows: list[Any], expected: type, noun: str) -> None:
    if not {expected}.issuperset(map(type, rows)):
        row = next(place for place, value in enumerate(rows) if type(value) is not expected)
        raise Invalid(f"Row {row + 1} must be {noun}, not {quoted(rows[row])}.")


def _require_rectangle(rows: list[Any]) -> None:
    _require_all(rows, list, "a list of numbers")
    if len(set(map(len, rows))) > 1:
        row = next(place for place, cells in enumerate(rows) if len(cells) != len(rows[0]))
        raise Invalid(f"Row {row + 1} has {len(rows[row])} values, but row 1 has {len(rows[0])}.")


def _texts(texts: list[Any]) -> Table:
    _require_all(texts, str, "a text (a string)")
    return Table(len(texts), {"text": texts}, bare_text=True)


def _vectors(rows: Any, document: Json, limits: Limits) -> Table:
    """`rows` is an array already if the body was large."""
    block = rows if isinstance(rows, np.ndarray) else None
    if block is None:
        _require_all(rows[:1], list, "a list of numbers")
    require_shape(len(rows), len(rows[0]), limits)
    if "columns" not in document:
        return Table(len(rows), block=matrix_of(rows) if block is None else block)
    if not all(isinstance(name, str) for name in _list(document, "columns")):
        raise Invalid("'columns' must be a list of names.")
    names = unique_names(document["columns"])
    if len(names) != len(rows[0]):
        raise Invalid(f"'columns' has {len(names)} names, but row 1 has {len(rows[0])} values.")
    if block is not None:
        return Table(len(rows), block=block, block_names=names)
    if _only_numbers(rows):
        return Table(len(rows), block=matrix_of(rows), block_names=names)
    _require_rectangle(rows)
    return Table(len(rows), dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))


def _only_numbers(rows: list[Any]) -> bool:
    _require_all(rows, list, "a list of numbers")
    types = set(map(type, chain.from_iterable(rows)))
    # A float would round long whole numbers, such as ids.
    long = any(type(cell) is int and abs(cell) > 2**53 for cell in rows[0])
    return types <= {int, float, type(None)} and not long


def _attach(table: Table, document: Json, name: str, single: bool) -> None:
    plural = _COMPANIONS[name]
    if (name in document and plural in document) or table.find(name):
        raise Invalid(f"The {plural} are given twice. Send them in one place.")
    values = [document[name]] if name in document else _list(document, plural)
    if single and len(values) != 1 and name != "id":
        values = [values]
    if len(values) != table.size:
        raise Invalid(
            f"There are {table.size:,} rows but {len(values):,} {plural}. "
            f"Send {plural!r} with one entry for each row."
        )
    if name == "target" and isinstance(values[0], list):
        table.add({f"target{place}": c for place, c in enumerate(matrix_of(values).T)})
    else:
        table.add({name: values})
