"""Calls that wait for the same thing, and are served together by the thread of the first."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from weightd.schema import Json

T = TypeVar("T")


class Ticket(Generic[T]):
    def __init__(self, call: T) -> None:
        self.call = call
        self.outcome: Future[Json] = Future()
        self.called = threading.Event()


class Lines:
    """A line for each name, for as long as somebody stands in it."""

    def __init__(self) -> None:
        self._lines: dict[str, list[Ticket[Any]]] = {}
        self._lock = threading.Lock()

    def join(self, name: str, call: T, serve: Callable[[Sequence[Ticket[T]]], None]) -> Json:
        """The call's outcome. `serve` gets the line as it grows, and settles its first tickets."""
        ticket = Ticket(call)
        with self._lock:
            line = self._lines.setdefault(name, [])
            line.append(ticket)
            first = len(line) == 1
        if not first:
            ticket.called.wait()
        try:
            if not ticket.outcome.done():
                try:
                    serve(line)
                finally:
                    self._move_up(name, line)
            return ticket.outcome.result()
        finally:
            # An error's frames hold the ticket, and that cycle would keep all that they hold.
            del ticket.outcome

    def _move_up(self, name: str, line: list[Ticket[T]]) -> None:
        with self._lock:
            del line[0]
            while line and line[0].outcome.done():
                line.pop(0).called.set()
            if line:
                line[0].called.set()
            else:
                del self._lines[name]
