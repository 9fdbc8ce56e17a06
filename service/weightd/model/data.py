"""scikit-learn's `X` and `y` as the tables that the service reads."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from weightd.core.dataset import Dataset
from weightd.core.labels import Label, new_labels
from weightd.engine.options import load_options, required_table
from weightd.engine.reading import read_training_rows
from weightd.errors import Invalid, quoted
from weightd.formats.files import require_binary
from weightd.formats.json_data import attach_answers
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.python_data import cells_of, rows_of
from weightd.formats.reader import Body, Upload, open_body, open_document
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json

TASKS = ("auto", "classification", "regression")
# Whole floats are labels if there are so few, and targets if each comes fewer times on average.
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
    """Under `auto`, floats are targets unless they are a few whole ones."""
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
    if _FEW_LABELS < len(distinct) <= len(cells) / _ROWS_A_LABEL:
        raise Invalid(
            f"`y` has {len(distinct):,} different whole floats, which may be labels or targets. "
            "Give the Model task='classification' or task='regression'."
        )
    return len(distinct) > _FEW_LABELS


def with_target_names(data: Dataset, y: Any) -> Dataset:
    """The columns of a frame of targets keep their names, unless inputs have them."""
    names, columns = list(getattr(y, "columns", ())), data.columns
    own = {name for name in names if isinstance(name, str)} - {*columns.inputs, columns.id}
    if not 1 < len(own) == len(names) == len(columns.targets):
        return data
    return replace(data, columns=replace(columns, targets=names))


def refuse_fractions(answers: Answers, known: list[Label]) -> None:
    """A few whole floats in a first lesson pass for labels, though they may have been targets."""
    fractions = [it for it in answers.labels or () if type(it) is float and it != int(it)]
    if new := new_labels(fractions, known):
        raise Invalid(
            f"The model learns labels, and {new[0]} looks like a target. Give the Model "
            "task='regression' from the start, or task='classification' to make it a label."
        )


def upload_of(data: Any, answers: Answers, limits: Limits, encoding: Any) -> Upload:
    """A path or a binary file is read as the service reads a request's body."""
    if not answers.given:
        if isinstance(data, os.PathLike):
            return open_body(Body(Path(data).read_bytes()), limits, encoding)
        if hasattr(type(data), "read"):
            return open_body(Body(require_binary(data).read()), limits, encoding)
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
    upload = upload_of(data, answers, limits, given.get("encoding"))
    options = load_options(upload.options | given, *schemas, RoleOptions, FileOptions)
    if answers.given and not options.keys().isdisjoint(("label_column", "target_column")):
        raise Invalid("Give `y`, or name a column of `X` that holds the answers, not both.")
    return required_table(upload, options), options


def dataset_of(data: Any, y: Any = None, task: str = "auto") -> Dataset:
    """The rows as `Model.fit` gives them to the core."""
    table, options = table_and_options(data, answers_of(y, task), {}, limits := Limits())
    return read_training_rows(table, options, None, limits).data
