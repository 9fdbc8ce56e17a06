"""Fuzzy ART and ARTMAP against artlib's C++ back end, and ARTMAP's accuracy by default."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import print_table, timed
from tests.datasets import numeric_data, read_numbers, read_rows
from tests.networks import fitted
from weightd.core.arrays import Array
from weightd.core.dataset import Columns, Dataset
from weightd.schema import Json

ALPHA = 0.001
COMPARED_ROWS = 500


def run(folder: Path) -> None:
    print_table("Fuzzy ART and ARTMAP, one pass, in process", speed(folder))
    print_table("ARTMAP by default, 5 × 5-fold cross-validation", accuracy(folder))


def speed(folder: Path) -> list[Json]:
    """Values are multiples of 1/16, so that rounding decides no row."""
    random = np.random.default_rng(0)
    digits, digit_labels = read_numbers(folder, "digits")
    mnist, mnist_labels = read_numbers(folder, "mnist5k")
    some = random.permutation(len(mnist))[:2000]
    groups = random.integers(20, size=10_000)
    blobs = random.uniform(3, 13, (20, 16))[groups] + random.normal(0, 1.5, (len(groups), 16))
    sets = [
        ("digits", digits, np.array(digit_labels), 0.75),
        ("digits", digits, np.array(digit_labels), 0.9),
        ("mnist5k, 2,000 rows", mnist[some] // 16, np.array(mnist_labels)[some], 0.8),
        ("10,000 × 16", blobs.round().clip(0, 16), groups, 0.8),
    ]
    return [
        {"data": name, **compare(sixteenths / 16, given, vigilance)}
        for name, sixteenths, labels, vigilance in sets
        for given in (None, labels.astype(int))
    ]


def compare(numbers: Array, labels: Array | None, vigilance: float) -> Json:
    """weightd's time includes its checks, scaling and statistics; artlib gets coded rows."""
    from artlib.optimized.backends.cpp.FuzzyART import FuzzyART
    from artlib.optimized.backends.cpp.FuzzyARTMAP import FuzzyARTMAP

    coded, data = np.hstack([numbers, 1 - numbers]), numeric_data(numbers, labels)

    def fit_peer() -> Any:
        if labels is None:
            return FuzzyART(vigilance, ALPHA, 1.0).fit(coded)
        return FuzzyARTMAP(vigilance, ALPHA, 1.0).fit(coded, labels, match_tracking="MT-")

    params = {"vigilance": vigilance, "alpha": ALPHA, "epochs": 1, "shuffle": False}
    params["variant"] = "fuzzy"
    seconds, network = timed(partial(fitted, "art", data, {"scale": "none"}, **params), 7)
    peer_seconds, peer = timed(fit_peer, budget=0.7)
    peer_units = peer if labels is None else peer.module_a
    weights = np.vstack([network.weights, 1 - network.highs]).T
    results = network.results(data.take(slice(COMPARED_ROWS)))
    answers = [result["unit" if labels is None else "label"] for result in results]
    same_units = np.array_equal(weights, peer_units.W) and np.array_equal(
        network.stats.hits, np.bincount(peer_units.labels_)
    )
    return {
        "rule": "Fuzzy ART" if labels is None else "ARTMAP",
        "vigilance": vigilance,
        "units": network.unit_count,
        "weightd s": seconds,
        "artlib s": peer_seconds,
        "times as fast": peer_seconds / seconds,
        "same weights and hits": "yes" if same_units else "no",
        "same labels %": 100 * float(np.mean(answers == peer.predict(coded[:COMPARED_ROWS]))),
    }


def accuracy(folder: Path) -> list[Json]:
    from sklearn.model_selection import RepeatedStratifiedKFold

    sets = {name: numeric_data(*read_numbers(folder, name)) for name in ("iris", "wine", "digits")}
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
    rows = []
    for name, data in (sets | {"penguins": penguins(folder)}).items():
        scores = []
        for train, test in folds.split(data.numbers, data.labels):
            network = fitted("art", data.take(train))
            metrics = network.evaluate(data.take(test))
            scores.append([metrics["accuracy"], metrics["novel_share"], network.unit_count])
        right, novel, units = np.mean(scores, axis=0).tolist()
        rows.append(
            {"data": name, "accuracy %": 100 * right, "novel %": 100 * novel, "units": units}
        )
    return rows


def penguins(folder: Path) -> Dataset:
    """A table with categories and empty cells."""
    header, *rows = read_rows(folder, "penguins")
    cells = dict(zip(header, zip(*rows, strict=True), strict=True))
    categories = ["island", "sex"]
    numbers = [name for name in header if name not in (*categories, "label")]
    return Dataset(
        Columns(numbers=numbers, categories=categories, label="label"),
        np.column_stack([[float(cell or "nan") for cell in cells[name]] for name in numbers]),
        categories=[[cell or None for cell in cells[name]] for name in categories],
        labels=list(cells["label"]),
    )
