"""The numbers that kinds see: a dense block of columns, then a sparse block of terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from weightd.core.arrays import Array, Flags, Floats, Floats2D, Ints, Longs
from weightd.core.compiled import kernel
from weightd.core.threads import in_parallel, spans


@kernel
def gathered(starts: Longs, rows: Longs) -> tuple[Longs, Longs]:
    """For some rows of a ragged array: where each starts once taken, and their cells' places."""
    taken = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        taken[i + 1] = taken[i] + starts[row + 1] - starts[row]
    cells = np.empty(taken[-1], np.int64)
    for i, row in enumerate(rows):
        for cell in range(taken[i], taken[i + 1]):
            cells[cell] = cell + starts[row] - taken[i]
    return taken, cells


class Sparse(NamedTuple):
    """Compressed rows that kernels take as one argument. A row's indices are in no order."""

    starts: Longs
    indices: Ints
    values: Floats
    width: int

    @classmethod
    def of(cls, matrix: Any) -> Sparse:
        """From a dense array or a scipy matrix."""
        rows = scipy.sparse.csr_array(matrix)
        return cls(
            rows.indptr.astype(np.int64, copy=False),
            rows.indices.astype(np.int32, copy=False),
            rows.data.astype(np.float32, copy=False),
            rows.shape[1],
        )

    @classmethod
    def empty(cls, rows: int) -> Sparse:
        return cls(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), 0)

    @classmethod
    def stacked(cls, parts: Sequence[Sparse]) -> Sparse:
        if len(parts) == 1:
            return parts[0]
        size = sum(len(part.values) for part in parts)
        indices, values = np.empty(size, np.int32), np.empty(size, np.float32)
        return cls.written(parts, indices, values, parts[0].width)

    @classmethod
    def written(cls, parts: Iterable[Sparse], indices: Ints, values: Floats, width: int) -> Sparse:
        """Parts, one after another, in arrays that have room for them."""
        starts, end = [np.zeros(1, np.int64)], 0
        for part in parts:
            start, end = end, end + len(part.values)
            indices[start:end], values[start:end] = part.indices, part.values
            starts.append(start + part.starts[1:])
        return cls(np.concatenate(starts), indices[:end], values[:end], width)

    def take(self, rows: slice | Longs) -> Sparse:
        """Unlike scipy's indexing, takes no time for the rows that it leaves. A slice is a view."""
        if isinstance(rows, slice):
            first, end, _ = rows.indices(len(self.starts) - 1)
            starts = self.starts[first : max(first, end) + 1]
            own = slice(starts[0], starts[-1])
            return Sparse(starts - starts[0], self.indices[own], self.values[own], self.width)
        starts, cells = gathered(self.starts, rows)
        return Sparse(starts, self.indices[cells], self.values[cells], self.width)

    def emptied(self, rows: Flags) -> Sparse:
        lengths = np.diff(self.starts)
        kept, starts = np.repeat(~rows, lengths), np.concatenate([[0], (lengths * ~rows).cumsum()])
        return Sparse(starts, self.indices[kept], self.values[kept], self.width)

    def owners(self) -> Longs:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def scipy(self) -> Any:
        # With 64-bit starts, scipy would copy the indices to widen them too.
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        shape = (len(starts) - 1, self.width)
        return scipy.sparse.csr_array((self.values, self.indices, starts), shape=shape)


@kernel
def _add_products(rows: Sparse, table: Floats2D, sums: Floats2D) -> None:
    for row in range(len(sums)):
        for cell in range(rows.starts[row], rows.starts[row + 1]):
            value, term = rows.values[cell], np.uint32(rows.indices[cell])
            for column in range(table.shape[1]):
                sums[row, column] += value * table[term, column]


def product(rows: Sparse, table: Array) -> Floats2D:
    """`rows` times a dense matrix. Unlike scipy's, it runs on every core."""
    table = np.ascontiguousarray(table, np.float32)
    sums = np.zeros((len(rows.starts) - 1, table.shape[1]), np.float32)
    parts = spans(len(sums), 1 + 20_000 * len(sums) // max(len(rows.values), 1))
    in_parallel(lambda part: _add_products(rows.take(part), table, sums[part]), parts)
    return sums


@dataclass(frozen=True, eq=False)
class Matrix:
    """`dense` is rows × columns, with NaN for missing cells. `terms` is None without texts."""

    dense: Array
    terms: Sparse | None = None

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: slice | Array) -> Matrix:
        return Matrix(self.dense[rows], self.terms and self.terms.take(rows))

    def known(self) -> Flags:
        """Which rows have anything to go by: a known term or a cell that is not missing."""
        starts = (self.terms or Sparse.empty(len(self))).starts
        known = starts[1:] > starts[:-1]
        if self.dense.shape[1]:
            known |= ~np.isnan(self.dense[:, 0])
            known[~known] = ~np.isnan(self.dense[~known]).all(axis=1)
        return known

    def filled(self, fill: Array | float) -> Array:
        """The dense block with `fill` in missing cells. Without any, it is not copied."""
        missing = np.isnan(self.dense)
        return np.where(missing, fill, self.dense).astype("f4") if missing.any() else self.dense

    def sparse(self, fill: Array | float = 0.0) -> Sparse:
        """Both blocks as one, with `fill` (a value for each dense column) in missing cells."""
        if self.terms is not None and not self.dense.shape[1]:
            return self.terms
        block = scipy.sparse.csr_array(self.filled(fill))
        if self.terms is not None:
            block = scipy.sparse.hstack([block, self.terms.scipy()], "csr", np.float32)
        return Sparse.of(block)
