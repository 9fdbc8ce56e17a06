"""The perceptron with sentence encoders: accuracy from few labels, and the rate of new texts."""

import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import orjson
from sklearn.linear_model import LogisticRegression

from benchmarks.load import rate
from benchmarks.measure import print_table, timed
from benchmarks.over_http import csv_file, serving
from tests.datasets import read_texts, text_data
from tests.networks import fitted
from weightd.core.dataset import Dataset
from weightd.core.features.encoder import ENCODERS, Encoder
from weightd.schema import Json

ENGLISH = ("sms_spam", "trec", "banking77", "ag_news", "newsgroups20", "goemotions")
PEERS = Path(__file__).with_name("transformer_peers.py")
#: Long texts take long to encode, so some cases use only so many test rows.
SAMPLED_TEST = 1000


def data_of(folder: Path, name: str, rows: int | None = None) -> Dataset:
    """The rows that have one label, or a seeded sample of them."""
    texts, labels = read_texts(folder, name)
    single = np.flatnonzero(["|" not in label for label in labels])
    chosen = single if rows is None else np.random.default_rng(0).permutation(single)[:rows]
    return text_data(texts, labels).take(chosen)


def trained(train: Dataset, test: Dataset, encoder: str | None) -> Json:
    """The time includes encoding the rows, but not loading the encoder."""
    if encoder:
        Encoder.named(encoder).transform([["Any other text clears the latest vectors."]])
    seconds, network = timed(lambda: fitted("perceptron", train, {"encoder": encoder}), repeats=1)
    metrics, chosen = network.evaluate(test), network.features.settings
    return {
        "Encoder": encoder or "none",
        "Accuracy %": 100 * metrics["accuracy"],
        "Calibration error": metrics["calibration_error"],
        "Seconds": seconds,
        "Chosen": f"{chosen.kernel} {chosen.embedding_weight} {network.params.label_names}",
    }


def published(folder: Path, encoder: str, parts: list[str]) -> list[Json]:
    rows = []
    for part in parts:
        test = data_of(folder, f"{part.partition('.')[0]}.test")
        rows.append({"Set": part} | trained(data_of(folder, part), test, encoder))
    return rows


def beside_regression(folder: Path, name: str, encoder: str = "minilm") -> Json:
    """Logistic regression gets its best C on the test rows, which favours it."""
    train, test = (
        data_of(folder, f"{name}.train", 500),
        data_of(folder, f"{name}.test", SAMPLED_TEST),
    )
    own, embed = trained(train, test, encoder), Encoder.named(encoder, 1).transform
    unseen, seen = (np.nan_to_num(embed(data.texts)) for data in (test, train))
    peers = (LogisticRegression(C=c, max_iter=500).fit(seen, train.labels) for c in (1, 10, 100))
    best = max(peer.score(unseen, test.labels) for peer in peers)
    plain = trained(train, test, None)["Accuracy %"]
    return {"Set": name} | own | {"Logistic regression": 100 * best, "No encoder": plain}


def cost_of_int8(folder: Path, name: str, encoder: str) -> Json:
    """The mean over draws of 500 rows, on other rows of the training file."""
    data, row = data_of(folder, f"{name}.train", 3000), {"Set": name, "Encoder": encoder}
    weights, profile = ENCODERS.described(encoder)
    for int8 in (False, True):
        ENCODERS._described[ENCODERS.require(encoder)] = weights, replace(profile, int8=int8)
        Encoder.named(encoder).transform(data.texts)
        fixed, accuracies = {"encoder": encoder, "kernel": "rbf", "embedding_weight": 2.4}, []
        for draw in np.array_split(np.arange(len(data)), 6):
            network = fitted("perceptron", data.take(draw), fixed, label_names=False, validation=0)
            rest = data.take(np.setdiff1d(np.arange(len(data)), draw))
            accuracies.append(network.evaluate(rest)["accuracy"])
        row["int8" if int8 else "float32"] = 100 * float(np.mean(accuracies))
    ENCODERS._described[ENCODERS.require(encoder)] = weights, profile
    return row


def peer(*arguments: object) -> Json:
    """sentence-transformers and SetFit need other versions of some libraries, so they run apart."""
    python = shutil.which("setfit-python") or "setfit-python"
    return orjson.loads(
        subprocess.check_output([python, PEERS, *map(str, arguments)]).splitlines()[-1]
    )


def new_texts(folder: Path) -> list[Json]:
    """No text is sent twice in a row, so each is encoded."""
    texts = data_of(folder, "banking77.test", 3000).texts[0]
    with serving() as server:
        model = server.trained(csv_file(folder, "banking77.train10"), input={"encoder": "minilm"})
        alone = rate(f"{server.url}{model}/predict", [{"text": text} for text in texts]).per_second
        start = time.perf_counter()
        for first in range(0, len(texts), 1000):
            server.results(model, texts=texts[first : first + 1000])
        together = len(texts) / (time.perf_counter() - start)
    theirs = peer("rates", folder)
    return [
        {"Texts a call": size, "weightd over HTTP": own, "sentence-transformers": theirs[size]}
        | {"×": own / theirs[size]}
        for size, own in (("1", alone), ("1000", together))
    ]


def run(folder: Path) -> None:
    few = ["banking77.train5", "banking77.train10"]
    rows = published(folder, "minilm", [*few, "banking77.train", "trec.train"])
    print_table("With a sentence encoder, in process", rows + published(folder, "mpnet", few))
    rows = [beside_regression(folder, name) for name in ENGLISH]
    print_table("From 500 rows", [*rows, beside_regression(folder, "shopping_zh", "multilingual")])
    cases = [("banking77", "minilm"), ("trec", "minilm"), ("shopping_zh", "multilingual")]
    print_table("Accuracy by precision", [cost_of_int8(folder, *case) for case in cases])
    print_table("New texts a second", new_texts(folder))
