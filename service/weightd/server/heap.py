"""Memory in long-lived processes: glibc's allocator seldom gives it back by itself."""

import ctypes
import gc
import time
from contextlib import suppress
from itertools import count

import pyarrow as pa

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8
_YOUNG_OBJECTS = 50_000
_TRIM_SECONDS, _TRIMS_PER_FULL_COLLECTION = 5.0, 12


def prepare_to_fork() -> None:
    # Collections would touch, and so copy, the pages that children share.
    gc.freeze()
    # At Python's 700, a large body or reply is searched for cycles again and again as it is built.
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.enable()
    # One heap for all threads, or each one's would stay as large as its largest request.
    with suppress(AttributeError):
        _LIBC.mallopt(_M_ARENA_MAX, 1)


class Trimmer:
    def __init__(self) -> None:
        self._due, self._rounds = 0.0, count(1)

    def trim_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _TRIM_SECONDS
            gc.collect(1 if next(self._rounds) % _TRIMS_PER_FULL_COLLECTION else 2)
            pa.default_memory_pool().release_unused()
            with suppress(AttributeError):
                _LIBC.malloc_trim(0)
