"""10,000 labels: which of so many posts of newsgroups20 a few words come from."""

from functools import partial
from pathlib import Path

import numpy as np

import weightd
from benchmarks.measure import print_table, timed
from benchmarks.text import Classifier, tokenized, train_fasttext
from tests.datasets import read_texts

LABELS, ROWS_A_LABEL, WORDS = 10_000, 10, 8

Rows = tuple[list[str], list[str]]


def passages(folder: Path) -> tuple[Rows, Rows]:
    """Rows to train on and one a label to test on: words drawn from the end of each post."""
    posts = [text.split()[-60:] for text in read_texts(folder, "newsgroups20.train")[0]]
    posts, rng = [post for post in posts if len(post) == 60][:LABELS], np.random.default_rng(0)

    def drawn(times: int) -> Rows:
        labels = [label for label in range(len(posts)) for _ in range(times)]
        places = (np.sort(rng.choice(60, WORDS, replace=False)) for _ in labels)
        texts = [" ".join(posts[label][at] for at in next(places)) for label in labels]
        return texts, [f"post {label}" for label in labels]

    return drawn(ROWS_A_LABEL), drawn(1)


def train_weightd(texts: list[str], labels: list[str]) -> Classifier:
    return weightd.Model().fit(texts, labels).predict


def run(folder: Path) -> None:
    train, (texts, truth) = passages(folder)
    for text in train[0]:
        tokenized(text)
    trainers = {"weightd": train_weightd}
    # Its plain softmax would take over half an hour of CPU time.
    trainers |= {f"fastText, {it}": partial(train_fasttext, loss=it) for it in ("hs", "ns")}
    rows = []
    for name, trainer in trainers.items():
        seconds, classify = timed(partial(trainer, *train), repeats=1)
        accuracy = float(100 * np.mean(np.array(classify(texts)) == truth))
        rows.append({"Trainer": name, "Seconds": seconds, "Accuracy %": accuracy})
    print_table(f"{len(truth):,} labels and {len(train[0]):,} texts", rows)
