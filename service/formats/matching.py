"""Tables to datasets whose columns have known roles, and back."""

from dataclasses import replace
from typing import Any

from service.core.arrays import Array
from service.core.dataset import Columns, Dataset
from service.core.labels import spelling
from service.errors import Invalid, listed, quoted
from service.formats.numbers import read_numbers, require_finite
from service.formats.roles import DEFAULT_SEPARATOR, named
from service.formats.table import Table
from service.limits import Limits
from service.schema import Json

_NEEDED = "which the model takes (a missing cell is empty or null)"


def match_columns(
    table: Table, columns: Columns, options: Json, limits: Limits, *, answers: bool = True
) -> Dataset:
    """The table's rows in the roles of `columns`. With `answers`, also labels and targets."""
    if not table.size:
        raise Invalid("The data has no rows.")

    def located(option: str, *names: str | None) -> str | None:
        given = named(table, options, option) if option in options else []
        return next(filter(None, (name and table.find(name) for name in (*given, *names))), None)

    label = located("label_column", columns.label, "label", "labels") if answers else None
    target_names = _target_names(table, columns, options) if answers else []
    id_name = located("id_column", columns.id, "id")
    group = located("group_column", columns.group) if answers else None
    if table.bare_text and len(columns.inputs) > 1 and columns.texts:
        table = _text_alone(table, columns)
    separator = options.get("label_separator") or DEFAULT_SEPARATOR
    return Dataset(
        columns,
        _numbers(table, columns),
        [_texts(table, name, limits) for name in _text_names(table, columns, options)],
        [_categories(table, table.require(name, _NEEDED)) for name in columns.categories],
        labels=None if label is None else _labels(table, label, columns.multi_label, separator),
        targets=read_numbers(table, target_names) if target_names else None,
        ids=None if id_name is None else _scalars(table, id_name),
        groups=None if group is None else _categories(table, group),
    )


def table_of(data: Dataset) -> Table:
    """Stored rows under the names that they came with."""
    columns = data.columns
    cells: dict[str, Any] = {} if data.ids is None else {columns.id or "id": data.ids}
    cells |= dict(zip(columns.texts, data.texts, strict=True))
    cells |= dict(zip(columns.numbers, data.numbers.T, strict=True))
    cells |= dict(zip(columns.categories, data.categories, strict=True))
    if data.groups is not None:
        cells[columns.group or "group"] = data.groups
    if data.labels is not None:
        cells[columns.label or "label"] = data.labels
    if data.targets is not None:
        cells |= dict(zip(columns.targets, data.targets.T, strict=True))
    return Table(len(data), cells)


def _text_alone(table: Table, columns: Columns) -> Table:
    """A bare text for a model of several columns: the others are missing."""
    gaps = dict.fromkeys(columns.inputs, [None] * table.size)
    return replace(table, cells=table.cells | gaps | {columns.texts[0]: table.cells["text"]})


def _text_names(table: Table, columns: Columns, options: Json) -> list[str]:
    if given := named(table, options, "text_column"):
        if len(given) != len(columns.texts):
            raise Invalid(f"The model takes {len(columns.texts)} text columns, not {len(given)}.")
        if {table.find(name) for name in columns.texts} != set(given):
            return given
    if len(columns.texts) == 1 and not table.find(columns.texts[0]):
        if table.block is not None:
            raise Invalid("The model takes text, not numbers. Send `text` or `texts`.")
        return [table.find("text") or table.require(columns.texts[0], _NEEDED)]
    return [table.require(name, _NEEDED) for name in columns.texts]


def _target_names(table: Table, columns: Columns, options: Json) -> list[str]:
    count = len(columns.targets)
    given = named(table, options, "target_column") if count else []
    if given and len(given) != count:
        raise Invalid(f"The model has {count} targets, not {len(given)}.")
    numbered = [f"target{place}" for place in range(count)]
    for names in (given, columns.targets, numbered, ["target"]):
        if len(found := list(filter(None, map(table.find, names)))) == count:
            return found
    return []


def _numbers(table: Table, columns: Columns) -> Array:
    names = columns.numbers
    if names and table.bare_text and not columns.texts:
        raise Invalid(f"The model takes {len(names)} numbers, not text. Send `vector` or `rows`.")
    if names and table.block is not None and table.block_names is None:
        width = table.block.shape[1]
        if width == len(names):
            return require_finite(table.block, names)
        # A matrix may have had its labels or ids in columns of its own, in training as now.
        own = {*names, columns.label, columns.id, columns.group, *columns.targets}
        if not all(map(table.find, names)) or own.isdisjoint(table.names[len(names) :]):
            raise Invalid(
                f"The model takes {len(names)} numbers in a row ({listed(names, 5)}); "
                f"these rows have {width}."
            )
    return read_numbers(table, [table.require(name, _NEEDED) for name in names])


def _scalars(table: Table, name: str) -> list[Any]:
    """Strings, numbers and booleans, with None for empty cells."""
    cells = table.values(name)
    types = set(map(type, cells))
    if not types <= {str, int, float, bool, type(None)}:
        row = next(i for i, c in enumerate(cells) if not isinstance(c, str | int | float | None))
        raise Invalid(
            f"Row {row + 1}, column {quoted(name)}: {quoted(cells[row])} is not a single value."
        )
    if table.from_file and str in types:
        return [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells]
    return [None if cell == "" else cell for cell in cells]


def _categories(table: Table, name: str) -> list[str | None]:
    return [None if cell is None else spelling(cell) for cell in _scalars(table, name)]


def _texts(table: Table, name: str, limits: Limits) -> list[str]:
    texts = table.values(name)
    if set(map(type, texts)) != {str}:
        texts = [cell or "" for cell in _categories(table, name)]
    if (longest := max(map(len, texts))) > limits.max_text_length:
        row = list(map(len, texts)).index(longest)
        limits.require("max_text_length", longest, f"The length of the text in row {row + 1}")
    return texts


def _labels(table: Table, name: str, multi_label: bool, separator: str) -> list[Any]:
    if not multi_label:
        return _scalars(table, name)
    rows = []
    for row, cell in enumerate(table.values(name), 1):
        if isinstance(cell, str):
            cell = [part.strip() for part in cell.split(separator) if part.strip()]
        labels = cell if isinstance(cell, list) else [] if cell is None else [cell]
        if not all(isinstance(label, str | int | float) for label in labels):
            raise Invalid(f"Row {row}, column {quoted(name)}: {quoted(cell)} is no list of labels.")
        rows.append(list(dict.fromkeys(labels)))
    return rows
