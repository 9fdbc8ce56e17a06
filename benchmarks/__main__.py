"""`python -m benchmarks FOLDER [NAME ...]`: weightd beside its peers, in one run."""

import argparse
from importlib import import_module
from pathlib import Path

NAMES = [
    "text",
    "encoder",
    "curved",
    "rare",
    "som",
    "art",
    "structure",
    "projections",
    "recurrent",
    "python",
    "reading",
    "learning",
    "corrections",
    "labelling",
    "traffic",
    "dashboard",
    "live",
    "over_http",
    "history",
    "serving",
    "scaling",
    "calls",
    "large",
    "labels",
    "soak",
]
SLOW = ["fine_tuning"]

parser = argparse.ArgumentParser(prog="make bench DATA=FOLDER ARGS=", description=__doc__)
parser.add_argument("folder", type=Path, help="the data sets that docs/performance.md lists")
parser.add_argument(
    "names", nargs="*", help=f"some of {', '.join(NAMES)}; all if absent. Also {SLOW[0]}"
)
arguments = parser.parse_args()
if not arguments.folder.is_dir() or not set(arguments.names) <= {*NAMES, *SLOW}:
    parser.error(f"name a folder of data sets, and then some of {', '.join(NAMES)}")
for name in arguments.names or NAMES:
    import_module(f"benchmarks.{name}").run(arguments.folder)
