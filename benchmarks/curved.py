"""The kernel `rbf` on tables, beside scikit-learn's SVC, in five folds."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

import weightd
from benchmarks.measure import print_table, timed
from tests.datasets import read_numbers
from weightd.core.arrays import Array
from weightd.schema import Json

MODELS = {
    "linear": partial(weightd.Model, input={"kernel": "linear"}),
    "rbf": partial(weightd.Model, input={"kernel": "rbf"}),
    "SVC": SVC,
}


def answers(make: Any, rows: Array, labels: Array, new: Array) -> Array:
    return make().fit(rows, labels).predict(new)


def compared(folder: Path, name: str) -> Json:
    rows, labels = map(np.array, read_numbers(folder, name))
    found: dict[str, list[tuple[float, float]]] = {model: [] for model in MODELS}
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(rows, labels):
        for model, make in MODELS.items():
            work = partial(answers, make, rows[train], labels[train], rows[test])
            seconds, given = timed(work, budget=1)
            found[model].append((100 * np.mean(given == labels[test]), seconds))
    means = {model: np.mean(folds, axis=0).tolist() for model, folds in found.items()}
    accuracies = {f"{model} %": accuracy for model, (accuracy, _) in means.items()}
    times = {"rbf, s": means["rbf"][1], "× SVC": means["SVC"][1] / means["rbf"][1]}
    return {"Set": name} | accuracies | times


def run(folder: Path) -> None:
    print_table("Fit and predict", [compared(folder, name) for name in ("digits", "mnist5k")])
