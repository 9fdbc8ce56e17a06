"""Numbers and categories to a dense block."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Floats, Floats2D, Ints, require_shape
from weightd.core.compiled import kernel, step
from weightd.core.dataset import Columns, Dataset
from weightd.core.features.categories import Levels, split_levels
from weightd.errors import Invalid

# Squares of larger values overflow float32 when they are summed.
LARGEST_SCALED = 1e15
# What is left of a column that says nothing about the labels, and the rows needed to tell.
_LEAST_RELEVANCE, _FEWEST_SPARE_ROWS = 0.1, 20
_POOLED_COLUMNS, _POOLED_SHARE = 16, 0.9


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
    #: How many columns after the numbers and categories hold a text's unscaled embedding.
    embedded: int = 0
    #: How many columns after those hold a kernel's features.
    expanded: int = 0

    def __post_init__(self) -> None:
        require_shape("spread", self.spread, len(self.offset))
        require_shape("mean", self.mean, len(self.offset))
        if not 0 <= self.embedded <= self.embedded + self.expanded <= len(self.offset):
            raise Invalid("The embedding has more columns than the features.")

    @classmethod
    def identity(cls, width: int) -> Scaling:
        return cls([], np.zeros(width), np.ones(width), np.zeros(width))

    @classmethod
    def fit(cls, data: Dataset, scale: str, levels: list[list[str]]) -> Scaling:
        low, high, mean, deviation = statistics(data.numbers, scale in ("standard", "pooled"))
        varies = high > low
        if scale == "pooled" and (alike := _on_one_scale(low, high)).any():
            deviation[alike], varies[alike] = np.sqrt(np.mean(deviation[alike] ** 2)), True
        offset = {"none": np.zeros_like(mean), "minmax": low}.get(scale, mean)
        spread = {"standard": deviation, "pooled": deviation, "minmax": high - low}.get(scale, 1.0)
        spread = np.where(varies & (spread > 0), spread, 1.0)
        shares = [
            np.bincount(Levels(known).codes(cells) + 1, minlength=len(known) + 1)[1:]
            / max(1, len(cells) - cells.count(None))
            for cells, known in zip(data.categories, levels, strict=True)
        ]
        indicators = sum(map(len, levels))
        return cls(
            levels,
            np.concatenate([offset, np.zeros(indicators)]),
            np.concatenate([spread, np.ones(indicators)]),
            np.concatenate([(mean - offset) / spread, *shares]),
        )

    def by_relevance(self, data: Dataset, classes: Ints) -> Scaling:
        """Shrink the columns that do not vary with the labels. Rows of class -1 are left out.

        At full size, one idle column outweighs all the words of a text, and its noise is learned.
        """
        kept = np.flatnonzero(classes >= 0)
        _, codes, sizes = np.unique(classes[kept], return_inverse=True, return_counts=True)
        if len(kept) - len(sizes) < _FEWEST_SPARE_ROWS or not len(self.offset):
            return self
        between, total = np.zeros((2, len(self.offset)))
        for place, column in enumerate(self.transform(data, "float32").T):
            gaps = np.nan_to_num(column[kept] - self.mean[place])
            gaps -= gaps.mean()
            between[place] = (np.bincount(codes, gaps) ** 2 / sizes).sum()
            total[place] = np.square(gaps).sum()
        # The share of variance between labels, less what chance gives and two deviations of that.
        freedom = len(sizes) - 1
        share = between / np.maximum(total, 1e-30) - (freedom + (8 * freedom) ** 0.5) / len(kept)
        factors = np.clip(2 * np.sqrt(share.clip(0)), _LEAST_RELEVANCE, 1)
        return replace(self, spread=self.spread / factors, mean=self.mean * factors)

    def with_embedding(self, vectors: Floats2D) -> Scaling:
        """The scaling of a block that ends with these columns."""
        width = vectors.shape[1]
        return Scaling(
            self.levels,
            np.concatenate([self.offset, np.zeros(width)]),
            np.concatenate([self.spread, np.ones(width)]),
            np.concatenate([self.mean, statistics(vectors, False)[2]]),
            width,
        )

    def with_kernel(self, width: int) -> Scaling:
        """The scaling of a block that ends with so many of a kernel's features."""
        offset, mean = (np.pad(part, (0, width)) for part in (self.offset, self.mean))
        spread = np.pad(self.spread, (0, width), constant_values=1)
        return Scaling(self.levels, offset, spread, mean, self.embedded, width)

    @property
    def _indicators(self) -> int:
        return sum(map(len, self.levels))

    @cached_property
    def _is_identity(self) -> bool:
        added = self.levels or self.embedded or self.expanded
        return not (added or self.offset.any() or (self.spread != 1).any())

    def names(self, columns: Columns) -> list[str]:
        pairs = zip(columns.categories, self.levels, strict=True)
        indicators = [f"{name}={level}" for name, known in pairs for level in known]
        added = [f"<embedding {i}>" for i in range(self.embedded)]
        return columns.numbers + indicators + added + [f"<rbf {i}>" for i in range(self.expanded)]

    def transform(self, data: Dataset, dtype: str) -> Array:
        """A missing category is NaN in all its columns; one never seen is 0 in all.

        An embedding's and a kernel's columns are left to be filled. Where nothing changes, the
        result is the data's own array: never write to it.
        """
        if not len(self.offset):
            return np.empty((len(data), 0), dtype)
        numbers, end = _for_kernels(data.numbers, dtype), data.numbers.shape[1]
        if end + self._indicators + self.embedded + self.expanded != len(self.offset):
            raise Invalid(f"The rows have {end:,} numbers, which is not what the model takes.")
        as_given = self._is_identity and numbers.dtype == np.float32
        if as_given and not _any_huge(numbers.ravel()):
            return numbers
        dense = np.empty((len(data), len(self.offset)), dtype)
        if _SCALERS[numbers.itemsize, dense.itemsize](numbers, self.offset, self.spread, dense):
            self.require_computable(data)
        for cells, codes, known in zip(data.categories, self.codes(data), self.levels, strict=True):
            start, end, rows = end, end + len(known), np.flatnonzero(codes >= 0)
            dense[:, start:end] = 0
            dense[rows, start + codes[rows]] = 1 / self.spread[start + codes[rows]]
            dense[[cell is None for cell in cells], start:end] = np.nan
        return dense

    @cached_property
    def _finders(self) -> list[Levels]:
        return list(map(Levels, self.levels))

    def codes(self, data: Dataset) -> list[Ints]:
        """For each column of categories, each cell's level, or -1."""
        return [it.codes(cells) for it, cells in zip(self._finders, data.categories, strict=True)]

    def require_computable(
        self, data: Dataset, row_number: Callable[[int], int] = lambda row: row + 1
    ) -> None:
        """Refuse numbers that are too large once scaled."""
        numbers, end = data.numbers, data.numbers.shape[1]

        def too_large(values: Array) -> Array:
            with np.errstate(over="ignore"):
                return np.abs((values - self.offset[:end]) / self.spread[:end]) > LARGEST_SCALED

        if end and too_large(statistics(numbers, False)[:2]).any():
            for row, column in np.argwhere(too_large(numbers))[:1]:
                raise Invalid(
                    f"Row {row_number(int(row))}, column {data.columns.numbers[column]!r}: "
                    f"{numbers[row, column]:g} is too large to compute with."
                )

    def unseen(self, dense: Array) -> Array:
        """Flags for the cells of a dense block that stand for a category never seen."""
        flags = np.zeros(dense.shape, np.bool_)
        end = len(self.offset) - self.expanded - self.embedded - self._indicators
        for known in self.levels:
            start, end = end, end + len(known)
            flags[:, start:end] = ~dense[:, start:end].any(axis=1, keepdims=True)
        return flags

    def in_user_units(self, scaled: Array) -> Array:
        """Points of the dense block (anything × its columns) as the user would write them."""
        points: Array = scaled * self.spread + self.offset
        return points


