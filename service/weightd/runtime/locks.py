"""A lock that many readers share and one writer holds alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Busy(Exception):
    """A writer ran out of patience."""


class ReadWriteLock:
    """`with lock:` reads. A waiting writer goes before later readers."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._counting = threading.Lock()
        self._no_readers = threading.Condition(self._counting)
        self._readers = 0

    def __enter__(self) -> None:
        with self._turn, self._counting:
            self._readers += 1

    def __exit__(self, *error: object) -> None:
        with self._counting:
            self._readers -= 1
            if not self._readers:
                self._no_readers.notify()

    @contextmanager
    def writing(self, patience: float | None = None) -> Iterator[None]:
        if not self._turn.acquire(timeout=patience or -1):
            raise Busy
        try:
            with self._no_readers:
                if not self._no_readers.wait_for(lambda: not self._readers, patience):
                    raise Busy
            yield
        finally:
            self._turn.release()
