"""The limits of the control group, such as a container, in which this process runs."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_GROUPS, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Version 1 writes a huge number where there is no limit.
_UNLIMITED = 2**60


def cores() -> int:
    """Those that the process may use. More threads than its quota would only be throttled."""
    found = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for folder in _folders("cpu"):
        words = _words(folder / "cpu.max")
        words = words or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():
            found = min(found, math.ceil(int(words[0]) / int(words[1])))
    return max(found, 1)


class MemoryLimit(NamedTuple):
    limit: int
    folder: Path

    def used(self) -> int:
        """Without cached files, which the kernel drops before it kills."""
        words = _words(self.folder / "memory.stat")
        stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        names = ("anon", "shmem", "kernel") if "anon" in stat else ("total_rss", "total_shmem")
        return sum(stat.get(name, 0) for name in names) - stat.get("slab_reclaimable", 0)


def memory_limit() -> MemoryLimit | None:
    """The tightest one, if there is any."""
    limits = [
        MemoryLimit(int(word), folder)
        for folder in _folders("memory")
        for word in _words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes")
        if word.isdigit() and int(word) < _UNLIMITED
    ]
    return min(limits, default=None)


def _folders(controller: str) -> Iterator[Path]:
    """The process's group and those above it. A container may see its own as the topmost."""
    for line in _words(_GROUPS):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            top, own = _MOUNT / (controllers and controller), Path(path.lstrip("/"))
            yield from (top / part for part in (own, *own.parents))


def _words(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text().split()
    return []
