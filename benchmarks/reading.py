"""Reading a file to rows with roles, in each format, beside the same table as CSV."""

from pathlib import Path

from benchmarks.measure import print_table, timed
from tests.datasets import read_rows
from tests.formats.files import WRITERS, read
from weightd.schema import Json


def run(folder: Path) -> None:
    rows = []
    for name in ("iris", "banking77.train", "shopping_zh.train", "mnist5k"):
        header, *cells = read_rows(folder, name)
        if name == "mnist5k":
            cells = [list(map(int, row)) for row in cells]
        bodies = {form: write(header, cells) for form, write in WRITERS.items()}
        seconds = {form: timed(lambda b=body: read(b), 9)[0] for form, body in bodies.items()}
        row: Json = {"Data": name, "CSV, ms": 1000 * (csv := seconds.pop("csv"))}
        rows.append(row | {form: it / csv for form, it in seconds.items()})
    print_table("Reading a file: milliseconds as CSV, and times that in other formats", rows)
