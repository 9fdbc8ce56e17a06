"""Training through a running `weightd serve` on SQLite, from upload to servable."""

import gzip
import io
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from benchmarks.measure import print_table, timed
from benchmarks.text import SETS, peer_result
from tests.datasets import read_numbers
from tests.postgres import Postgres, find_binaries
from tests.samples import texts
from tests.server import Server
from weightd.core.arrays import Array
from weightd.schema import Json


@contextmanager
def serving(database: str = "SQLite", **settings: object) -> Iterator[Server]:
    with ExitStack() as stack:
        if database == "SQLite":
            url = f"{stack.enter_context(tempfile.TemporaryDirectory())}/weightd.db"
        else:
            url = stack.enter_context(closing(Postgres(find_binaries()))).new_database()
        yield stack.enter_context(Server(url, **settings))


def csv_file(folder: Path, name: str) -> bytes:
    return gzip.decompress((folder / f"{name}.csv.gz").read_bytes())


def npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def text_training(server: Server, folder: Path, names: Sequence[str] = SETS) -> list[Json]:
    """The clock stops when a first prediction has come back. The peers only fit, in process."""
    rows = []
    for name in names:
        train, test = (csv_file(folder, f"{name}.{part}") for part in ("train", "test"))

        def upload(body: bytes = train) -> str:
            model = server.trained(body)
            server.results(model, text="the first question")
            return model

        seconds, model = timed(upload, repeats=5)
        accuracy = server.post(f"{model}/evaluate", data=test)["accuracy"]
        row = {"Set": name, "Accuracy %": 100 * accuracy, "Seconds": seconds}
        for peer in ("scikit-learn", "fastText"):
            row[f"× {peer}"] = peer_result(folder, name, peer)[0] / seconds
        rows.append(row)
    means = {key: geometric_mean(row[key] for row in rows) for key in rows[0] if "×" in key}
    return [*rows, {"Set": "geometric mean", **means}]


def mnist_map(server: Server, folder: Path) -> Json:
    body = npy(read_numbers(folder, "mnist5k")[0] / 255)
    params = {"rows": 20, "cols": 20, "epochs": 10}
    seconds, model = timed(lambda: server.trained(body, "som", {"scale": "none"}, **params))
    metrics = server.post(f"{model}/evaluate", data=body)
    return {
        "Seconds": seconds,
        "Quantization error": metrics["quantization_error"],
        "Topographic error": metrics["topographic_error"],
    }


def start_delay(server: Server, runs: int = 20) -> Json:
    delays = []
    for _ in range(runs):
        time.sleep(0.11)
        run = server.train(server.create(), texts(12))
        created, started = (datetime.fromisoformat(run[key]) for key in ("created", "started"))
        delays.append(1000 * (started - created).total_seconds())
    return {"Median ms": median(delays), "Longest ms": max(delays)}


def run(folder: Path) -> None:
    with serving() as server:
        print_table("Text training over HTTP", text_training(server, folder))
        print_table("A 20×20 map of mnist5k over HTTP", [mnist_map(server, folder)])
        print_table("From queued to started, with an idle trainer", [start_delay(server)])
