"""Runs `nogil` kernels on several cores. Numba's own thread pools do not survive a fork."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

from threadpoolctl import ThreadpoolController

from weightd.container import cores

CORES = cores()
_THREAD_NAME = "weightd-kernel"


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, thread_name_prefix=_THREAD_NAME)


os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Within this block, for the whole process. Idle BLAS threads spin, and take ours' cores."""
    return _libraries().limit(limits=1, user_api="blas")


def spans(size: int, least: int) -> list[slice]:
    """Cut `size` items into a slice for each core, none shorter than `least`."""
    parts = max(1, min(CORES, size // max(least, 1)))
    return [slice(a, b) for a, b in pairwise(size * part // parts for part in range(parts + 1))]


def in_parallel[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` for each item, in order. The first runs on this thread."""
    # A thread of the pool could wait for ever for another one.
    if len(items) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return list(map(work, items))
    others = [_pool().submit(work, item) for item in items[1:]]
    return [work(items[0]), *(other.result() for other in others)]


def meanwhile[R](work: Callable[[], R]) -> Callable[[], R]:
    """Starts `work` on another core, if there is one. The function returned waits for it."""
    if CORES < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return work
    return _pool().submit(work).result


def in_waves[T, R](work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like `in_parallel`, with only as many results in memory as there are cores."""
    for first in range(0, len(items), CORES):
        yield from in_parallel(work, items[first : first + CORES])
