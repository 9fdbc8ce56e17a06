"""Answering and learning through a running `weightd serve`, beside peers and floors."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson

from benchmarks.load import bare_flask, rate
from benchmarks.measure import print_table, timed
from benchmarks.model_servers import peer_rates
from benchmarks.over_http import csv_file, npy, serving
from benchmarks.som import blobs
from benchmarks.text import sklearn_pipeline
from tests.datasets import read_texts
from tests.server import Server
from weightd.schema import Json


def shuffled_rows(folder: Path, name: str) -> list[Json]:
    texts, labels = read_texts(folder, name)
    order = np.random.default_rng(0).permutation(len(texts))
    return [{"text": texts[row], "label": labels[row]} for row in order]


def one_text(folder: Path, pipeline: Any) -> list[Json]:
    texts = [row["text"] for row in shuffled_rows(folder, "banking77.test")]
    bodies = [{"text": text} for text in texts]
    rates = {}
    for database in ("SQLite", "Postgres"):
        with serving(database) as server:
            model = server.trained(csv_file(folder, "banking77.train"))
            rates[f"weightd on {database}"] = rate(f"{server.url}{model}/predict", bodies)
    with bare_flask() as bare:
        rates["A bare Flask route"] = rate(f"{bare.url}/echo", bodies)
    rates |= peer_rates(pipeline, texts)
    own = rates["weightd on SQLite"].per_second
    return [
        {"Server": name, "Requests a second": it.per_second, "99th percentile, ms": it.p99_ms}
        | {"weightd on SQLite ×": own / it.per_second}
        for name, it in rates.items()
    ]


def one_lesson(folder: Path) -> list[Json]:
    """The larger matrix has the same terms and ten times the labels, on made-up rows."""
    lessons, train = (shuffled_rows(folder, f"banking77.{part}") for part in ("test", "train"))
    extra = [{"text": f"label{number}", "label": f"extra {number}"} for number in range(693)]
    rows = []
    with bare_flask() as bare:
        floor = rate(f"{bare.url}/commit", lessons).per_second
    for name, data in (("77 labels", train), ("770 labels", train + extra)):
        with serving(weight_budget_mb=1024) as server:
            model = server.trained({"rows": data})
            units, features = server.get(f"{model}/weights", limit=1)["shape"]
            calls = rate(f"{server.url}{model}/learn", lessons).per_second
        rows.append({"Model": name, "Weights, MB": units * features * 4 / 2**20})
        rows[-1] |= {
            "Calls a second": calls,
            "Bare commits a second": floor,
            "Share": calls / floor,
        }
    return rows


def many_rows(server: Server, folder: Path, pipeline: Any) -> list[Json]:
    """The clock stops when the whole reply has arrived."""
    from minisom import MiniSom

    def race(work: str, path: str, body: bytes, peer: str, theirs: Any) -> Json:
        seconds = timed(lambda: server.send("POST", path, data=body).raise_for_status(), 20, 2)[0]
        return {"Work": work, "Seconds": seconds, "Peer": peer, "×": timed(theirs)[0] / seconds}

    texts = [row["text"] for row in shuffled_rows(folder, "banking77.test")[:1000]]
    classifier = server.trained(csv_file(folder, "banking77.train"))
    rows = blobs(100_000)
    som = server.trained(npy(rows[:10_000]), "som", {"scale": "none"}, rows=30, cols=30)
    minisom = MiniSom(30, 30, 16)
    return [
        race(
            "Labels of 1,000 texts",
            f"{classifier}/predict",
            orjson.dumps({"texts": texts}),
            "scikit-learn's `predict`",
            lambda: pipeline.predict(texts),
        ),
        race(
            "Winners of 100,000 × 16 on a 30×30 map",
            f"{som}/winner",
            npy(rows),
            "a loop over MiniSom's `winner`",
            lambda: [minisom.winner(row) for row in rows],
        ),
    ]


def run(folder: Path) -> None:
    pipeline = sklearn_pipeline().fit(*read_texts(folder, "banking77.train"))
    print_table("One text a request, 16 connections, banking77", one_text(folder, pipeline))
    with serving() as server:
        print_table(
            "Many rows a request; the peers in process", many_rows(server, folder, pipeline)
        )
    print_table("One row a `learn` call, 16 connections, SQLite", one_lesson(folder))
