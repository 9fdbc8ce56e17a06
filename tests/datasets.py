"""Data sets from a folder of gzipped CSV files, and arrays as the core takes them."""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from weightd.core.arrays import Array
from weightd.core.dataset import Dataset
from weightd.model.data import dataset_of


def read_rows(folder: Path, name: str) -> list[list[str]]:
    """The rows of `NAME.csv.gz`, header first."""
    csv.field_size_limit(2**30)
    with gzip.open(folder / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def read_texts(folder: Path, name: str) -> tuple[list[str], list[str]]:
    """Texts and labels, for a name such as `banking77.train`."""
    rows = read_rows(folder, name)[1:]
    return [row[0] for row in rows], [row[1] for row in rows]


def read_numbers(folder: Path, name: str) -> tuple[Array, list[str]]:
    """Numbers and labels of a set whose last column is its label."""
    rows = read_rows(folder, name)[1:]
    return np.array([row[:-1] for row in rows], np.float64), [row[-1] for row in rows]


def text_data(texts: Sequence[str], labels: Sequence[Any] | None = None) -> Dataset:
    return dataset_of(list(texts), labels, "classification")


def numeric_data(numbers: Any, labels: Sequence[Any] | None = None) -> Dataset:
    matrix = np.asarray(numbers, None if np.asarray(numbers).dtype == np.float32 else np.float64)
    return dataset_of(matrix, labels, "classification")


def with_targets(data: Dataset, targets: Any) -> Dataset:
    """The rows with numbers to predict, named `y0`, `y1` and so on."""
    matrix = np.asarray(targets, np.float64).reshape(len(data), -1)
    columns = replace(data.columns, targets=[f"y{place}" for place in range(matrix.shape[1])])
    return replace(data, columns=columns, targets=matrix)
