"""Numbers and categories to a dense block."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from service.core.arrays import Array, Doubles, require_shape
from service.core.dataset import Columns, Dataset
from service.core.labels import label_codes
from service.errors import Invalid

# Squares of larger values overflow float32 when they are summed.
LARGEST_SCALED = 1e15
_BLOCK_CELLS = 1 << 16


@dataclass(eq=False)
class Scaling:
    """Each number becomes (value - offset) / spread; each category, a column of 0 and 1.

    The arrays have an entry for every resulting column. `mean` is the training mean after scaling,
    for kinds that cannot skip a missing cell.
    """

    levels: list[list[str]]
    offset: Doubles
    spread: Doubles
    mean: Doubles

    def __post_init__(self) -> None:
        require_shape("spread", self.spread, len(self.offset))
        require_shape("mean", self.mean, len(self.offset))

    @classmethod
    def identity(cls, width: int) -> "Scaling":
        return cls([], np.zeros(width), np.ones(width), np.zeros(width))

    @classmethod
    def fit(cls, data: Dataset, scale: str) -> "Scaling":
        low, high, mean, deviation = _statistics(data.numbers, scale == "standard")
        offset = {"none": np.zeros_like(mean), "minmax": low}.get(scale, mean)
        spread = {"standard": deviation, "minmax": high - low}.get(scale, np.ones_like(mean))
        spread = np.where((high > low) & (spread > 0), spread, 1.0)
        levels = [sorted({cell for cell in cells if cell is not None}) for cells in data.categories]
        shares = [
            np.bincount(label_codes(cells, known) + 1)[1:] / max(1, len(cells) - cells.count(None))
            for cells, known in zip(data.categories, levels, strict=True)
        ]
        indicators = sum(map(len, levels))
        return cls(
            levels,
            np.concatenate([offset, np.zeros(indicators)]),
            np.concatenate([spread, np.ones(indicators)]),
            np.concatenate([(mean - offset) / spread, *shares]),
        )

    def names(self, columns: Columns) -> list[str]:
        pairs = zip(columns.categories, self.levels, strict=True)
        return columns.numbers + [f"{name}={level}" for name, known in pairs for level in known]

    def transform(self, data: Dataset, dtype: str) -> Array:
        """A missing category is NaN in all its columns; one never seen is 0 in all."""
        dense = np.empty((len(data), len(self.offset)), dtype)
        if not dense.size:
            return dense
        end = data.numbers.shape[1]
        for rows in _blocks(data.numbers):
            scaled = (data.numbers[rows] - self.offset[:end]) / self.spread[:end]
            if (huge := np.abs(scaled) > LARGEST_SCALED).any():
                row, column = np.argwhere(huge)[0]
                raise Invalid(
                    f"Row {rows.start + row + 1}, column {data.columns.numbers[column]!r}: "
                    f"{data.numbers[rows][row, column]:g} is too large to compute with."
                )
            dense[rows, :end] = scaled
        for cells, known in zip(data.categories, self.levels, strict=True):
            start, end = end, end + len(known)
            dense[:, start:end] = label_codes(cells, known)[:, None] == np.arange(len(known))
            dense[[cell is None for cell in cells], start:end] = np.nan
        return dense

    def in_user_units(self, scaled: Array) -> Array:
        """Points of the dense block (anything × its columns) as the user would write them."""
        points: Array = scaled * self.spread + self.offset
        return points


def _blocks(numbers: Array) -> Iterator[slice]:
    """Row ranges whose float64 temporaries stay in the processor's cache."""
    if numbers.size:
        rows = max(1, _BLOCK_CELLS // numbers.shape[1])
        yield from (slice(start, start + rows) for start in range(0, len(numbers), rows))


def _statistics(numbers: Array, with_deviation: bool) -> tuple[Array, Array, Array, Array]:
    """Each column's least, greatest, mean and standard deviation, over the cells that it has."""
    low = np.nan_to_num(np.fmin.reduce(numbers, axis=0).astype(np.float64))
    high = np.nan_to_num(np.fmax.reduce(numbers, axis=0).astype(np.float64))
    counts, sums, squares = np.zeros((3, numbers.shape[1]))
    for rows in _blocks(numbers):
        counts += (~np.isnan(numbers[rows])).sum(axis=0)
        sums += np.nansum(numbers[rows] - low, axis=0)
    counts = np.maximum(counts, 1)
    mean = low + sums / counts
    if with_deviation:
        for rows in _blocks(numbers):
            squares += np.nansum((numbers[rows] - mean) ** 2, axis=0)
    return low, high, mean, np.sqrt(squares / counts)
