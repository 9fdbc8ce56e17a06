"""Array types that mypy, Numba and the stored format all read, and small array helpers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from weightd.core.compiled import kernel
from weightd.errors import Invalid

_BLOCK_CELLS = 2**21
# Those that a float64 holds exactly.
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


@dataclass(frozen=True)
class Layout:
    """A C-contiguous array's element type and number of axes."""

    dtype: str
    ndim: int = 1


Array = NDArray[Any]
Flags = Annotated[NDArray[np.bool_], Layout("bool")]
SignedBytes2D = Annotated[NDArray[np.int8], Layout("int8", 2)]
Bytes = Annotated[NDArray[np.uint8], Layout("uint8")]
CodePoints = Annotated[NDArray[np.uint32], Layout("uint32")]
Hashes = Annotated[NDArray[np.uint64], Layout("uint64")]
Ints = Annotated[NDArray[np.int32], Layout("int32")]
Ints2D = Annotated[NDArray[np.int32], Layout("int32", 2)]
Longs = Annotated[NDArray[np.int64], Layout("int64")]
Longs2D = Annotated[NDArray[np.int64], Layout("int64", 2)]
Floats = Annotated[NDArray[np.float32], Layout("float32")]
Floats2D = Annotated[NDArray[np.float32], Layout("float32", 2)]
Doubles = Annotated[NDArray[np.float64], Layout("float64")]
Doubles2D = Annotated[NDArray[np.float64], Layout("float64", 2)]


def require_shape(name: str, array: Array, *shape: int) -> None:
    """Guard a stored array: kernels do not check bounds, and files come from outside."""
    if array.shape != shape:
        raise Invalid(f"The array {name!r} has the shape {array.shape}, not {shape}.")


def require_indices(name: str, array: Array, low: int, end: int) -> None:
    """Guard a stored array whose values index another."""
    if array.size and (array.min() < low or array.max() >= end):
        raise Invalid(f"The array {name!r} has values outside {low} to {end - 1}.")


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows that bound the memory for work on `width` numbers a row."""
    size = max(1, _BLOCK_CELLS // max(1, width))
    return (slice(start, start + size) for start in range(0, rows, size))


def squares(rows: Array) -> Array:
    """Sums of squares along the last axis."""
    sums: Array = np.vecdot(rows, rows)
    return sums


def unit_rows(rows: Array) -> Floats2D:
    """At length 1. Rows of zeros stay so."""
    return np.asarray(rows / np.sqrt(np.maximum(squares(rows), 1e-20))[:, None], np.float32)


def ranks_within(groups: Array) -> Longs:
    """For sorted `groups`, how many of the same group come before each."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def tidy(values: Array, origin: Array | float | None = None) -> Any:
    """Nested lists with the 7 digits that float32 work is good for: 0.12, not 0.11999999732.

    If the work was on distances from an `origin`, those keep 6 digits however large it is.
    """
    wide = np.array(values, np.float64, order="C")
    cells = wide.ravel()
    _round(cells, cells if origin is None else np.ravel(wide - origin))
    return wide.tolist()


@kernel
def _round(values: Doubles, distances: Doubles) -> None:
    for i, value in enumerate(values):
        if value != 0 and np.isfinite(value):
            # A float64 has 8 digits more.
            size = min(abs(value), max(10 * abs(distances[i]), 1e-8 * abs(value), 1e-22))
            scale = _POWERS_OF_TEN[min(max(6 - int(np.floor(np.log10(size))), 0), 22)]
            values[i] = np.rint(value * scale) / scale
