"""Arrays that gain rows one update at a time, without being copied each time."""

import numpy as np

from weightd.core.arrays import Array


def appended(array: Array, rows: Array) -> Array:
    """`array` and then `rows`. The result has hidden room, which the next call fills in place.

    So keep only the newest result.
    """
    if not len(rows):
        return array
    longer = lengthened(array, len(array) + len(rows))
    longer[len(array) :] = rows
    return longer


def lengthened(array: Array, rows: int) -> Array:
    """`array` with zeros `appended`, up to so many rows."""
    if rows == len(array):
        return array
    room, shape = array.base, (rows, *array.shape[1:])
    if not (isinstance(room, _Room) and room.filled == array.shape and len(room) >= rows):
        room = _Room((rows + rows // 4 + 16, *shape[1:]), array.dtype)
        room[: len(array)] = array
    room.filled = shape
    longer: Array = np.ndarray(shape, array.dtype, room)
    longer[len(array) :] = 0
    return longer


class _Room(np.ndarray):
    """Marks memory as ours to write past the end of its newest view, whose shape is `filled`."""

    filled: tuple[int, ...] = ()
