"""How a running `weightd serve` copes with size: training, loading, listing and starting."""

import compileall
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import print_table, timed
from benchmarks.over_http import csv_file, npy, serving
from benchmarks.som import blobs
from tests.datasets import numeric_data, read_numbers
from tests.networks import fitted
from tests.samples import texts
from tests.server import ROOT, Server
from weightd.schema import Json

_DEPENDENCIES = (
    "alembic.command, click, flask, flask_smorest, gunicorn.app.base, marshmallow, numba, numpy, "
    "orjson, pyarrow.compute, pyarrow.csv, scipy.linalg, scipy.sparse, sqlalchemy"
)
# In a new process, as the first answer is: memory that was never used before is slower to fill.
_READ_BYTES = """
import sqlite3, sys, time
start = time.perf_counter()
sqlite3.connect(sys.argv[1]).execute("SELECT payload FROM chunks").fetchall()
print(time.perf_counter() - start)
"""
_TABLE_MODELS: dict[str, Json] = {
    "som": {"rows": 30, "cols": 30, "epochs": 10},
    "art": {"vigilance": 0.5, "max_units": 200, "epochs": 3},
}


def peak_mb(server: Server) -> float:
    """The most memory that a trainer has held, shared pages included. Linux only."""
    reports = (Path(f"/proc/{pid}/status").read_text() for pid in server.trainers())
    return max(int(re.findall(r"VmHWM:\s+(\d+)", report)[0]) for report in reports) / 1024


def growing_rows() -> list[Json]:
    found = []
    for kind, params in _TABLE_MODELS.items():
        for count in (100_000, 1_000_000):
            rows = blobs(count)
            with serving() as server:
                body = npy(rows)
                seconds = timed(lambda: server.trained(body, kind, **params), 2)[0]  # noqa: B023
                peak = peak_mb(server)
            core = timed(lambda: fitted(kind, numeric_data(rows), **params), 2)[0]  # noqa: B023
            found.append(
                _row(f"{kind}, {count:,} × 16", seconds, peak) | {"× the core": seconds / core}
            )
    for count in (100_000, 1_000_000):
        data = texts(count)
        with serving() as server:
            seconds = timed(lambda: server.trained(data), 1)[0]  # noqa: B023
            found.append(_row(f"perceptron, {count:,} made-up texts", seconds, peak_mb(server)))
    return found


def _row(work: str, seconds: float, peak: float) -> Json:
    return {"Training over HTTP": work, "Seconds": seconds, "Trainer's peak, MB": peak}


def starting_and_loading(folder: Path) -> list[Json]:
    # As pip does on installing, and has done for the dependencies.
    compileall.compile_dir(ROOT / "service", quiet=1)
    with serving() as server:
        model = server.trained(csv_file(folder, "newsgroups20.train"))
        starts, firsts = [], []
        for _ in range(3):
            server.kill()
            starts.append(timed(server.start, 1)[0])
            time.sleep(0.5)
            firsts.append(timed(lambda: server.results(model, text="a first question"), 1)[0])
        command = [sys.executable, "-c", _READ_BYTES, server.database_url]
        reading = min(float(subprocess.check_output(command)) for _ in range(3))
    importing = timed(
        lambda: subprocess.check_call([sys.executable, "-c", f"import {_DEPENDENCIES}"])
    )
    return [
        _beside(
            "A second start, to ready", min(starts), "importing the dependencies", importing[0]
        ),
        _beside(
            "First answer, newsgroups20", min(firsts), "reading its bytes in a new process", reading
        ),
    ]


def listing(folder: Path) -> Json:
    seconds = []
    for width in (4, 784):
        row = read_numbers(folder, "mnist5k")[0][:50, :width]
        with serving() as server:
            first = server.trained(npy(row), "som", rows=10, cols=10, epochs=1)
            exported = server.send("GET", f"{first}/export").content
            for number in range(999):
                server.post(f"/v1/models/import?name=copy{number}", status=201, data=exported)
            seconds.append(timed(lambda: server.get("/v1/models", limit=1000), 20)[0])
    return _beside("Listing 1,000 models of 78,400 weights", seconds[1], "those of 400", seconds[0])


def _beside(work: str, seconds: float, floor: str, floor_seconds: float) -> Json:
    return {
        "Work": work,
        "Seconds": seconds,
        "Floor": floor,
        "× the floor": seconds / floor_seconds,
    }


def run(folder: Path) -> None:
    print_table("Ten times the rows", growing_rows())
    print_table("Starting, loading and listing", [*starting_and_loading(folder), listing(folder)])
