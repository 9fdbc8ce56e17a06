"""Rows that have one label each."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from weightd.core.arrays import Ints
from weightd.core.dataset import Dataset
from weightd.core.labels import Label, distinct_labels, label_codes
from weightd.core.network import Job
from weightd.core.settings import KindParams
from weightd.errors import Invalid


def coded_labels(data: Dataset) -> tuple[list[Label], Ints]:
    """The distinct labels and each row's place among them, or -1. Each is spelled only once."""
    if not data.labels:
        return [], np.full(len(data), -1, np.int32)
    sent = _keys(data)
    keys = list(dict.fromkeys(sent))
    values = _labels_of(keys)
    labels = distinct_labels(values)
    places = dict(zip(keys, label_codes(values, labels).tolist(), strict=True))
    return labels, np.fromiter(map(places.__getitem__, sent), np.int32, len(sent))


def _keys(data: Dataset) -> list[Any]:
    """The labels, with their types if one is a boolean, as dictionaries take True for 1."""
    cells = data.labels or []
    if {0, 1}.isdisjoint(set(cells)) or bool not in set(map(type, cells)):
        return cells
    return list(zip(cells, map(type, cells), strict=True))


def _labels_of(keys: Iterable[Any]) -> list[Label | None]:
    return [key[0] if type(key) is tuple else key for key in keys]


def check_labels(job: Job[KindParams], kind: str) -> int:
    """Refuse labels that cannot be told apart, and count them."""
    if job.data.columns.multi_label:
        raise Invalid(f"The kind {kind} gives a row one label. For several, train a perceptron.")
    count = len(distinct_labels(_labels_of(set(_keys(job.data)))))
    if count < 2:
        raise Invalid(
            f"The kind {kind} needs 2 labels or more, and the rows have {count}. "
            "Send `labels`, or set `label_column`."
        )
    job.limits.require("max_labels", count, "The number of labels")
    return count
