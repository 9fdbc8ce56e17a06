"""Reading a long error history over HTTP, beside an MLflow server. Both are on SQLite."""

import contextlib
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import orjson
import requests

from benchmarks.load import running
from benchmarks.measure import print_table, timed
from benchmarks.over_http import serving
from tests.postgres import free_port
from tests.samples import blobs
from tests.server import Client
from weightd.store import history
from weightd.store.database import Database

POINTS, SAMPLE = 100_000, 1000
SPIKE = 54_321
#: Given whether to sample, asks for the history. Also, what finds the errors in the reply.
Reader = tuple[Callable[[bool], requests.Response], Callable[[dict], list[float]]]


def errors() -> list[float]:
    noise = np.random.default_rng(0).random(POINTS) / 20
    curve = np.exp(-np.arange(POINTS) / 20_000) + noise
    curve[SPIKE] = 9
    return curve.tolist()


@contextlib.contextmanager
def weightd(curve: list[float]) -> Iterator[Reader]:
    """One run's points are written as a trainer writes them, with a validation error as well."""
    with serving() as server:
        model = server.trained(blobs(), "som", epochs=1)
        before = server.get(f"{model}/history")
        run, now = before["points"][0]["run"], time.time()
        points = [
            history.point(run, step, step, now + step / 1000)
            | {"error": error, "validation_error": error * 1.1}
            for step, error in enumerate(curve)
        ]
        with contextlib.closing(Database(server.database_url)) as database, database.write() as db:
            history.append(db, server.get(model)["id"], points)

        def read(sampled: bool) -> requests.Response:
            options = {
                "run": run,
                "after": before["cursor"],
                "max_points": sampled * SAMPLE or None,
            }
            return server.send("GET", f"{model}/history", params=options)

        yield read, lambda reply: [point["error"] for point in reply["points"]]


def mlflow_server(program: str, database: Path) -> contextlib.AbstractContextManager[Client]:
    port = free_port()
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
    quiet["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    command = [program, "server", "--backend-store-uri", f"sqlite:///{database}"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    return running(command, port, "/health", database.parent, **quiet)


@contextlib.contextmanager
def mlflow(program: str, curve: list[float]) -> Iterator[Reader]:
    """The sampled call is the one behind MLflow's own charts."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "mlflow.db")
        with mlflow_server(program, database) as server:
            created = server.post("/api/2.0/mlflow/runs/create", {"experiment_id": "0"})
            run, now = created["run"]["info"]["run_id"], int(time.time() * 1000)
            with contextlib.closing(sqlite3.connect(database)) as file, file:
                file.executemany(
                    "INSERT INTO metrics (key, value, timestamp, run_uuid, step, is_nan) "
                    "VALUES ('error', ?, ?, ?, ?, 0)",
                    [(error, now + step, run, step) for step, error in enumerate(curve)],
                )

            def read(sampled: bool) -> requests.Response:
                path, options = "/api/2.0/mlflow/metrics/get-history", {"run_id": run}
                if sampled:
                    path = "/ajax-api/2.0/mlflow/metrics/get-history-bulk-interval"
                    options = {"run_ids": run, "max_results": SAMPLE}
                return server.send("GET", path, params=options | {"metric_key": "error"})

            yield read, lambda reply: [point["value"] for point in reply["metrics"]]


def compare(readers: dict[str, Reader]) -> None:
    """The clock stops at the reply's last byte. weightd comes first, and caches no history."""
    rows = []
    for sampled in (True, False):
        times = []
        for name, (read, errors_in) in readers.items():
            seconds, response = timed(lambda: read(sampled), repeats=5)  # noqa: B023
            response.raise_for_status()
            found = errors_in(orjson.loads(response.content))
            times.append(seconds)
            rows.append(
                {
                    "asked for": f"{SAMPLE:,}" if sampled else "all",
                    "server": name,
                    "points": len(found),
                    "keeps the spike": "yes" if max(found) == 9 else "no",
                    "seconds": seconds,
                    "× weightd's time": seconds / times[0],
                }
            )
    print_table(f"Reading a history of {POINTS:,} points", rows)


def run(folder: Path) -> None:
    """The history is made up, so `folder` is not read."""
    curve = errors()
    with contextlib.ExitStack() as stack:
        readers = {"weightd": stack.enter_context(weightd(curve))}
        if program := shutil.which("mlflow"):
            readers["MLflow"] = stack.enter_context(mlflow(program, curve))
        else:
            print("`mlflow` is not on the PATH. `make bench` installs it.")
        compare(readers)
