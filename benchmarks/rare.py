"""Each label's mean probability over its share of the test rows, for labels of 1% or more."""

from pathlib import Path

from benchmarks.encoder import data_of
from benchmarks.measure import print_table
from benchmarks.text import SETS
from tests.networks import fitted
from weightd.schema import Json


def ratios(folder: Path, name: str) -> Json:
    test = data_of(folder, f"{name}.test")
    metrics = fitted("perceptron", data_of(folder, f"{name}.train")).evaluate(test)
    shares = ((it["mean_probability"], it["support"] / len(test)) for it in metrics["per_label"])
    found = [mean / share for mean, share in shares if share >= 0.01]
    return {"Set": name, "Least": min(found), "Greatest": max(found)}


def run(folder: Path) -> None:
    print_table("Probability over share", [ratios(folder, name) for name in (*SETS, "goemotions")])
