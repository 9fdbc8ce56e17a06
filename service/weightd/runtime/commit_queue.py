"""Group commit: calls for one model queue up, and the first one's thread serves several."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from weightd.schema import Json


class QueuedCall[T]:
    def __init__(self, call: T) -> None:
        self.call = call
        self.outcome: Future[Json] = Future()
        self.woken = threading.Event()


class CommitQueues:
    """A queue for each name, for as long as a call is in it."""

    def __init__(self) -> None:
        self._queues: dict[str, list[QueuedCall[Any]]] = {}
        self._lock = threading.Lock()

    def submit[T](
        self, name: str, call: T, serve: Callable[[Sequence[QueuedCall[T]]], None]
    ) -> Json:
        """The call's outcome. `serve` gets the queue as it grows, and settles its first calls."""
        own = QueuedCall(call)
        with self._lock:
            queue = self._queues.setdefault(name, [])
            queue.append(own)
            first = len(queue) == 1
        if not first:
            own.woken.wait()
        try:
            if not own.outcome.done():
                try:
                    serve(queue)
                finally:
                    self._wake_next(name, queue)
            return own.outcome.result()
        finally:
            # An error's frames hold the call, and that cycle would keep all that they hold.
            del own.outcome

    def _wake_next[T](self, name: str, queue: list[QueuedCall[T]]) -> None:
        with self._lock:
            del queue[0]
            while queue and queue[0].outcome.done():
                queue.pop(0).woken.set()
            if queue:
                queue[0].woken.set()
            else:
                del self._queues[name]
