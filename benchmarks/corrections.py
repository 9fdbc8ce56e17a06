"""Wrong lessons and corrections, each beside a run on the same rows, and figures after them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import print_table
from tests.datasets import numeric_data, read_rows, read_texts, text_data, with_targets
from tests.networks import buffer_of, fitted
from weightd.core.dataset import Columns, Dataset, concatenate
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.state import cloned
from weightd.core.training import teach, train
from weightd.schema import Json

_DRAWS, _FLIPPED = 20, 500


def run(folder: Path) -> None:
    tables = {name: read_table(folder, name) for name in ("iris", "wine", "penguins", "digits")}
    tables["20,000 made-up rows"] = made_up_labels()
    rows = [{"set": name} | one_wrong_label(data) for name, data in tables.items()]
    print_table(f"One wrong label: accuracy in percent, median of {_DRAWS}", rows)
    rows = [{"rows": size} | one_wrong_target(made_up_targets(size)) for size in (400, 40_000)]
    print_table(f"One target ten times too large: RMSE, median of {_DRAWS}", rows)
    banking = (text_data(*read_texts(folder, f"banking77.{end}")) for end in ("train", "test"))
    print_table(f"{_FLIPPED} flipped labels of banking77, taught right", [mended(*banking)])
    texts = {name: read_texts(folder, f"{name}.train") for name in ("banking77", "trec", "ag_news")}
    rows = [{"set": name} | after_mistakes(text_data(*cells)) for name, cells in texts.items()]
    print_table("A run on 500 rows and the mistakes among 3,000 more", rows)


def read_table(folder: Path, name: str) -> Dataset:
    header, *rows = read_rows(folder, name)
    cells = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    labels, words = cells.pop("label"), [name for name in ("island", "sex") if name in cells]
    categories = [[cell or None for cell in cells.pop(name)] for name in words]
    numbers = np.array([[float(cell or "nan") for cell in column] for column in cells.values()])
    columns = Columns(numbers=list(cells), categories=words, label="label")
    return Dataset(columns, numbers.T.copy(), categories=categories, labels=labels)


def made_up_labels(size: int = 40_000) -> Dataset:
    numbers = np.random.default_rng(0).normal(size=(size, 8))
    return numeric_data(numbers, (numbers @ np.arange(8) > 0).astype(int))


def made_up_targets(size: int) -> Dataset:
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(size, 8))
    return with_targets(
        numeric_data(numbers), 20 + numbers @ np.arange(8) + rng.normal(0, 0.1, size)
    )


def one_wrong_label(data: Dataset) -> Json:
    def spoil(row: Any, rng: np.random.Generator) -> Dataset:
        others = sorted(set(data.labels or ()) - set(row.labels))
        return replace(row, labels=[others[rng.integers(len(others))]])

    scores = 100 * _one_wrong_row(data, spoil, "accuracy")
    return _medians(scores) | {"below the run": float(np.median(scores[:, 2] - scores[:, 1]))}


def one_wrong_target(data: Dataset) -> Json:
    scores = _one_wrong_row(data, lambda row, rng: replace(row, targets=10 * row.targets), "rmse")
    return _medians(scores) | {"× the run": float(np.median(scores[:, 1] / scores[:, 2]))}


def _one_wrong_row(data: Dataset, spoil: Any, metric: str) -> Any:
    """Draws × (before, taught, a run). Half of the rows train, and the others measure."""
    scores = []
    for seed in range(_DRAWS):
        rng = np.random.default_rng(seed)
        first, later = map(data.take, np.array_split(rng.permutation(len(data)), 2))
        wrong, test = spoil(later.take(slice(1)), rng), later.take(slice(1, 5000))
        taught = cloned(before := fitted("perceptron", first))
        teach(taught, buffer_of(first), wrong)
        networks = before, taught, fitted("perceptron", concatenate([first, wrong]))
        scores.append([network.evaluate(test)[metric] for network in networks])
    return np.array(scores)


def _medians(scores: Any) -> Json:
    return dict(zip(("before", "taught", "a run"), np.median(scores, axis=0).tolist(), strict=True))


def mended(data: Dataset, test: Dataset, seed: int = 0) -> Json:
    rng, labels = np.random.default_rng(seed), list(data.labels or ())
    flipped, names = rng.choice(len(data), _FLIPPED, replace=False), sorted(set(labels))
    for row in flipped:
        labels[row] = rng.choice([name for name in names if name != labels[row]]).item()
    noisy = replace(data, labels=labels)
    networks = {"before": fitted("perceptron", noisy)}
    for way, calls in (("one call", 1), ("one by one", _FLIPPED)):
        networks[way], buffer = cloned(networks["before"]), buffer_of(noisy)
        for rows in np.array_split(flipped, calls):
            teach(networks[way], buffer, data.take(rows))
    networks["a run"] = fitted("perceptron", data)
    return {way: 100 * network.evaluate(test)["accuracy"] for way, network in networks.items()}


def after_mistakes(data: Dataset, seed: int = 0) -> Json:
    order = np.random.default_rng(seed).permutation(len(data))
    first, later, unseen = map(data.take, np.split(order, [500, 3500]))
    kind = KINDS["perceptron"]
    results = fitted("perceptron", first).predict(later, kind.Options.defaults())
    wrong = [result["label"] != label for result, label in zip(results, later.labels, strict=True)]
    both = concatenate([first, later.take(np.flatnonzero(wrong))])
    network = train(kind, make_job(kind.name, both, taught=np.arange(len(both)) >= 500))
    measured = network.evaluate(unseen)
    return {
        "reported %": 100 * network.metrics["accuracy"],
        "on unseen rows %": 100 * measured["accuracy"],
        "calibration error": measured["calibration_error"],
    }
