"""Telling the server, from deep in a reader, how much memory a request is about to take."""

from collections.abc import Callable
from contextvars import ContextVar

#: The server sets this for each request. It may wait for room, or raise `Unavailable`.
charge: ContextVar[Callable[[int], None] | None] = ContextVar("charge", default=None)


def reserve(size: int) -> None:
    """Call before holding `size` bytes that did not come as such, as by unpacking a body."""
    if (function := charge.get()) is not None:
        function(size)
