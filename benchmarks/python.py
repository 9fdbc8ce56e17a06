"""`weightd.Model` beside the core that it wraps, its import, and the Dask recipe."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import weightd
from benchmarks.measure import print_table, timed
from benchmarks.text import sklearn_pipeline
from tests.datasets import read_numbers, read_texts
from tests.manual import python_blocks
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.training import train
from weightd.core.validation import cross_validate
from weightd.model.data import dataset_of
from weightd.schema import Json

_ROUNDS, _PARTITIONS, _PARTITION_ROWS = 15, 16, 100_000


def run(folder: Path) -> None:
    warnings.simplefilter("ignore", weightd.WeightdWarning)
    banking, news = (read_texts(folder, f"{name}.train") for name in ("banking77", "ag_news"))
    digits, mnist = (read_numbers(folder, name) for name in ("digits", "mnist5k"))
    cases = [
        ("perceptron", "banking77", *banking),
        ("perceptron", "ag_news", *news),
        ("perceptron", "digits", *digits),
        ("perceptron", "mnist5k", *mnist),
        ("som", "mnist5k", mnist[0], None),
        ("art", "digits", *digits),
    ]
    print_table("`Model` beside the core", [beside_the_core(*case) for case in cases])
    print_table("Beside scikit-learn's pipeline, banking77", beside_scikit_learn(*banking))
    print_table("A new Python process", [imports()])
    model = weightd.Model().fit(*banking)
    rates = [on_dask(model, read_texts(folder, "banking77.test")[0], count) for count in (1, 2)]
    print_table(f"The Dask recipe, {_PARTITIONS * _PARTITION_ROWS:,} texts of banking77", rates)


def _in_turns(*works: Callable[[], Any]) -> list[float]:
    """Each one's best time. Taking turns spreads the machine's noise over all."""
    return np.min([[timed(work, 1)[0] for work in works] for _ in range(_ROUNDS)], axis=0).tolist()


def beside_the_core(kind: str, name: str, inputs: Any, labels: Any) -> Json:
    data, model = dataset_of(inputs, labels), weightd.Model(kind)

    def fit_core() -> None:
        cross_validate(train(KINDS[kind], job := make_job(kind, data)), job)

    fit, core_fit = _in_turns(lambda: model.fit(inputs, labels), fit_core)
    network = model.network_
    options = network.Options.load({"top_k": 0} if network.gives("top") else {})
    predict, core_predict = _in_turns(
        lambda: model.predict(inputs), lambda: network.predict(data, options)
    )
    return {
        "Kind": kind,
        "Data": name,
        "fit, ms": 1000 * fit,
        "× the core": fit / core_fit,
        "predict, ms": 1000 * predict,
        "× the core ": predict / core_predict,
    }


def beside_scikit_learn(texts: list[str], labels: list[str]) -> list[Json]:
    model, peer = weightd.Model().fit(texts, labels), sklearn_pipeline().fit(texts, labels)
    pairs = {
        "predict": (model.predict, peer.predict),
        "predict_proba; its decision_function": (model.predict_proba, peer.decision_function),
    }
    rows = []
    for name, (own, theirs) in pairs.items():
        for count in (1, len(texts)):
            seconds = [timed(lambda f=f, n=count: f(texts[:n]), 20, 2)[0] for f in (own, theirs)]
            row = {"Method": name, "Texts": count, "ms": 1000 * seconds[0]}
            rows.append(row | {"×": seconds[1] / seconds[0]})
    return rows


def imports() -> Json:
    def seconds(code: str) -> float:
        return timed(lambda: subprocess.run([sys.executable, "-c", code], check=True), 5)[0]

    return {
        "Python alone, s": seconds("pass"),
        "import weightd, s": seconds("import weightd"),
        "Client, s": seconds("import weightd; weightd.Client"),
        "A first fit, s": seconds(
            "import weightd; weightd.Model().fit(['a', 'b'] * 9, [0, 1] * 9)"
        ),
    }


def on_dask(model: weightd.Model, texts: list[str], workers: int) -> Json:
    recipe: Json = {}
    exec(python_blocks("docs/python.md")[-1], recipe)
    options = {"n_workers": workers, "threads_per_worker": 1, "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(host="127.0.0.1", **options) as local,
        Client(local) as cluster,
    ):
        (source := Path(scratch, "in")).mkdir()
        for part in range(_PARTITIONS):
            drawn = np.random.default_rng(part).choice(texts, _PARTITION_ROWS)
            frame = pd.DataFrame({"id": range(_PARTITION_ROWS), "text": drawn})
            frame.to_parquet(source / f"{part}.parquet")
        seconds, _ = timed(
            lambda: recipe["score_parquet"](cluster, model, source, f"{scratch}/out", ["id"]), 1
        )
    return {"Workers": workers, "Rows a second": _PARTITIONS * _PARTITION_ROWS / seconds}
