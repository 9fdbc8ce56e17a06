"""Tables to datasets whose columns have known roles, and back."""

import math
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from weightd.core.arrays import Array
from weightd.core.dataset import Columns, Dataset
from weightd.core.labels import written
from weightd.errors import Invalid, listed, quoted
from weightd.formats.header import confirm_header
from weightd.formats.label_cells import label_notes, refuse_indicators, written_list
from weightd.formats.numbers import read_numbers, require_finite
from weightd.formats.roles import DEFAULT_SEPARATOR, named
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json

_NOT_INPUTS = ("label_column", "target_column", "id_column", "group_column", "ignore")
_BOOLEANS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
_NEEDED = "which the model takes (a missing cell is empty or null)"


def match_columns(
    table: Table, columns: Columns, options: Json, limits: Limits, *, answers: bool = True
) -> Dataset:
    """The table's rows in the roles of `columns`. With `answers`, also labels and targets."""
    if not table.size:
        raise Invalid("The data has no rows.")
    confirm_header(table, options, columns.inputs)
    if answers and table.row_question:
        raise Invalid(table.row_question)
    inputs = _positional_inputs(table, columns, options) if table.positional else None
    if inputs is not None and inputs is table.block:
        # Every column is an input, so none of them is the label, whatever its place is called.
        table = replace(table, block=None)
    label, group, target_names = None, None, []
    if answers:
        label = _locate(table, options, "label_column", columns.label, "label", "labels")
        group = _locate(table, options, "group_column", columns.group)
        target_names = _target_names(table, columns, options)
    id_name = _locate(table, options, "id_column", columns.id, "id")
    if table.bare_text and len(columns.inputs) > 1 and columns.texts:
        table = _text_alone(table, columns)
    separator = options.get("label_separator") or DEFAULT_SEPARATOR
    texts = _text_names(table, columns, options)
    categories = [table.require(name, _NEEDED) for name in columns.categories]
    numbers = _number_names(table, columns) if inputs is None else []
    _require_usable(table, [*texts, *categories, *numbers], [label, id_name, group, *target_names])
    data = Dataset(
        columns,
        read_numbers(table, numbers)
        if inputs is None
        else require_finite(inputs, columns.numbers, table),
        [_texts(table, name, limits) for name in texts],
        [_categories(table, name) for name in categories],
        labels=None if label is None else _labels(table, label, columns.multi_label, separator),
        targets=read_numbers(table, target_names) if target_names else None,
        ids=None if id_name is None else _scalars(table, id_name),
        groups=None if group is None else _categories(table, group),
    )
    if data.labels is not None and table.size > 1:
        labels = chain(*data.labels) if columns.multi_label else data.labels
        table.notes += label_notes(labels, columns.multi_label)
    return data


def written_numbers(table: Table, columns: Columns, options: Json, answers: bool) -> list[str]:
    """The table's names for the columns that `match_columns` may have to parse as numbers."""
    inputs = [] if table.positional or table.bare_text else _number_names(table, columns)
    names = inputs + (_target_names(table, columns, options) if answers else [])
    return [name for name in names if name in table.cells]


def table_of(data: Dataset) -> Table:
    """Stored rows under the names that they came with."""
    columns = data.columns
    cells: dict[str, Any] = {} if data.ids is None else {columns.id or "id": data.ids}
    cells |= dict(zip(columns.texts, data.texts, strict=True))
    cells |= dict(zip(columns.numbers, data.numbers.T, strict=True))
    cells |= dict(zip(columns.categories, data.categories, strict=True))
    if data.groups is not None:
        cells.setdefault(columns.group or "group", data.groups)
    if data.labels is not None:
        cells[columns.label or "label"] = data.labels
    if data.targets is not None:
        cells |= dict(zip(columns.targets, data.targets.T, strict=True))
    return Table(len(data), cells, stored=True)


def _locate(table: Table, options: Json, option: str, *names: str | None) -> str | None:
    """The column that the option names, else the first of `names` that is there."""
    if option in options:
        return named(table, options, option)[0]
    ignored = [table.find(name) for name in ",".join(options.get("ignore", ())).split(",") if name]
    for name in filter(None, names):
        if option != "id_column" and len(table.alike(name)) > 1:
            table.require(name, "which holds the answers")
        if (found := table.find(name)) and found not in ignored:
            return found
    return None


