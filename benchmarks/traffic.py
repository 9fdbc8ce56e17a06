"""What traffic shows of a new topic, and what counting and capturing it cost."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.load import rate
from benchmarks.measure import print_table
from benchmarks.over_http import csv_file, serving
from tests.datasets import read_texts
from tests.server import Server
from weightd.schema import Json

DRAWS, ROUNDS = range(10), 9


def run(folder: Path) -> None:
    with serving() as server:
        for encoder in (None, "minilm"):
            title = f"Labels of banking77 left out of training, with the encoder {encoder}"
            print_table(title, list(new_topics(server, folder, encoder)))
    print_table("Requests a second, one text each", costs(folder))


def latest_drift(server: Server, model: str, texts: list[str]) -> float:
    server.results(model, texts=texts)
    time.sleep(2.5)
    return server.get(f"{model}/history", source="traffic")["points"][-1]["drift"]


def new_topics(server: Server, folder: Path, encoder: str | None) -> Iterator[Json]:
    """Traffic is 2,000 rows that training left out, of which 5% have an unknown label.

    Drift is read after those of known labels, and after 1,000 more with a fifth of unknown ones.
    """
    texts, labels = (np.array(it, object) for it in read_texts(folder, "banking77.train"))
    names, sizes = np.unique(labels, return_counts=True)
    for draw in DRAWS:
        random = np.random.default_rng(draw)
        unknown = random.choice(names[sizes >= 100], 3, replace=False)
        known = random.permutation(np.flatnonzero(~np.isin(labels, unknown)))
        usual, later, trained = known[:1900], known[1900:2700], known[2700:]
        rows = {"texts": texts[trained].tolist(), "labels": labels[trained].tolist()}
        model = server.trained(rows, input={"encoder": encoder})
        server.call("PATCH", model, {"capture": {"max_rows": 10_000}})
        quiet = latest_drift(server, model, texts[usual].tolist())
        new = random.permutation(texts[labels == unknown[0]])[:100].tolist()
        latest_drift(server, model, new)
        topics, place = server.get(f"{model}/topics", novel=True, wait=600)["topics"], None
        for topic in reversed(topics):
            own = server.get(f"{model}/examples", topic=topic["topic"], limit=1000)["examples"]
            if sum(row["text"] in new for row in own) > len(own) / 2:
                place = topic["topic"] + 1
        others = random.permutation(np.flatnonzero(np.isin(labels, unknown)))[:200]
        server.results(model, texts=texts[usual].tolist())
        mixed = texts[random.permutation([*later, *others])].tolist()
        yield {
            "label": unknown[0],
            "novel topics": len(topics),
            "its place": place or "none",
            "drift before": quiet,
            "drift after": latest_drift(server, model, mixed),
        }
        server.call("DELETE", model, status=204)


def costs(folder: Path) -> list[Json]:
    """The three take turns, so that a change in the machine's speed meets them all."""
    bodies = [{"text": text} for text in read_texts(folder, "banking77.test")[0]]
    with ExitStack() as stack:
        urls = {}
        for name, days in ("nothing", 0), ("counts", 30), ("counts and capture", 30):
            server = stack.enter_context(serving(traffic_days=days))
            model = server.trained(csv_file(folder, "banking77.train"))
            if "capture" in name:
                server.call("PATCH", model, {"capture": {"max_rows": 10_000}})
            urls[name] = f"{server.url}{model}/predict"
        rounds = [
            {name: rate(url, bodies, seconds=4).per_second for name, url in urls.items()}
            for _ in range(ROUNDS)
        ]
    return [
        {
            "kept": name,
            "requests": median(it[name] for it in rounds),
            "cost %": 100 * median(1 - it[name] / it["nothing"] for it in rounds),
        }
        for name in urls
    ]