def _on_one_scale(low: Doubles, high: Doubles) -> Array:
    """Many columns that start at one value, and of which most reach the same end, such as pixels.

    Standard scores would inflate those of them that seldom vary.
    """
    alike = np.zeros(len(low), np.bool_)
    if len(low) >= _POOLED_COLUMNS:
        start, end = (np.quantile(ends, 0.5, method="higher") for ends in (low, high))
        inside = (low == start) & (high <= end)
        if inside.mean() >= _POOLED_SHARE and np.mean(high == end) >= 0.4:
            alike = inside
    return alike


def column_width(data: Dataset, sparse_categories: bool = False) -> int:
    """How many features the data's own columns become: one for each number and each level."""
    return int(data.numbers.shape[1]) + sum(map(len, split_levels(data, sparse_categories)[0]))


def _for_kernels(numbers: Array, dtype: str = "float32") -> Array:
    """Numbers as float32 if both they and the result are, or else as float64."""
    kind = np.float32 if numbers.dtype == dtype == "float32" else np.float64
    numbers = np.ascontiguousarray(numbers, kind)
    return numbers if numbers.flags.writeable else numbers.copy()


def statistics(numbers: Array, with_deviation: bool) -> Doubles2D:
    """Each column's least, greatest, mean and standard deviation, over the cells that it has."""
    numbers = _for_kernels(numbers)
    summarize = _summarize_floats if numbers.dtype == np.float32 else _summarize_doubles
    return summarize(numbers, with_deviation)


