"""Self-organizing maps against their peers, in process.

Every side gets the same rows, grid, epochs and Gaussian radius, which falls geometrically from
half the side to 1. One function scores all weights. The peers' times are for training alone;
weightd's also cover scaling, the errors of each epoch, clusters and the novelty threshold.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from benchmarks.measure import print_table, timed
from tests.datasets import numeric_data, read_numbers, read_rows
from tests.networks import fitted
from weightd.core.arrays import Array
from weightd.core.dataset import Columns, Dataset
from weightd.core.kinds.som.rules import LAST_RATE
from weightd.schema import Json

EPOCHS = 10
RATE = 0.5

#: From the rows and the side of the grid, to a call that trains and gives side² × columns weights.
Contender = Callable[[Array, int], Callable[[], Any]]


def weightd(rows: Array, side: int, **params: Any) -> Callable[[], Any]:
    params |= {"rows": side, "cols": side, "sigma_start": side / 2, "sigma_end": 1}
    data = numeric_data(rows)
    return lambda: fitted("som", data, {"scale": "none"}, **params).weight_table().weights


def _radius_after_last(side: int) -> float:
    """Some peers aim one epoch past the last. This aim gives the last a radius of 1."""
    return float((side / 2) ** (-1 / (EPOCHS - 1)))


def fastersom(rows: Array, side: int) -> Callable[[], Any]:
    from fastersom import SOM

    settings = (side, side, EPOCHS, side / 2, _radius_after_last(side))
    return lambda: SOM(*settings, random_state=0, device="cpu").fit(rows).weights_


def xpysom(rows: Array, side: int) -> Callable[[], Any]:
    from xpysom import XPySom

    def train() -> Any:
        radii = {"sigma": side / 2, "sigmaN": _radius_after_last(side), "std_coeff": 1}
        som = XPySom(side, side, rows.shape[1], **radii, random_seed=0, xp=np)
        som.train(rows, EPOCHS)
        return som.get_weights()

    return train


def python_som(rows: Array, side: int) -> Callable[[], Any]:
    from python_som import SOM

    def radius(start: float, epoch: int, epochs: int) -> float:
        return float(start ** (1 - epoch / (epochs - 1)))

    def train() -> Any:
        radii = {"neighborhood_radius": side / 2, "neighborhood_radius_decay": radius}
        som = SOM(side, side, rows.shape[1], **radii, random_seed=0)
        som.weight_initialization("sample", data=rows)
        som.train(rows, EPOCHS, mode="batch")
        return som.get_weights()

    return train


def sparse_som(rows: Array, side: int) -> Callable[[], Any]:
    from sparse_som import Som, cooling, topology

    matrix = scipy.sparse.csr_matrix(rows)
    # Its Gaussian's deviation is this share of its radius.
    share, geometric = 0.3, cooling.EXPONENTIAL

    def train() -> Any:
        som = Som(side, side, rows.shape[1], topology.RECT)
        radii = {"r0": side / 2 / share, "rN": 1 / share, "std": share, "rcool": geometric}
        som.train(matrix, len(rows), a0=RATE, aN=RATE * LAST_RATE, acool=geometric, **radii)
        return np.array(som.codebook)

    return train


BATCH: dict[str, Contender] = {
    "weightd": partial(weightd, epochs=EPOCHS),
    "fastersom": fastersom,
    "XPySom": xpysom,
    "python-som": python_som,
}
ONLINE: dict[str, Contender] = {
    "weightd": partial(weightd, mode="online", epochs=1, learning_rate=RATE),
    "sparse-som": sparse_som,
}


def errors(rows: Array, weights: Any, side: int) -> Json:
    units = np.asarray(weights, np.float64).reshape(side * side, -1)
    distances, apart = [], []
    for block in np.array_split(rows, len(rows) // 1000):
        scores = (units**2).sum(axis=1) - 2 * block @ units.T
        first = scores.argmin(axis=1)
        scores[np.arange(len(block)), first] = np.inf
        steps = np.subtract(np.divmod(first, side), np.divmod(scores.argmin(axis=1), side))
        distances.append(np.linalg.norm(block - units[first], axis=1))
        apart.append(np.abs(steps).max(axis=0) > 1)
    return {
        "quantization error": float(np.concatenate(distances).mean()),
        "topographic error": float(np.concatenate(apart).mean()),
    }


def race(name: str, rows: Array, side: int, contenders: dict[str, Contender]) -> list[Json]:
    table: list[Json] = []
    for library, contender in contenders.items():
        seconds, weights = timed(contender(rows, side), repeats=7, budget=2)
        ratio = seconds / table[0]["seconds"] if table else 1.0
        line = {"data": name, "library": library, "seconds": seconds, "× weightd": ratio}
        table.append(line | errors(rows, weights, side))
    return table


def blobs(count: int) -> Array:
    """Rows of 16 columns around 20 centres."""
    random = np.random.default_rng(0)
    centers = random.normal(scale=3, size=(20, 16)).astype(np.float32)
    return centers[random.integers(20, size=count)] + random.standard_normal((count, 16), "f")


def labelled(folder: Path, name: str) -> Dataset:
    header, *rows = read_rows(folder, name)
    cells = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    labels = cells.pop("label")
    words = [column for column in cells if any(cell.isalpha() for cell in cells[column])]
    categories = [[cell or None for cell in cells.pop(column)] for column in words]
    numbers = np.array([[cell or "nan" for cell in column] for column in cells.values()], float).T
    columns = Columns(numbers=list(cells), categories=words, label="label")
    return Dataset(columns, numbers, categories=categories, labels=labels)


def accuracy(data: Dataset, **params: Any) -> float:
    """In percent, over 5 repeats of shuffled, stratified 5-fold cross-validation."""
    from sklearn.model_selection import RepeatedStratifiedKFold

    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
    scores = [
        fitted("som", data.take(train), **params).evaluate(data.take(test))["accuracy"]
        for train, test in folds.split(data.numbers, data.labels)
    ]
    return 100 * float(np.mean(scores))


def run(folder: Path) -> None:
    mnist = (read_numbers(folder, "mnist5k")[0] / 255).astype(np.float32)
    work = [("mnist5k, 20×20", mnist, 20), ("100,000 × 16, 30×30", blobs(100_000), 30)]
    for title, contenders in {f"batch, {EPOCHS} epochs": BATCH, "online, 1 epoch": ONLINE}.items():
        print_table(f"SOM, {title}", [line for each in work for line in race(*each, contenders)])
    print_table(
        "Labelled SOM, default settings",
        [
            {"data": name, "accuracy %": accuracy(labelled(folder, name))}
            for name in ("iris", "wine", "digits", "penguins")
        ],
    )
