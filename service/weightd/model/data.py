"""scikit-learn's `X` and `y` as the tables that the service reads."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from weightd.core.dataset import Dataset
from weightd.engine.options import load_options, required_table
from weightd.engine.reading import read_training_rows
from weightd.errors import Invalid, quoted
from weightd.formats.json_data import attach_answers
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.python_data import cells_of, rows_of
from weightd.formats.reader import Body, Upload, open_body, open_document
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json

TASKS = ("auto", "classification", "regression")
# Whole floats are labels if there are so few, or if each comes so many times on average.
_FEW_LABELS, _ROWS_A_LABEL = 10, 5


class Answers(NamedTuple):
    """What `y` holds."""

    labels: list[Any] | None = None
    targets: list[Any] | None = None
    #: The label of each column, if `y` was a matrix of 0 and 1.
    indicators: list[Any] | None = None

    @property
    def given(self) -> bool:
        return self.labels is not None or self.targets is not None


def answers_of(y: Any, task: str, indicators: list[Any] | None = None) -> Answers:
    """Under `auto`, floats are targets unless they are whole and repeat as labels do."""
    if task not in TASKS:
        raise Invalid(f"The task cannot be {quoted(task)}. Choose from {', '.join(TASKS)}.")
    if y is None:
        return Answers()
    y = y.toarray() if hasattr(y, "toarray") else y
    cells = cells_of(y, "labels")
    if getattr(y, "shape", ())[1:] == (1,):
        cells = [cell for (cell,) in cells]
    if task == "regression":
        return Answers(targets=cells)
    if not (cells and isinstance(cells[0], list)):
        continuous = task == "auto" and _is_continuous(cells)
        return Answers(targets=cells) if continuous else Answers(cells)
    if any(not isinstance(row, list) or len(row) != len(cells[0]) for row in cells):
        return Answers(cells)
    flat = [cell for row in cells for cell in row]
    if len(cells[0]) > 1 and all(cell in (0, 1) for cell in flat):
        names = cells_of(getattr(y, "columns", indicators or range(len(cells[0]))), "labels")
        if len(names) != len(cells[0]):
            raise Invalid(f"`y` has {len(cells[0])} columns, and the model {len(names)} labels.")
        return Answers([[names[i] for i in np.flatnonzero(row)] for row in cells], None, names)
    numeric = hasattr(y, "shape") or float in set(map(type, flat))
    if task == "auto" and numeric and str not in set(map(type, flat)):
        return Answers(targets=cells)
    return Answers(cells)


def _is_continuous(cells: list[Any]) -> bool:
    types = set(map(type, cells))
    if float not in types or not types <= {float, int, type(None)}:
        return False
    distinct = set(cells) - {None}
    if any(value != int(value) for value in distinct):
        return True
    return len(distinct) > max(_FEW_LABELS, len(cells) / _ROWS_A_LABEL)


def upload_of(data: Any, answers: Answers, limits: Limits) -> Upload:
    """A path or a binary file is read as the service reads a request's body."""
    if not answers.given:
        if isinstance(data, os.PathLike):
            return open_body(Body(Path(data).read_bytes()), limits)
        if hasattr(type(data), "read"):
            if not isinstance(content := data.read(), bytes):
                raise Invalid("The file is open for text. Open it with 'rb', or give its path.")
            return open_body(Body(content), limits)
    document, frame = rows_of(data, answers.labels, answers.targets, limits)
    if frame is None:
        return open_document(document, limits)
    from weightd.formats.parquet import table_of_arrow

    table = table_of_arrow(frame)
    if not table.size:
        raise Invalid("The data has no rows.")
    attach_answers(table, document)
    return Upload(lambda options: table)


def table_and_options(
    data: Any, answers: Answers, given: Json, limits: Limits, *schemas: Any
) -> tuple[Table, Json]:
    """`schemas` declare the call's own options."""
    upload = upload_of(data, answers, limits)
    options = load_options(upload.options | given, *schemas, RoleOptions, FileOptions)
    if answers.given and not options.keys().isdisjoint(("label_column", "target_column")):
        raise Invalid("Give `y`, or name a column of `X` that holds the answers, not both.")
    return required_table(upload, options), options


def dataset_of(data: Any, y: Any = None, task: str = "auto") -> Dataset:
    """The rows as `Model.fit` gives them to the core."""
    table, options = table_and_options(data, answers_of(y, task), {}, limits := Limits())
    return read_training_rows(table, options, None, limits).data
