"""Timing, fitting and printing that all benchmarks share."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from weightd.core.dataset import Dataset
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.network import LearnBatch, Network, Update
from weightd.core.online.replay_buffer import ReplayBuffer, Stored
from weightd.core.training import train
from weightd.schema import Json

T = TypeVar("T")


def fitted(kind: str, data: Dataset, input: Json | None = None, **params: Any) -> Any:
    """A network trained in process, features included."""
    return train(KINDS[kind], make_job(kind, data, params, input))


def timed(work: Callable[[], T], repeats: int = 3, patience: float = 5.0) -> tuple[float, T]:
    """The best time in seconds, and the last result. Repeats stop after `patience` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(title: str, rows: Sequence[Json]) -> None:
    """Markdown, as the performance page holds it."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_cell(row.get(name, "")) for name in names] for row in rows]
    lines = [f"| {' | '.join(line)} |" for line in [names, ["---"] * len(names), *cells]]
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def buffer_of(data: Dataset, stored: bool = True) -> ReplayBuffer:
    """The buffer of a network that was trained on `data`, with or without those rows at hand."""
    parts = [Stored(data, np.arange(len(data)), taught=False)] if stored else []
    return ReplayBuffer(np.arange(len(data)), lambda start, end: parts)


def teach(network: Network, buffer: ReplayBuffer, data: Dataset) -> Update:
    """One `learn` call in process."""
    update = network.plan(LearnBatch(data, buffer))
    network.apply(update.effects)
    buffer.extend(np.arange(len(buffer), len(buffer) + len(data)), data)
    return update
