"""Where units lie. One table of grid distances serves training, the U-matrix and the errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import toeplitz

from weightd.core.arrays import Array, Floats2D, Ints2D
from weightd.core.kinds.som import kernels
from weightd.core.kinds.som.settings import ResolvedParams
from weightd.core.threads import in_parallel, spans

# Smaller neighbourhood values change nothing in float32, and give slow subnormal products.
_FAINTEST = 1e-9
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Lattice:
    """Units are numbered row by row. A hexagonal lattice shifts odd rows right by half a unit."""

    rows: int
    cols: int
    hexagonal: bool = False
    toroidal: bool = False
    bubble: bool = False

    @classmethod
    def of(cls, params: ResolvedParams) -> Self:
        hexagonal, bubble = params.lattice == "hexagonal", params.neighborhood == "bubble"
        return cls(params.rows, params.cols, hexagonal, params.toroidal, bubble)

    @property
    def size(self) -> int:
        return self.rows * self.cols

    @cached_property
    def positions(self) -> Array:
        """Units × (x, y) in the plane, where the nearest units are 1 apart."""
        row, col = np.divmod(np.arange(self.size), self.cols)
        return np.column_stack([col + self._shift * (row % 2), row * self._row_height])

    @property
    def _shift(self) -> float:
        return 0.5 if self.hexagonal else 0.0

    @property
    def _row_height(self) -> float:
        return 0.75**0.5 if self.hexagonal else 1.0

    @cached_property
    def _squares(self) -> Array:
        """Squared distances by the starting row's parity, the row offset and the column offset."""
        down = np.arange(1 - self.rows, self.rows)[:, None]
        shifts = np.array([self._shift, -self._shift])[:, None, None] * (down % 2)
        across, down = np.abs(np.arange(1 - self.cols, self.cols) + shifts), np.abs(down)
        if self.toroidal:
            across, down = (
                np.minimum(across, self.cols - across),
                np.minimum(down, self.rows - down),
            )
        squares: Array = (across**2 + (down * self._row_height) ** 2).round(6)
        return squares

    def neighborhood_table(self, sigma: float) -> Floats2D:
        """The neighbourhood function for every offset, as the kernels read it."""
        if self.bubble:
            table = self._squares <= sigma**2
        else:
            table = np.exp(self._squares / (-2 * sigma**2))
        return (table * (table > _FAINTEST)).astype(np.float32).reshape(-1, 2 * self.cols - 1)

    @cached_property
    def neighbors(self) -> Ints2D:
        """Each unit's 8 (hexagonal: 6) adjacent units; -1 fills the places of absent ones."""
        units = np.arange(self.size)[:, None]
        row, col = np.divmod(units, self.cols)
        down, across = np.divmod(np.arange(9), 3)
        to_row, to_col = (row + down - 1) % self.rows, (col + across - 1) % self.cols
        squares = self._squares[row % 2, to_row - row + self.rows - 1, to_col - col + self.cols - 1]
        others = to_row * self.cols + to_col
        table = np.sort(np.where((squares <= 2) & (others != units), others, -1), axis=1)
        # On a narrow map, two directions can lead to the same unit.
        table[:, 1:][table[:, 1:] == table[:, :-1]] = -1
        return table.astype(np.int32)

    @cached_property
    def edges(self) -> Ints2D:
        """Each pair of adjacent units once."""
        units, places = np.nonzero(self.neighbors > np.arange(self.size)[:, None])
        return np.column_stack([units, self.neighbors[units, places]]).astype(np.int32)

    def adjacent(self, first: Array, second: Array) -> Array:
        """Whether each pair of units are neighbours, or the same unit."""
        found: Array = first == second
        for direction in self.neighbors.T:
            found |= direction[first] == second
        return found

    def smooth(self, totals: Array, sigma: float) -> Array:
        """For anything × units, each unit's neighbourhood-weighted sum, in float32."""
        table, totals = self.neighborhood_table(sigma), totals.astype(np.float32, copy=False)
        smoothed = np.empty(totals.shape, np.float32)

        def by_axes(part: slice) -> None:
            # A Gaussian on a rectangular grid is one along the rows times one along the columns.
            down = toeplitz(table[self.rows - 1 : 2 * self.rows - 1, self.cols - 1])
            across = toeplitz(table[self.rows - 1, self.cols - 1 :])
            grids = (-1, self.rows, self.cols)
            halfway = (totals[part].reshape(-1, self.cols) @ across).reshape(grids)
            np.matmul(down, halfway, out=smoothed[part].reshape(grids))

        def by_units(part: slice) -> None:
            length = max(1, _BLOCK_CELLS // self.size)
            for start in range(part.start, part.stop, length):
                block = np.empty((min(length, part.stop - start), self.size), np.float32)
                kernels.neighborhoods(table, start, block)
                np.matmul(totals, block.T, out=smoothed[:, start : start + len(block)])

        if self.hexagonal or self.bubble:
            in_parallel(by_units, spans(self.size, 1 + 4 * _BLOCK_CELLS // max(totals.size, 1)))
        else:
            in_parallel(by_axes, spans(len(totals), 1 + _BLOCK_CELLS // (8 * self.size)))
        return smoothed
