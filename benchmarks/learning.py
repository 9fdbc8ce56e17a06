"""Models that are taught row by row, beside one that was trained on everything."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import print_table
from tests.datasets import read_texts, text_data
from tests.networks import buffer_of, fitted
from weightd.core.arrays import Longs
from weightd.core.dataset import Dataset
from weightd.core.training import teach
from weightd.schema import Json
from weightd.store.packing import to_bytes

_BATCH, _WITHHELD_LABELS, _SINGLE_ROWS = 10, 7, 500


def run(folder: Path) -> None:
    accuracies, costs = [], []
    for name in ("banking77", "ag_news"):
        train, test = (text_data(*read_texts(folder, f"{name}.{end}")) for end in ("train", "test"))
        accuracies += [{"set": name} | row for row in against_training(train, test)]
        costs.append({"set": name} | one_row_lessons(fitted("perceptron", train), train, test))
    print_table(f"Learning in batches of {_BATCH}: accuracy in percent", accuracies)
    print_table("Lessons of one row, in process", costs)


def against_training(train: Dataset, test: Dataset, seed: int = 0) -> Iterator[Json]:
    whole = 100 * fitted("perceptron", train).evaluate(test)["accuracy"]
    for way, (first, later) in _ways(np.array(train.labels), seed).items():
        network = fitted("perceptron", train.take(first))
        before = 100 * network.evaluate(test)["accuracy"]
        buffer = buffer_of(train.take(first))
        for start in range(0, len(later), _BATCH):
            teach(network, buffer, train.take(later[start : start + _BATCH]))
        after = 100 * network.evaluate(test)["accuracy"]
        yield {"taught": way, "before": before, "after": after, "trained on all": whole}


def _ways(labels: Any, seed: int) -> dict[str, tuple[Longs, Longs]]:
    """The rows to train on, and the rows to teach in their order."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(labels))
    first, later = np.array_split(order, 2)
    ways = {
        "half, shuffled": (first, later),
        "half, sorted by label": (first, later[np.argsort(labels[later], kind="stable")]),
    }
    if len(names := np.unique(labels)) > 2 * _WITHHELD_LABELS:
        withheld = np.isin(labels[order], rng.choice(names, _WITHHELD_LABELS, replace=False))
        ways[f"{_WITHHELD_LABELS} new labels"] = order[~withheld], order[withheld]
    return ways


def one_row_lessons(network: Any, train: Dataset, test: Dataset) -> Json:
    buffer, seconds, sizes = buffer_of(train), [], []
    for row in np.random.default_rng(0).choice(len(test), _SINGLE_ROWS, replace=False):
        data, start = test.take(slice(row, row + 1)), time.perf_counter()
        update = teach(network, buffer, data)
        seconds.append(time.perf_counter() - start)
        sizes.append(len(to_bytes(update.effects)))
    return {"median ms": 1000 * float(np.median(seconds)), "mean kB": float(np.mean(sizes)) / 1000}