def _positional_inputs(table: Table, columns: Columns, options: Json) -> Array | None:
    """A nameless matrix's inputs in the model's order. None if they are found as x0, x1, …"""
    names, block = columns.numbers, table.block
    if block is None or not names:
        return None
    if block.shape[1] == len(names) and options.keys().isdisjoint(_NOT_INPUTS):
        return block
    given = {name for key in _NOT_INPUTS if key in options for name in named(table, options, key)}
    aside = [table.block_places[name] for name in given if name not in table.cells]
    width = block.shape[1]
    if width - len(aside) == len(names):
        return np.delete(block, aside, axis=1) if aside else block
    # The matrix may have its labels or ids in columns of their own, as it had in training.
    own = {*names, columns.label, columns.id, columns.group, *columns.targets}
    if all(map(table.find, names)) and (f"x{width - 1}" in own or "feature_columns" in options):
        return None
    raise Invalid(
        f"The model takes {len(names)} numbers in a row ({listed(names, 5)}); "
        f"these rows have {width - len(aside)}."
    )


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
    if len(columns.texts) == 1 and not table.alike(columns.texts[0]):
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
            if count and found == numbered and table.find(f"target{count}"):
                raise Invalid(f"The model has {count} targets, and these rows have more.")
            return found
    return []


def _number_names(table: Table, columns: Columns) -> list[str]:
    names = columns.numbers
    if names and table.bare_text and not columns.texts:
        raise Invalid(f"The model takes {len(names)} numbers, not text. Send `vector` or `rows`.")
    return [table.require(name, _NEEDED) for name in names]


def _require_usable(table: Table, inputs: list[str], others: list[str | None]) -> None:
    if len(set(inputs)) < len(inputs):
        shared = Counter(inputs).most_common(1)[0][0]
        raise Invalid(f"The model takes several columns named like {quoted(shared)}. Send each.")
    for name, fault in table.faults.items():
        if name in inputs or name in others:
            raise Invalid(fault)


def _scalars(table: Table, name: str) -> list[Any]:
    """Strings, numbers and booleans, with None for empty cells."""
    cells = table.values(name)
    types = set(map(type, cells))
    if not types <= {str, int, float, bool, type(None)}:
        row = next(i for i, c in enumerate(cells) if not isinstance(c, str | int | float | None))
        raise Invalid(
            f"Row {table.row_number(row)}, column {quoted(name)}: {quoted(cells[row])} is not a "
            "single value."
        )
    if float in types:
        _require_exact(table, cells, name)
    trimmed = table.from_file and name not in table.attached
    if types == {str} and all(words := list(map(str.strip, cells)) if trimmed else cells):
        return words
    if trimmed and str in types:
        return [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells]
    return [None if cell == "" else cell for cell in cells]


def _require_exact(table: Table, cells: list[Any], name: str) -> None:
    most = math.inf if table.stored else 2**53
    for row, cell in enumerate(cells):
        for value in cell if isinstance(cell, list) else [cell]:
            if isinstance(value, float) and not abs(value) < most:
                fault = "is not a finite number"
                if math.isfinite(value):
                    fault = "has lost digits as a number. Send it as text, in quotes"
                raise Invalid(
                    f"Row {table.row_number(row)}, column {quoted(name)}: {value} {fault}."
                )


def _categories(table: Table, name: str) -> list[str | None]:
    """Spreadsheets write TRUE, Python True and JSON true."""
    words = (None if cell is None else written(cell) for cell in _scalars(table, name))
    return [word and _BOOLEANS.get(word, word) for word in words]


def _texts(table: Table, name: str, limits: Limits) -> list[str]:
    texts = table.values(name)
    if not {str}.issuperset(map(type, texts)):
        words = _categories(table, name)
        texts = [t if type(t) is str else w or "" for t, w in zip(texts, words, strict=True)]
    if (longest := max(map(len, texts))) > limits.max_text_length:
        row = list(map(len, texts)).index(longest)
        limits.require(
            "max_text_length", longest, f"The length of the text in row {table.row_number(row)}"
        )
    return texts


def _labels(table: Table, name: str, multi_label: bool, separator: str) -> list[Any]:
    if not multi_label:
        return _scalars(table, name)
    rows = []
    for row, cell in enumerate(table.values(name)):
        if isinstance(cell, str):
            parts = items if (items := written_list(cell)) is not None else cell.split(separator)
            cell = [part.strip() for part in parts if part.strip()]
        labels = cell if isinstance(cell, list) else [] if cell is None else [cell]
        if not all(isinstance(label, str | int | float) for label in labels):
            place = f"Row {table.row_number(row)}, column {quoted(name)}"
            raise Invalid(f"{place}: {quoted(cell)} is no list of labels.")
        rows.append(labels)
    _require_exact(table, rows, name)
    if not table.stored and not table.continues:
        refuse_indicators(rows, name)
    return [list(dict.fromkeys(labels)) for labels in rows]
