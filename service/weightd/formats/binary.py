"""Binary files: gzip and .npy. Sizes are checked before anything is unpacked."""

import gzip
import io
import math
import zlib
from collections.abc import Iterator
from functools import partial
from tokenize import TokenError

import numpy as np

from weightd.core.arrays import Array
from weightd.errors import Invalid, Unreadable
from weightd.formats.table import Table, require_shape
from weightd.limits import Limits
from weightd.memory import reserve

_KEPT_BYTES = 16 * 2**20


def gunzip(body: bytes, limits: Limits) -> bytes:
    """A large body is unpacked twice: first only to learn its size, which it need not state."""
    unpacked, size = io.BytesIO(), 0
    for piece in _unzipped(body):
        limits.require(
            "max_body_bytes", size := size + len(piece), "The size in bytes unpacked so far"
        )
        if size <= _KEPT_BYTES:
            unpacked.write(piece)
    reserve(size)
    if size > _KEPT_BYTES:
        unpacked = io.BytesIO()
        unpacked.writelines(_unzipped(body))
    return unpacked.getvalue()


def _unzipped(body: bytes) -> Iterator[bytes]:
    try:
        yield from iter(partial(gzip.GzipFile(fileobj=io.BytesIO(body)).read, 1 << 20), b"")
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"The gzip data is damaged: {error}.") from None


def array_of(npy: bytes) -> Array:
    """A view of the numbers in a .npy file. `np.load` would allocate what the header claims."""
    file = io.BytesIO(npy)
    headers = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
    try:
        shape, by_column, dtype = headers[np.lib.format.read_magic(file)[0]](file)
        if dtype.kind not in "biuf":
            raise Invalid(f"A .npy array must hold plain numbers, not {dtype}.")
        values = np.frombuffer(npy, dtype, math.prod(shape), file.tell())
        return values.reshape(shape, order="F" if by_column else "C")
    except (ValueError, KeyError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise Unreadable(f"The .npy data is damaged: {error}.") from None


def read_npy(body: bytes, limits: Limits) -> Table:
    array = array_of(body)
    if array.ndim not in (1, 2) or not array.size:
        raise Invalid(f"Send a row or a matrix of rows × columns, not the shape {array.shape}.")
    require_shape(array.size // array.shape[-1], array.shape[-1], limits)
    dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    block = np.require(np.atleast_2d(array), dtype, ["C", "A"])
    return Table(len(block), block=block)
