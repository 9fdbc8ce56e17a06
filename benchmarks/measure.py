"""Timing and printing that all benchmarks share."""

import time
from collections.abc import Callable, Sequence

from weightd.schema import Json


def timed[T](work: Callable[[], T], repeats: int = 3, budget: float = 5.0) -> tuple[float, T]:
    """The best time in seconds, and the last result. Repeats stop after `budget` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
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