@step
def _summarize(numbers: Array, with_deviation: bool) -> Doubles2D:
    rows, width = numbers.shape
    # Summing from a value of the column keeps the digits that a large offset would take.
    origin, counts, sums = np.zeros(width), np.zeros(width), np.zeros(width)
    for column in range(width):
        for row in range(rows):
            if not np.isnan(numbers[row, column]):
                origin[column] = numbers[row, column]
                break
    low, high, squares = origin.copy(), origin.copy(), np.zeros(width)
    for row in range(rows):
        # Two loops, because one that writes to four arrays does not run in vector registers.
        cells = numbers[row]
        for column in range(width):
            gap = cells[column] - origin[column]
            sums[column] += gap if gap == gap else 0.0
            counts[column] += 1.0 if gap == gap else 0.0
        for column in range(width):
            value, least, most = cells[column], low[column], high[column]
            low[column] = value if value < least else least
            high[column] = value if value > most else most
    counts = np.maximum(counts, 1.0)
    mean = origin + sums / counts
    for row in range(rows if with_deviation else 0):
        for column in range(width):
            gap = numbers[row, column] - mean[column]
            squares[column] += gap * gap if gap == gap else 0.0
    return np.stack((low, high, mean, np.sqrt(squares / counts)))


@step
def _scale(numbers: Array, offset: Doubles, spread: Doubles, dense: Array) -> bool:
    """Fill the first columns of `dense`, and tell whether any value is too large."""
    divide, huge = (spread != 1).any(), 0
    for row in range(len(numbers)):
        for column in range(numbers.shape[1]):
            value = numbers[row, column] - offset[column]
            if divide:
                value /= spread[column]
            huge += abs(value) > LARGEST_SCALED
            dense[row, column] = value
    return huge > 0


@kernel
def _summarize_floats(numbers: Floats2D, with_deviation: bool) -> Doubles2D:
    return _summarize(numbers, with_deviation)


@kernel
def _summarize_doubles(numbers: Doubles2D, with_deviation: bool) -> Doubles2D:
    return _summarize(numbers, with_deviation)


@kernel
def _scale_floats(numbers: Floats2D, offset: Doubles, spread: Doubles, dense: Floats2D) -> bool:
    return _scale(numbers, offset, spread, dense)


@kernel
def _scale_to_floats(numbers: Doubles2D, offset: Doubles, spread: Doubles, dense: Floats2D) -> bool:
    return _scale(numbers, offset, spread, dense)


@kernel
def _scale_doubles(numbers: Doubles2D, offset: Doubles, spread: Doubles, dense: Doubles2D) -> bool:
    return _scale(numbers, offset, spread, dense)


@kernel
def _any_huge(values: Floats) -> bool:
    huge = 0
    for i in range(len(values)):
        huge += abs(values[i]) > LARGEST_SCALED
    return huge > 0


# By the bytes in a number and in its result.
_SCALERS: dict[tuple[int, int], Callable[..., bool]] = {
    (4, 4): _scale_floats,
    (8, 4): _scale_to_floats,
    (8, 8): _scale_doubles,
}
