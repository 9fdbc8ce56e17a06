"""What a process has answered since it last wrote its counts to the database."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from weightd.core.arrays import Array
from weightd.core.dataset import Dataset

# Writing waits so long, and for this many times what it last took.
_LEAST_DELAY, _RESTS = 2.0, 50


@dataclass(eq=False)
class Answered:
    """The rows of one version."""

    #: The novelty of its held-out rows.
    ordinary: Array
    novelties: list[float] = field(default_factory=list)
    sums: Counter[str] = field(default_factory=Counter)
    probability: float = 0.0
    labels: Counter[object] = field(default_factory=Counter)
    #: Inputs to keep, each part with its source, and how many rows they have.
    captured: list[tuple[str, Dataset]] = field(default_factory=list)
    captured_rows: int = 0
    #: Those of the model when the inputs were answered. After another they may be forgotten.
    removals: int = 0


#: By a model's id and a version's number.
Pending = dict[tuple[int, int], Answered]


class TrafficBuffer:
    """Change `pending` only under `lock`. No thread runs while nothing is pending."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pending: Pending = {}
        self._writing = threading.Lock()
        self._delay = _LEAST_DELAY

    def write_soon(self, write: Callable[[Pending], None]) -> None:
        timer = threading.Timer(self._delay, self.write_now, [write])
        timer.daemon = True
        timer.start()

    def write_now(self, write: Callable[[Pending], None]) -> None:
        with self._writing:
            with self.lock:
                pending, self.pending = self.pending, {}
            if pending:
                start = time.thread_time()
                write(pending)
                self._delay = max(_LEAST_DELAY, _RESTS * (time.thread_time() - start))
