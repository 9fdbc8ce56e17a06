"""Compact stored forms of small states and of example numbers."""

import numpy as np
import orjson

from weightd.core.arrays import Longs
from weightd.core.state import State
from weightd.schema import Json
from weightd.store.tables import to_json


def ranges_of(numbers: Longs) -> list[list[int]]:
    """Rising numbers as [start, end) pairs."""
    if not len(numbers):
        return []
    if (last := int(numbers[-1])) - (first := int(numbers[0])) == len(numbers) - 1:
        return [[first, last + 1]]
    gaps = np.flatnonzero(numbers[1:] != numbers[:-1] + 1).tolist()
    firsts, lasts = [0, *(gap + 1 for gap in gaps)], [*gaps, -1]
    return [[int(numbers[a]), int(numbers[b]) + 1] for a, b in zip(firsts, lasts, strict=True)]


def numbers_in(ranges: list[list[int]]) -> Longs:
    return np.concatenate([np.arange(start, end) for start, end in ranges or [[0, 0]]])


def layout_of(state: State) -> Json:
    """Each array's element type, with its byte order, and shape."""
    return {name: [array.dtype.str, array.shape] for name, array in state.arrays.items()}


def to_bytes(state: State) -> bytes:
    """A length, a JSON header, then the arrays' bytes."""
    header = to_json([state.meta, layout_of(state)])
    parts = [array.tobytes() for array in state.arrays.values()]
    return b"".join([len(header).to_bytes(4, "little"), header, *parts])


def from_bytes(payload: bytes) -> State:
    """The arrays are read-only views of the payload."""
    end = 4 + int.from_bytes(payload[:4], "little")
    meta, layout = orjson.loads(payload[4:end])
    arrays = {}
    for name, (dtype, shape) in layout.items():
        array = arrays[name] = np.ndarray(shape, dtype, payload, end)
        end += array.nbytes
    return State(meta, arrays)
