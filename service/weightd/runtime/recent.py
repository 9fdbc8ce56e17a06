"""A few recently used values of a process."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any


class Recent:
    """One value for each of the latest `most` keys."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._values: OrderedDict[object, Any] = OrderedDict()

    def get[T](self, key: object, make: Callable[[], T]) -> T:
        """`make` must be quick, as all callers wait for it."""
        with self._lock:
            value: T = self._values.pop(key, None) or make()
            self._values[key] = value
            if len(self._values) > self._most:
                self._values.popitem(last=False)
            return value
