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

    Each process writes to a lane of its own in one file. The file has no name, so not even
    `kill -9` leaves it behind. A dead process's lane goes to its successor, with its counts.
    """

    def __init__(self, rows: int, width: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._stride = width + 1
        pages = -(-rows * self._stride * 8 // mmap.ALLOCATIONGRANULARITY)
        self._lane_bytes = pages * mmap.ALLOCATIONGRANULARITY
        self._rows = rows
        self._lock = threading.Lock()
        self._lane: memoryview[float] | None = None
        self._starts: dict[int, int] = {}
        self._free: list[int] = []

    def add(self, key: int, *amounts: tuple[int, float]) -> bool:
        """Each of `amounts` is a column and what it gains. False if the key finds no room."""
        with self._lock:
            lane = self._lane or self._claim_lane()
            if (start := self._starts.get(key)) is None:
                if not self._free:
                    return False
                start = self._starts[key] = self._free.pop()
                lane[start] = key
            for column, amount in amounts:
                lane[start + 1 + column] += amount
        return True

    def keep_only(self, keys: Container[int]) -> None:
        """Free this process's rows of all other keys."""
        with self._lock:
            lane = self._lane or self._claim_lane()
            for key in [key for key in self._starts if key not in keys]:
                self._free.append(start := self._starts.pop(key))
                for place in range(start, start + self._stride):
                    lane[place] = 0

    def totals(self) -> dict[int, Array]:
        """Each key's sums over all processes, dead ones included."""
        file, sums = self._file.fileno(), dict[int, Array]()
        for number in range(os.fstat(file).st_size // self._lane_bytes):
            content = os.pread(file, self._rows * self._stride * 8, number * self._lane_bytes)
            rows = np.frombuffer(content).reshape(-1, self._stride)
            for row in rows[rows[:, 0] > 0]:
                sums[int(row[0])] = sums.get(int(row[0]), 0) + row[1:]
        return sums

    def _claim_lane(self) -> "memoryview[float]":
        file, offset = self._file.fileno(), 0
        while not _try_lock(file, offset):
            offset += self._lane_bytes
        # Written out, because on a full disk a hole in a mapped file would kill the process.
        content = os.pread(file, self._lane_bytes, offset)
        os.pwrite(file, content.ljust(self._lane_bytes, b"\0"), offset)
        lane = self._lane = memoryview(mmap.mmap(file, self._lane_bytes, offset=offset)).cast("d")
        keys = np.asarray(lane)[: self._rows * self._stride : self._stride]
        self._starts = {int(keys[row]): row * self._stride for row in keys.nonzero()[0].tolist()}
        self._free = (np.flatnonzero(keys == 0)[::-1] * self._stride).tolist()
        return lane


def _try_lock(file: int, offset: int) -> bool:
    """The system releases such a lock when its process ends."""
    with suppress(BlockingIOError, PermissionError):
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
        return True
    return False
