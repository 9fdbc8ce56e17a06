"""Giving freed memory back to the system, which glibc's allocator seldom does by itself."""

import ctypes
import time
from contextlib import suppress

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8
_TRIM_SECONDS = 5.0


def share_one_heap() -> None:
    """Or each thread's own heap would stay as large as its largest request. Call before any."""
    with suppress(AttributeError):
        _LIBC.mallopt(_M_ARENA_MAX, 1)


class Trimmer:
    def __init__(self) -> None:
        self._due = 0.0

    def trim_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _TRIM_SECONDS
            with suppress(AttributeError):
                _LIBC.malloc_trim(0)
