"""Every call of every kind, every body format and every command: to find the slow ones."""

import gzip
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measure import print_table, timed
from benchmarks.over_http import csv_file, npy, serving
from tests.datasets import numeric_data, read_numbers, read_texts, text_data
from tests.formats import files
from tests.networks import fitted
from tests.server import COMMAND, Server
from weightd.core.dataset import Dataset
from weightd.core.kinds import KINDS
from weightd.schema import Json


def _milliseconds(work: Callable[[], Any]) -> float:
    return 1000 * timed(work, budget=1)[0]


def _call(server: Server, method: str, path: str, body: bytes | None = None) -> float | str:
    """A dash where the kind has no such call."""
    statuses = []
    milliseconds = _milliseconds(
        lambda: statuses.append(server.send(method, path, data=body).status_code)
    )
    if set(statuses) - {200, 422}:
        raise RuntimeError(f"{method} {path} gave {statuses}")
    return milliseconds if statuses[0] == 200 else "–"


def life_cycle(server: Server, kind: str, body: bytes, data: Dataset) -> Json | None:
    model = server.create(kind)
    if (training := _call(server, "POST", f"{model}/train?wait=600", body)) == "–":
        return None
    seconds, network = timed(lambda: fitted(kind, data), budget=1)
    row: Json = {"train": training, "(core)": 1000 * seconds}
    row["predict"] = _call(server, "POST", f"{model}/predict", body)
    row["(core) "] = _milliseconds(lambda: network.predict(data, network.Options.defaults()))
    row |= {call: _call(server, "POST", f"{model}/{call}", body) for call in ("winner", "evaluate")}
    for call in ("history", "units", "weights", "export"):
        row[call] = _call(server, "GET", f"{model}/{call}")
    exported = server.send("GET", f"{model}/export").content
    copy = f"/v1/models/import?name={model.rpartition('/')[2]}-copy"
    row["import"] = 1000 * timed(lambda: server.post(copy, status=201, data=exported), 1)[0]
    lesson = b"\n".join(body.splitlines()[:11])
    return row | {"learn 10": _call(server, "POST", f"{model}/learn", lesson)}


def every_kind(folder: Path, database: str) -> list[Json]:
    sets = {
        "trec.train": text_data(*read_texts(folder, "trec.train")),
        "digits": numeric_data(*read_numbers(folder, "digits")),
    }
    with serving(database) as server:
        return [
            {"Kind": kind, "Data": name, **row}
            for name, data in sets.items()
            for kind in KINDS
            if (row := life_cycle(server, kind, csv_file(folder, name), data))
        ]


def every_format(folder: Path) -> list[Json]:
    """`evaluate` reads all rows and replies with little, so the format's cost shows."""
    texts, labels = read_texts(folder, "banking77.train")
    numbers, digits = read_numbers(folder, "mnist5k")
    pixels = csv_file(folder, "mnist5k").partition(b"\n")[0].decode().strip().split(",")
    tables = {
        "banking77.train": (["text", "label"], list(zip(texts, labels, strict=True))),
        "mnist5k": (
            pixels,
            [[*row, y] for row, y in zip(numbers.astype(int).tolist(), digits, strict=True)],
        ),
    }
    rows = []
    with serving() as server:
        for name, (header, cells) in tables.items():
            model = server.trained(csv_file(folder, name))
            bodies = {form: write(header, cells) for form, write in files.WRITERS.items()}
            bodies["gzipped csv"] = gzip.compress(csv_file(folder, name), 1)
            row = {
                form: _call(server, "POST", f"{model}/evaluate", body)
                for form, body in bodies.items()
            }
            rows.append({"Data": name, **row})
        rows[-1]["npy (predict)"] = _call(server, "POST", f"{model}/predict", npy(numbers))
    return rows


def every_command(folder: Path) -> list[Json]:
    """Each is a new process, and so pays for starting Python."""
    train, test = (folder / f"banking77.{part}.csv.gz" for part in ("train", "test"))
    with serving() as server, tempfile.TemporaryDirectory() as scratch:
        file, model = Path(scratch, "model.npz"), server.trained(train.read_bytes())
        name, copies = model.rpartition("/")[2], itertools.count()

        def command(*arguments: Any) -> float:
            def once() -> None:
                words = [str(word).replace("COPY", f"copy{next(copies)}") for word in arguments]
                settings = os.environ | {"WEIGHTD_URL": server.url}
                subprocess.run([*COMMAND, *words], env=settings, check=True, capture_output=True)

            return 1000 * timed(once)[0]

        def call(method: str, path: str, body: bytes | None = None) -> float | str:
            return _call(server, method, model + path, body)

        times = {
            "--help": (command("--help"), ""),
            "train": (
                command("train", name, train),
                call("POST", "/train?wait=600", train.read_bytes()),
            ),
            "predict, one text": (
                command("predict", name, "hello"),
                call("POST", "/predict", b'["hello"]'),
            ),
            "predict, a file": (
                command("predict", name, "-f", test),
                call("POST", "/predict", test.read_bytes()),
            ),
            "history": (command("history", name), call("GET", "/history")),
            "export": (command("export", name, "-"), call("GET", "/export")),
        }
        file.write_bytes(server.send("GET", f"{model}/export").content)
        times["import"] = command("import", "COPY", file), ""
    return [
        {"Command": key, "Command line": own, "HTTP": http} for key, (own, http) in times.items()
    ]


def run(folder: Path) -> None:
    for database in ("SQLite", "Postgres"):
        print_table(
            f"Milliseconds a call, all rows as CSV, {database}", every_kind(folder, database)
        )
    print_table("Milliseconds to evaluate a perceptron, by format", every_format(folder))
    print_table("Milliseconds a command, banking77", every_command(folder))
