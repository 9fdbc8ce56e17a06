"""Counters that forked processes add to without waiting for each other."""

import fcntl
import mmap
import os
import tempfile
import threading
from collections.abc import Container
from contextlib import suppress

import numpy as np

from weightd.core.arrays import Array


class SharedCounts:
    """Up to `rows` rows of `width` sums, each under a positive key. Make it before forking.

    Each process writes to a segment of its own in one file. The file has no name, so not even
    `kill -9` leaves it behind. A dead process's segment goes to its successor, with its counts.
    """

    def __init__(self, rows: int, width: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._stride = width + 1
        pages = -(-rows * self._stride * 8 // mmap.ALLOCATIONGRANULARITY)
        self._segment_bytes = pages * mmap.ALLOCATIONGRANULARITY
        self._rows = rows
        self._lock = threading.Lock()
        self._segment: memoryview[float] | None = None
        self._starts: dict[int, int] = {}
        self._free: list[int] = []

    def add(self, key: int, *amounts: tuple[int, float]) -> bool:
        """Each of `amounts` is a column and what it gains. False if the key finds no room."""
        with self._lock:
            segment = self._segment or self._claim_segment()
            if (start := self._starts.get(key)) is None:
                if not self._free:
                    return False
                start = self._starts[key] = self._free.pop()
                segment[start] = key
            for column, amount in amounts:
                segment[start + 1 + column] += amount
        return True

    def keep_only(self, keys: Container[int]) -> None:
        """Free this process's rows of all other keys."""
        with self._lock:
            segment = self._segment or self._claim_segment()
            for key in [key for key in self._starts if key not in keys]:
                self._free.append(start := self._starts.pop(key))
                for place in range(start, start + self._stride):
                    segment[place] = 0

    def totals(self) -> dict[int, Array]:
        """Each key's sums over all processes, dead ones included."""
        file, sums = self._file.fileno(), dict[int, Array]()
        for number in range(os.fstat(file).st_size // self._segment_bytes):
            content = os.pread(file, self._rows * self._stride * 8, number * self._segment_bytes)
            rows = np.frombuffer(content).reshape(-1, self._stride)
            for row in rows[rows[:, 0] > 0]:
                sums[int(row[0])] = sums.get(int(row[0]), 0) + row[1:]
        return sums

    def _claim_segment(self) -> memoryview[float]:
        file, offset = self._file.fileno(), 0
        while not _try_lock(file, offset):
            offset += self._segment_bytes
        # Written out, because on a full disk a hole in a mapped file would kill the process.
        content = os.pread(file, self._segment_bytes, offset)
        os.pwrite(file, content.ljust(self._segment_bytes, b"\0"), offset)
        segment = self._segment = memoryview(
            mmap.mmap(file, self._segment_bytes, offset=offset)
        ).cast("d")
        keys = np.asarray(segment)[: self._rows * self._stride : self._stride]
        self._starts = {int(keys[row]): row * self._stride for row in keys.nonzero()[0].tolist()}
        self._free = (np.flatnonzero(keys == 0)[::-1] * self._stride).tolist()
        return segment


def _try_lock(file: int, offset: int) -> bool:
    """The system releases such a lock when its process ends."""
    with suppress(BlockingIOError, PermissionError):
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
        return True
    return False
