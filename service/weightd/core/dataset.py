"""Rows whose columns have roles: what every kind trains on and answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from weightd.core.arrays import Array, Flags
from weightd.core.growing import appended
from weightd.core.labels import Label
from weightd.core.state import State


@dataclass(frozen=True)
class Columns:
    """The names of the columns in each role."""

    texts: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    label: str | None = None
    multi_label: bool = False
    targets: list[str] = field(default_factory=list)
    id: str | None = None
    group: str | None = None

    @property
    def inputs(self) -> list[str]:
        return self.numbers + self.categories + self.texts

    def without_answers(self) -> Columns:
        return Columns(self.texts, self.numbers, self.categories, id=self.id)

    @property
    def input_type(self) -> str:
        if not self.texts:
            return "numeric"
        return "mixed" if self.numbers or self.categories else "text"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Column-wise rows. `texts` and `categories` hold one list for each of their columns.

    `numbers` is rows × columns, float32 or float64, and has no columns if there are no numbers.
    Missing cells are NaN there and in `targets`, "" in texts, and None elsewhere. A multi-label
    row's entry in `labels` is a list.
    """

    columns: Columns
    numbers: Array
    texts: list[list[str]] = field(default_factory=list)
    categories: list[list[str | None]] = field(default_factory=list)
    labels: list[Any] | None = None
    targets: Array | None = None
    ids: list[Label | None] | None = None
    groups: list[str | None] | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def nbytes(self) -> int:
        """Roughly what the rows take to store."""
        characters = sum(sum(map(len, column)) for column in self.texts)
        return self.numbers.nbytes + characters + 16 * len(self)

    def take(self, rows: slice | Array) -> Dataset:
        """The rows in a slice, or at an array of places."""

        places = rows if isinstance(rows, slice) else rows.tolist()

        def pick(cells: list[Any]) -> list[Any]:
            return cells[places] if isinstance(places, slice) else [cells[i] for i in places]

        return Dataset(
            self.columns,
            self.numbers[rows],
            [pick(column) for column in self.texts],
            [pick(column) for column in self.categories],
            self.labels and pick(self.labels),
            None if self.targets is None else self.targets[rows],
            self.ids and pick(self.ids),
            self.groups and pick(self.groups),
        )


def has_labels(data: Dataset) -> bool:
    return any(label is not None for label in data.labels or ())


def has_targets(data: Dataset) -> bool:
    return data.targets is not None and not np.isnan(data.targets).all()


def answered(data: Dataset) -> Flags | None:
    """The rows that have their one label, or all their targets."""
    if data.labels is not None and not data.columns.multi_label:
        return np.array([label is not None for label in data.labels])
    if data.targets is None:
        return np.zeros(len(data), np.bool_) if data.labels is None else None
    return np.asarray(~np.isnan(data.targets.reshape(len(data), -1)).any(axis=1))


def inputs_only(data: Dataset) -> Dataset:
    """The rows with their inputs and ids, and no answers."""
    return Dataset(
        data.columns.without_answers(), data.numbers, data.texts, data.categories, ids=data.ids
    )


def with_answer(data: Dataset) -> Flags:
    """The rows that have a label, a list of labels or any target."""
    flags = np.array([cell is not None for cell in data.labels or [None] * len(data)], np.bool_)
    if data.targets is not None:
        flags |= ~np.isnan(data.targets.reshape(len(data), -1)).all(axis=1)
    return flags


def dataset_state(data: Dataset) -> State:
    """The cells, without the column names that many small datasets share."""
    lists = {
        name: getattr(data, name) for name in ("texts", "categories", "labels", "ids", "groups")
    }
    targets = {} if data.targets is None else {"targets": data.targets}
    return State(lists, {"numbers": data.numbers, **targets})


def dataset_from(state: State, columns: Columns) -> Dataset:
    numbers, targets = state.arrays["numbers"], state.arrays.get("targets")
    return Dataset(columns, numbers, targets=targets, **state.meta)


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    """Join datasets that have the same input columns. Targets that some lack are missing."""
    if len(parts) == 1:
        return parts[0]

    def joined(role: str) -> list[Any] | None:
        if all(getattr(part, role) is None for part in parts):
            return None
        return list(chain(*(getattr(part, role) or [None] * len(part) for part in parts)))

    def stacked(role: str) -> list[list[Any]]:
        by_column = zip(*(getattr(part, role) for part in parts), strict=True)
        return [list(chain(*pieces)) for pieces in by_column]

    targets = [part.targets for part in parts if part.targets is not None]
    if 0 < len(targets) < len(parts):
        row = targets[0].shape[1:]
        targets = [
            np.full((len(p), *row), np.nan) if p.targets is None else p.targets for p in parts
        ]
    return Dataset(
        parts[0].columns,
        np.concatenate([part.numbers for part in parts]),
        stacked("texts"),
        stacked("categories"),
        joined("labels"),
        np.concatenate(targets) if targets else None,
        joined("ids"),
        joined("groups"),
    )


def grown(rows: Dataset, more: Dataset) -> Dataset:
    """Like `concatenate`, but in place: keep only the result. Its time grows with `more` alone."""
    roles = [(data.labels, data.ids, data.groups, data.targets) for data in (rows, more)]
    narrower = rows.numbers.itemsize < more.numbers.itemsize
    if narrower or any(old is None and new is not None for old, new in zip(*roles, strict=True)):
        return concatenate([rows, more])
    gaps = [None] * len(more)
    lists = ((*d.texts, *d.categories, d.labels, d.ids, d.groups) for d in (rows, more))
    for cells, new in zip(*lists, strict=True):
        if cells is not None:
            cells.extend(new or gaps)
    if (targets := rows.targets) is not None:
        unknown = np.full((len(more), *targets.shape[1:]), np.nan)
        targets = appended(targets, unknown if more.targets is None else more.targets)
    return replace(rows, numbers=appended(rows.numbers, more.numbers), targets=targets)
