"""Stops a run before its container is out of memory, when Kubernetes would kill every process."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from weightd.container import memory_limit

# Memory can fill at some GB a second, so the guard looks often and leaves a margin.
GUARD_SECONDS = 0.01
_MARGIN_SHARE, _LEAST_MARGIN, _MOST_MARGIN = 0.1, 96 * 2**20, 512 * 2**20
# A trainer that has grown by less is not the cause.
_LEAST_GROWTH = 32 * 2**20


class MemoryGuard:
    """Make it in the process that forks the trainers, whose size they start with."""

    def __init__(self) -> None:
        self.memory = memory_limit()
        self._idle = _size("self")

    def culprit(self, trainers: Sequence[int]) -> int | None:
        """The largest of these processes, if memory is nearly used up."""
        if self.memory is None:
            return None
        margin = min(max(_MARGIN_SHARE * self.memory.limit, _LEAST_MARGIN), _MOST_MARGIN)
        if self.memory.used() < self.memory.limit - margin:
            return None
        size, largest = max(((_size(process), process) for process in trainers), default=(0, None))
        return largest if size > self._idle + _LEAST_GROWTH else None


def _size(process: int | str) -> int:
    with suppress(OSError):
        if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text()):
            return 1024 * int(found[1])
    return 0
