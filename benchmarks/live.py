"""A model in use: after 20,000 lessons, and beside other people's long work."""

import http.client
import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import orjson

from benchmarks.measure import print_table, timed
from benchmarks.over_http import csv_file, serving
from benchmarks.serving import shuffled_rows
from tests.samples import as_csv
from tests.server import Client, Server
from weightd.schema import Json

_LESSONS, _CLIENTS, _BATCH_BYTES = 20_000, 8, 100_000_000


def run(folder: Path) -> None:
    rows = [
        {"Database": name} | after_many_lessons(folder, name) for name in ("SQLite", "Postgres")
    ]
    print_table(f"banking77 after {_LESSONS:,} one-row lessons", rows)
    print_table("Milliseconds of small calls beside long work, SQLite", beside_long_work(folder))


def lessons(folder: Path) -> Iterator[Json]:
    """banking77's texts over and over, each made distinct by a word from another."""
    rows, rng = shuffled_rows(folder, "banking77.train"), np.random.default_rng(0)
    for row in itertools.cycle(rows):
        word = rng.choice(rows[rng.integers(len(rows))]["text"].split())
        yield row | {"text": f"{row['text']} {word}"}


def megabytes(server: Server) -> float:
    if "://" not in server.database_url:
        return sum(file.stat().st_size for file in Path(server.database_url).parent.iterdir()) / 1e6
    import psycopg

    with psycopg.connect(server.database_url) as connection:
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0] / 1e6


def after_many_lessons(folder: Path, database: str) -> Json:
    """A call's time includes the next answer, so that no work can hide in that."""
    stream, test = lessons(folder), csv_file(folder, "banking77.test")
    with serving(database) as server:
        model = server.trained(csv_file(folder, "banking77.train"))
        server.train(model)
        rows, sizes = list(itertools.islice(stream, _LESSONS)), []

        def teach(first: int) -> None:
            client = Client(server.url)
            for row in rows[first::_CLIENTS]:
                client.post(f"{model}/learn", row)

        with ThreadPoolExecutor(_CLIENTS) as pool:
            clients = [pool.submit(teach, first) for first in range(_CLIENTS)]
            while not all(client.done() for client in clients):
                sizes.append(megabytes(server))
                time.sleep(0.5)
            [client.result() for client in clients]
        at_once = megabytes(server)
        time.sleep(10)
        found: Json = {
            "Peak MB": max(sizes),
            "MB at the end": at_once,
            "MB 10 s later": megabytes(server),
        }

        def seconds(call: Callable[[], Any]) -> float:
            return timed(lambda: (call(), server.results(model, text="my card")), 1)[0]

        pairs = []
        for _ in range(20):
            taught = [
                seconds(lambda: server.post(f"{model}/learn", next(stream))) for _ in range(3)
            ]
            pairs.append([taught[-1], seconds(lambda: server.post(f"{model}/undo"))])
        lesson, undo = (1000 * np.median(pairs, axis=0)).tolist()
        found |= {"Lesson ms": lesson, "Undo ms": undo, "Undo ÷ lesson": undo / lesson}
        accuracies = {"Taught %": server.post(f"{model}/evaluate", data=test)["accuracy"]}
        rollback = seconds(lambda: server.call("PATCH", model, {"active_version": 1}))
        accuracies["Rolled back %"] = server.post(f"{model}/evaluate", data=test)["accuracy"]
        whole = seconds(lambda: server.train(model))
        accuracies["Run %"] = server.post(f"{model}/evaluate", data=test)["accuracy"]
    found |= {"Rollback s": rollback, "Run s": whole, "Rollback ÷ run": rollback / whole}
    return found | {name: 100 * accuracy for name, accuracy in accuracies.items()}


@contextmanager
def probing(
    server: Server, path: str, bodies: Iterator[Json], clients: int
) -> Iterator[list[float]]:
    """The seconds of calls during the block, on new connections so as to reach every process."""
    stop, times = Event(), []

    def probe() -> None:
        while not stop.wait(0.02):
            body, start = orjson.dumps(next(bodies)), time.perf_counter()
            with closing(
                http.client.HTTPConnection(server.url.removeprefix("http://"))
            ) as connection:
                connection.request("POST", path, body)
                if (reply := connection.getresponse()).status != 200:
                    raise RuntimeError(reply.read())
            times.append(time.perf_counter() - start)

    with ThreadPoolExecutor(clients) as pool:
        probes = [pool.submit(probe) for _ in range(clients)]
        try:
            time.sleep(1)
            yield times
            time.sleep(1)
        finally:
            stop.set()
        [probe.result() for probe in probes]


def beside_long_work(folder: Path) -> list[Json]:
    texts = [row["text"] for row in shuffled_rows(folder, "banking77.train")]
    batch = texts * (_BATCH_BYTES // sum(len(text) + 2 for text in texts) + 1)
    bodies = {"CSV": as_csv(["text"], zip(batch)), "JSON": orjson.dumps({"texts": batch})}
    posts = shuffled_rows(folder, "newsgroups20.train")
    question, rows = itertools.repeat({"text": "my card"}), []
    stream = iter(list(itertools.islice(lessons(folder), _LESSONS)))

    def note(work: str, call: str, times: list[float]) -> None:
        median, longest = 1000 * np.median(times), 1000 * max(times)
        rows.append(
            {
                "Beside": work,
                "Call": call,
                "Calls": len(times),
                "Median": float(median),
                "Longest": longest,
            }
        )

    def drain(path: str, body: bytes) -> None:
        """In pieces, so that this process's own work delays no probe."""
        with server.send("POST", path, data=body, stream=True) as reply:
            reply.raise_for_status()
            sum(map(len, reply.iter_content(2**16)))

    with serving() as server:
        model = server.trained(csv_file(folder, "banking77.train"))
        for form, body in bodies.items():
            with (
                probing(server, f"{model}/learn", stream, 1) as taught,
                probing(server, f"{model}/predict", question, 3) as asked,
            ):
                drain(f"{model}/predict", body)
            work = f"a {len(body) / 1e6:.0f} MB {form} batch and lessons"
            note(work, "predict", asked)
            note(work, "learn", taught)
        news, body = (
            server.trained({"rows": posts[10_000:]}),
            orjson.dumps({"rows": posts[:10_000]}),
        )
        with (
            probing(server, f"{model}/learn", stream, 1) as taught,
            probing(server, f"{news}/predict", question, 3) as asked,
        ):
            drain(f"{news}/learn", body)
        note("a lesson of 10,000 posts", "predict of that model", asked)
        note("a lesson of 10,000 posts", "learn of another model", taught)
    return rows
