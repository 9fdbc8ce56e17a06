"""The perceptron with the `minilm` sentence encoder, beside the same without it."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table, timed
from tests.datasets import read_texts, text_data
from tests.networks import fitted
from weightd.core.dataset import Dataset
from weightd.core.features.encoder import ENCODERS
from weightd.schema import Json

INPUTS: dict[str, Json] = {"none": {}, "minilm": {"encoder": "minilm"}}


def _parts(folder: Path, name: str) -> list[Dataset]:
    return [text_data(*read_texts(folder, f"{name}.{part}")) for part in ("train", "test")]


def whole_set(folder: Path, name: str) -> list[Json]:
    """Training is timed once, since a second run would find its texts already encoded."""
    (train, test), rows = _parts(folder, name), []
    for encoder, input in INPUTS.items():
        seconds, network = timed(lambda input=input: fitted("perceptron", train, input), repeats=1)
        metrics = network.evaluate(test)
        scores = {"Accuracy %": 100 * metrics["accuracy"], "ECE": metrics["calibration_error"]}
        rows.append({"Set": name, "Encoder": encoder, **scores, "Seconds": seconds})
    return rows


def few_examples(folder: Path, each: int = 10, draws: int = 5) -> list[Json]:
    train, test = _parts(folder, "banking77")
    labels = np.array(train.labels)
    by_label = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    samples = [
        train.take(np.concatenate([rng.choice(rows, each, replace=False) for rows in by_label]))
        for rng in map(np.random.default_rng, range(draws))
    ]
    rows = []
    for encoder, input in INPUTS.items():
        networks = [fitted("perceptron", sample, input) for sample in samples]
        accuracy = np.mean([network.evaluate(test)["accuracy"] for network in networks])
        rows.append({"Encoder": encoder, "Accuracy %": 100 * float(accuracy)})
    return rows


def run(folder: Path) -> None:
    ENCODERS.model("minilm")  # Any download is no part of the times.
    rows = [row for name in ("banking77", "trec") for row in whole_set(folder, name)]
    print_table("With a sentence encoder, in process", rows)
    print_table("banking77 from 10 examples a label, mean of 5 draws", few_examples(folder))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
