"""Sharing the GIL between long calls and short ones."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_ROWS = 5000
# During a long call, another thread waits this long for the GIL, not Python's 5 ms.
_SWITCH_SECONDS, _USUAL_SWITCH_SECONDS = 0.0001, sys.getswitchinterval()

_long_calls: set[object] = set()
_counting = threading.Lock()


@contextmanager
def yielding_to_short_calls(rows: int) -> Iterator[None]:
    """A short request needs the GIL a dozen times, and would wait for a long one each time."""
    if rows < _MANY_ROWS:
        yield
        return
    with _counting:
        _long_calls.add(call := object())
        sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        with _counting:
            _long_calls.remove(call)
            if not _long_calls:
                sys.setswitchinterval(_USUAL_SWITCH_SECONDS)
