"""When two rows have the same input.

For corrections, taught answers and test sets, inputs are the same if their cells are equal, but
for white space around a text.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from weightd.core.arrays import Array, Hashes, Longs
from weightd.core.dataset import Dataset


def input_keys(data: Dataset) -> Longs:
    """A quick hash of each row's input, good within one process."""
    return np.fromiter(map(hash, _inputs(data)), np.int64, len(data))


def fingerprints(data: Dataset) -> Hashes:
    """A hash of each row's input that is the same in every process and release."""
    digests = [
        blake2b(numbers + orjson.dumps(cells), digest_size=8).digest()
        for numbers, *cells in _inputs(data)
    ]
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def first_copies(data: Dataset) -> Longs:
    """For each row, the place of the first with exactly its cells, white space included.

    Every run splits its rows by this, so unlike `input_keys` it copies no numbers.
    """
    columns: list[Sequence[object]] = [*data.texts, *data.categories]
    if data.numbers.shape[1]:
        numbers = np.ascontiguousarray(data.numbers)
        # A hash spares copying every row. A rare collision only keeps two rows together.
        words = numbers.view(np.uint32)
        factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
        columns.append(np.einsum("rw,w->r", words, factors).tolist())
    return first_equal(columns[0] if len(columns) == 1 else list(zip(*columns, strict=True)))


def first_equal(cells: Sequence[object]) -> Longs:
    """For each cell, the place of the first that equals it."""
    firsts: dict[object, int] = {}
    return np.fromiter(
        map(firsts.setdefault, cells, range(len(cells)), strict=True), np.int64, len(cells)
    )


def _inputs(data: Dataset) -> Iterator[tuple[Any, ...]]:
    texts = [map(str.strip, column) for column in data.texts]
    return zip(row_bytes(data.numbers), *texts, *data.categories, strict=True)


def row_bytes(numbers: Array) -> Any:
    """Each row as bytes that are equal where the numbers are."""
    if not numbers.shape[1]:
        return repeat(b"", len(numbers))
    # Adding zero makes -0.0 and 0.0 one value.
    wide = np.ascontiguousarray(numbers, np.float64) + 0.0
    return wide.view(f"V{8 * wide.shape[1]}").ravel().tolist()
