"""Mixed traffic from many clients against one `weightd serve`, and predictions beside a long run.

python -m benchmarks.soak --seconds 600 --database Postgres
"""

import argparse
import http.client
import itertools
import json
import random
import re
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import requests

from benchmarks.measure import print_table
from benchmarks.over_http import serving
from tests.faults import SAMPLES, lesson, stored_lessons, unlearned
from tests.samples import slow_run, texts
from tests.server import Client, Server, eventually
from weightd.schema import Json

DATABASES = ("SQLite", "Postgres")
CLIENTS = 32
SHARES = {"predict": 0.8, "learn": 0.15, "history": 0.048, "train": 0.002}
_MEMORY_READINGS, _REST_SECONDS = 10, 12


class Traffic:
    """What the clients sent, and what became of it."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.models = {server.trained(make(900), kind): kind for kind, make in SAMPLES.items()}
        self.calls = {call: [] for call in SHARES}
        self.taught = defaultdict(list)
        self.runs = []
        self._seeds = itertools.count(1)

    def drive(self, number: int, deadline: float) -> None:
        client, rng = Client(self.server.url), random.Random(number)
        while time.monotonic() < deadline:
            (call,) = rng.choices(list(SHARES), list(SHARES.values()))
            model, seed = rng.choice(list(self.models)), next(self._seeds)
            row = lesson(self.models[model], seed)
            request = {
                "history": {"params": {"max_points": 200}},
                "train": {},
            }.get(call, {"json": row})
            start = time.perf_counter()
            try:
                reply = client.send(
                    "GET" if call == "history" else "POST", f"{model}/{call}", **request
                )
            except requests.RequestException:
                self.calls[call].append((0, time.perf_counter() - start))
                continue
            self.calls[call].append((reply.status_code, time.perf_counter() - start))
            if reply.ok and call == "learn":
                self.taught[model].append((seed, reply.json()["version"], reply.json()["updates"]))
            elif reply.ok and call == "train":
                self.runs.append(reply.headers["Location"])

    def outcomes(self, seconds: float) -> list[Json]:
        rows = []
        for call, made in self.calls.items():
            statuses, times = np.reshape(made, (-1, 2)).T
            rows.append(
                {
                    "Call": call,
                    "Per second": len(made) / seconds,
                    "4xx": int(np.sum(statuses // 100 == 4)),
                    "5xx": int(np.sum(statuses >= 500)),
                    "No reply": int(np.sum(statuses == 0)),
                    **(percentiles(times) if made else {}),
                }
            )
        return rows

    def losses(self) -> Json:
        """Once the runs have ended, every taught row is stored and in the active version."""
        states = Counter(self.server.get(run, wait=600)["state"] for run in self.runs)
        found = Counter()
        for model, taught in self.taught.items():
            stored = set(stored_lessons(self.server, model))
            found["Acknowledged"] += len(taught)
            found["Not stored"] += len({id for id, *_ in taught} - stored)
            found["Numbered twice"] += len(taught) - len({place[1:] for place in taught})
            found["Not in the active version"] += unlearned(self.server, model)
        return {**found, "Runs": len(self.runs), "Runs lost": len(self.runs) - states["succeeded"]}


def percentiles(seconds: list[float]) -> Json:
    median, tail = 1000 * np.percentile(seconds, [50, 99])
    return {"Median ms": float(median), "99th percentile ms": float(tail)}


def megabytes(processes: list[int]) -> float:
    """Pages that processes share count once."""
    kilobytes = 0
    for process in processes:
        # A spare trainer ends whenever it hands a run back.
        with suppress(OSError):
            report = Path(f"/proc/{process}/smaps_rollup").read_text()
            kilobytes += sum(map(int, re.findall(r"^Pss: +(\d+)", report, re.MULTILINE)))
    return kilobytes / 1024


def reading(traffic: Traffic, second: int | str) -> Json:
    return {
        "Second": second,
        "Rows taught": sum(map(len, list(traffic.taught.values()))),
        "Web MB": megabytes(traffic.server.web_processes()),
        "Trainers MB": megabytes(traffic.server.trainers()),
    }


def soak(server: Server, seconds: float) -> tuple[Traffic, list[Json]]:
    traffic, memory, start = Traffic(server), [], time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(traffic.drive, n, start + seconds) for n in range(CLIENTS)]
        for moment in np.linspace(0, seconds, _MEMORY_READINGS + 1):
            time.sleep(max(0, start + moment - time.monotonic()))
            memory.append(reading(traffic, round(time.monotonic() - start)))
        for client in clients:
            client.result()
    time.sleep(_REST_SECONDS)
    return traffic, [*memory, reading(traffic, "at rest")]


def predictions(server: Server, model: str, seconds: float) -> Json:
    """From one client, which is lean so that its own time does not hide the server's."""
    body, times = json.dumps({"text": "the coach was late for the train"}).encode(), []
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        deadline = time.perf_counter() + seconds
        while (start := time.perf_counter()) < deadline:
            connection.request("POST", f"{model}/predict", body)
            reply = connection.getresponse()
            assert reply.read() and reply.status == 200  # noqa: PT018
            times.append(time.perf_counter() - start)
    return percentiles(times)


def beside_a_long_run(server: Server, seconds: float) -> list[Json]:
    model = server.trained(texts(900))
    predictions(server, model, seconds / 10)
    idle = predictions(server, model, seconds)
    run = slow_run(server)[1]
    eventually(lambda: server.get(run)["progress"])
    busy = predictions(server, model, seconds)
    server.post(f"{run}/cancel")
    ratios = {name: busy[name] / idle[name] for name in idle}
    return [{"When": "idle", **idle}, {"When": "training", **busy}, {"When": "ratio", **ratios}]


def report(database: str, seconds: float) -> None:
    with serving(database) as server:
        latency = beside_a_long_run(server, min(10, seconds / 8))
        print_table(f"Predictions beside a long run, on {database}", latency)
        traffic, memory = soak(server, seconds)
        title = f"{CLIENTS} clients for {seconds:g} seconds, on {database}"
        print_table(title, traffic.outcomes(seconds))
        print_table(f"Updates, on {database}", [traffic.losses()])
        print_table(f"Memory, on {database}", memory)


def run(folder: Path) -> None:
    """A minute on each database. The data is made up, so `folder` is not read."""
    for database in DATABASES:
        report(database, 60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--database", choices=DATABASES, help="both if absent")
    parser.add_argument("--no-learn", action="store_true", help="so that the data does not grow")
    arguments = parser.parse_args()
    if arguments.no_learn:
        del SHARES["learn"]
    for database in [arguments.database] if arguments.database else DATABASES:
        report(database, arguments.seconds)
