"""LDA, PCA and PLS beside scikit-learn and ikpls, and PLS on Tecator's spectra.

Our times hold all of training: scaling, labels, history and the limits for T² and Q.
"""

from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import print_table, timed
from tests.datasets import numeric_data, read_numbers, read_rows, with_targets
from tests.networks import fitted
from weightd.core.arrays import Array
from weightd.core.holdout import folds_of
from weightd.schema import Json

FILTERS: dict[str, Json] = {
    "none": {},
    "snv": {"snv": True},
    "snv, first derivative": {"snv": True, "savgol_window": 11, "savgol_derivative": 1},
}
_MOST, _FOLDS, _SHUFFLES = 25, 10, 5


def run(folder: Path) -> None:
    for part in (discriminants, principal_components, least_squares, cross_validation, tecator):
        part(folder)


def read_tecator(folder: Path) -> tuple[Array, Array]:
    """The spectra, and water, fat and protein."""
    table = np.array(read_rows(folder, "tecator")[1:], np.float64)
    return table[:, :100].copy(), table[:, 100:]


def _mixtures(rows: int, width: int, targets: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(rows, 30)) * 0.85 ** np.arange(30)
    numbers = amounts @ rng.normal(size=(30, width)) + rng.normal(0, 0.1, (rows, width))
    return numbers, amounts @ rng.normal(size=(30, targets)) + rng.normal(0, 0.1, (rows, targets))


def _regressions(folder: Path) -> dict[str, tuple[Array, Array]]:
    spectra, contents = read_tecator(folder)
    return {
        "tecator, fat": (spectra, contents[:, 1:2].copy()),
        "tecator, 3 targets": (spectra, contents.copy()),
        "300 × 3,000": _mixtures(300, 3000, 1),
        "5,000 × 500, 5 targets": _mixtures(5000, 500, 5),
        "50,000 × 100": _mixtures(50_000, 100, 1),
    }


def _race(ours: Callable[[], Any], peers: dict[str, Callable[[], Any]]) -> tuple[Json, Any, Any]:
    """Milliseconds of each, our result, and the first peer's."""
    seconds, network = timed(ours, 50, 0.4)
    runs = {name: timed(work, 50, 0.4) for name, work in peers.items()}
    times = {f"{name} ms": 1000 * taken for name, (taken, _) in runs.items()}
    lead = min(times.values()) / (1000 * seconds)
    row = {"weightd ms": 1000 * seconds, **times, "times as fast as the fastest": lead}
    return row, network, next(iter(runs.values()))[1]


def discriminants(folder: Path) -> None:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Peer

    sets = {name: read_numbers(folder, name) for name in ("iris", "wine", "digits", "mnist5k")}
    numbers, leanings = _mixtures(100_000, 50, 10)
    sets["100,000 × 50"] = numbers, leanings.argmax(axis=1).tolist()
    rows = []
    for name, (numbers, labels) in sets.items():
        data, classes = numeric_data(numbers, labels), np.array(labels)
        peers = {
            "scikit-learn": partial(Peer().fit, numbers, classes),
            "its eigen solver": partial(Peer(solver="eigen", shrinkage=1e-6).fit, numbers, classes),
        }
        row, network, peer = _race(partial(fitted, "lda", data, shrinkage=0), peers)
        row |= {"accuracy": 1 - network.metrics["error"], "its": peer.score(numbers, classes)}
        rows.append({"data": name} | row)
    print_table("LDA without shrinkage; accuracy on the training rows", rows)


def principal_components(folder: Path) -> None:
    from sklearn.decomposition import PCA

    rows = []
    for name, (numbers, _) in _regressions(folder).items():
        ours = partial(fitted, "pca", numeric_data(numbers), {"scale": "center"}, components=10)
        row, network, peer = _race(ours, {"scikit-learn": partial(PCA(10).fit, numbers)})
        gap = np.abs(network.explained - peer.explained_variance_ratio_).max()
        rows.append({"data": name, **row, "largest gap in variance explained": float(gap)})
    print_table("PCA, 10 components", rows)


def least_squares(folder: Path) -> None:
    from sklearn.cross_decomposition import PLSRegression

    rows = []
    for name, (numbers, targets) in _regressions(folder).items():
        data = with_targets(numeric_data(numbers), targets)
        peers = {"scikit-learn": partial(PLSRegression(15).fit, numbers, targets)}
        row, network, peer = _race(partial(fitted, "pls", data, components=15), peers)
        theirs = np.sqrt(((peer.predict(numbers) - targets) ** 2).mean(axis=0)).mean()
        rows.append({"data": name, **row, "RMSE": network.metrics["error"], "its": float(theirs)})
    print_table("PLS, 15 components; RMSE on the training rows", rows)


def _ikpls_error(numbers: Array, targets: Array, folds: Array, algorithm: int) -> float:
    """Its fast cross-validation and a last fit. Worker processes only slow it at these sizes."""
    from ikpls.fast_cross_validation.numpy import PLS as CrossValidated
    from ikpls.numpy import PLS

    def squared(truth: Array, answers: Array) -> Array:
        return ((answers - truth) ** 2).sum(axis=1)

    settings = {"algorithm": algorithm, "scale_X": False, "scale_Y": False}
    sums = CrossValidated(**settings).cross_validate(
        numbers, targets, _MOST, folds, squared, n_jobs=1, verbose=0
    )
    errors = sum(sums.values()) / len(numbers)
    best = int(errors.mean(axis=1).argmin())
    PLS(**settings).fit(numbers, targets, best + 1)
    return float(np.sqrt(errors[best]).mean())


def cross_validation(folder: Path) -> None:
    rows = []
    for name, (numbers, targets) in _regressions(folder).items():
        data = with_targets(numeric_data(numbers), targets)
        theirs = partial(_ikpls_error, numbers, targets, folds_of(data, _FOLDS, 0))
        peers = {f"ikpls {algorithm}": partial(theirs, algorithm) for algorithm in (1, 2)}
        with redirect_stdout(StringIO()):
            row, network, error = _race(partial(fitted, "pls", data, {"scale": "center"}), peers)
        rows.append({"data": name, **row, "RMSE": network.metrics["rmse"], "its": error})
    print_table(f"PLS, {_FOLDS} folds and up to {_MOST} components, then the last fit", rows)


def fat_error(spectra: Array, fat: Array, input: Json) -> tuple[float, float]:
    """The cross-validated RMSE at the best count, and that count, as means over shuffles."""
    data = with_targets(numeric_data(spectra), fat)
    networks = [fitted("pls", data, input, seed=seed) for seed in range(_SHUFFLES)]
    error, count = np.mean([(n.metrics["rmse"], n.unit_count) for n in networks], axis=0)
    return float(error), float(count)


def tecator(folder: Path) -> None:
    spectra, contents = read_tecator(folder)
    gappy = np.where(np.random.default_rng(0).random(spectra.shape) < 0.1, np.nan, spectra)
    rows = []
    for name, input in FILTERS.items():
        error, count = fat_error(spectra, contents[:, 1:2], input)
        rows.append({"filters": name, "RMSE": error, "components": count})
        rows[-1]["RMSE with 10% of cells missing"] = fat_error(gappy, contents[:, 1:2], input)[0]
    print_table(f"Tecator's fat, {_FOLDS} folds, mean of {_SHUFFLES} shuffles", rows)
