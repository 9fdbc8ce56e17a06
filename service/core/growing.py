"""Arrays that gain rows one update at a time, without being copied each time."""

import numpy as np

from service.core.arrays import Array


def appended(array: Array, rows: Array) -> Array:
    """`array` and then `rows`. The result has hidden room, which the next call fills in place.

    So pass each result at most once, and keep only the newest.
    """
    size, end = len(array), len(array) + len(rows)
    if end == size:
        return array
    room = array.base
    if not (
        isinstance(room, _Room)
        and (room.ctypes.data, room.shape[1:]) == (array.ctypes.data, array.shape[1:])
        and len(room) >= end
    ):
        room = _Room((end + end // 4 + 16, *array.shape[1:]), array.dtype)
        room[:size] = array
    room[size:end] = rows
    return np.ndarray((end, *array.shape[1:]), array.dtype, buffer=room)


def lengthened(array: Array, rows: int) -> Array:
    """`array` with zeros `appended`, up to so many rows."""
    return appended(array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype))


class _Room(np.ndarray):
    """Marks memory as ours to write past the end of a view."""
