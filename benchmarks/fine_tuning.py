"""SetFit on the same encoder. It takes long, so it runs only if it is named."""

from pathlib import Path

from benchmarks.encoder import peer, published
from benchmarks.measure import print_table


def run(folder: Path) -> None:
    (own,) = published(folder, "minilm", ["banking77.train5"])
    rows = [{"Trainer": "weightd"} | own, {"Trainer": "SetFit"} | peer("setfit", folder, "train5")]
    print_table("banking77 from 5 examples a label", rows)
