"""What a row's winner expects of it, which explains the row and fills its missing cells."""

from typing import Any

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.som.codebook import Codebook, row_lengths, squared_lengths
from weightd.schema import Json


def expected(book: Codebook, rows: Matrix, winners: Array) -> tuple[Array, Array | None]:
    """What each row's winner has in the dense columns, and for each of the row's terms."""
    width, weights = book.dense_width, book.weights
    cells = weights[:width, winners].T
    factors: Array = np.ones(len(rows), np.float32)
    if book.distance == "cosine":
        # The winner gives a direction; the cells that the row has give the length.
        present = 1 - squared_lengths((cells * np.isnan(rows.dense)).T)
        factors = row_lengths(rows) / np.sqrt(np.maximum(present, 1e-6))
    terms = None
    if rows.terms is not None:
        owners = rows.terms.owners()
        terms = weights[width + rows.terms.indices, winners[owners]] * factors[owners]
    return cells * factors[:, None], terms


def filled_cells(features: Features, missing: Array, cells: Array) -> list[Json]:
    """Each row's `missing` cells by column name, taken from the `expected` ones."""
    columns, scaling = features.columns, features.scaling
    values = scaling.in_user_units(cells)
    filled: list[Json] = [{} for _ in range(len(cells))]

    def put(rows: Array, name: str, guesses: list[Any]) -> None:
        for row, guess in zip(rows.tolist(), guesses, strict=True):
            filled[row][name] = guess

    end = len(columns.numbers)
    for place in np.flatnonzero(missing[:, :end].any(axis=0)):
        rows = np.flatnonzero(missing[:, place])
        put(rows, columns.numbers[place], tidy(values[rows, place], scaling.offset[place]))
    for name, levels in zip(columns.categories, scaling.levels, strict=True):
        start, end = end, end + len(levels)
        if levels:
            rows = np.flatnonzero(missing[:, start])
            put(rows, name, [levels[i] for i in values[rows, start:end].argmax(1).tolist()])
    return filled
