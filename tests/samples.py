"""Small made-up data."""

import csv
import io

import numpy as np

TOPICS = {
    "food": ["soup", "bread", "cheese", "salad", "dinner", "recipe", "butter", "oven"],
    "sport": ["goal", "match", "coach", "league", "runner", "stadium", "referee", "score"],
    "travel": ["train", "hotel", "ticket", "flight", "luggage", "passport", "harbour", "visa"],
}
_FILLERS = ["the", "a", "was", "my", "new", "very", "today", "and"]


def texts(count=90, seed=0, topics=tuple(TOPICS)):
    rng = np.random.default_rng(seed)
    labels = [topics[row % len(topics)] for row in range(count)]
    words = [[*rng.choice(TOPICS[label], 3), *rng.choice(_FILLERS, 3)] for label in labels]
    return {"texts": [" ".join(rng.permutation(row)) for row in words], "labels": labels}


def blobs(count=90, seed=0):
    """Three groups in four columns of very different scales."""
    rng = np.random.default_rng(seed)
    groups = np.arange(count) % 3
    centres = np.array([[0, 0, 5, 5], [5, 0, 0, 9], [0, 5, 9, 0]])
    vectors = (centres[groups] + rng.normal(0, 0.4, (count, 4))) * [1, 10, 0.1, 100]
    return {"vectors": vectors.round(4).tolist(), "labels": ["abc"[group] for group in groups]}


def as_csv(header, rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows([header, *rows])
    return output.getvalue().encode()


def slow_run(api):
    """A model, and the path of its run, which would go on for minutes."""
    model = api.create("som", rows=20, cols=20, epochs=100_000, mode="online")
    run = api.post(f"{model}/train", blobs(3000), 202)
    return model, f"/v1/runs/{run['id']}"


def many_labels(labels=600, rows_each=4, seed=0):
    """Each label has five of 1,500 made-up words. A row has two or three of them, and one other."""
    letters = np.random.default_rng(0).integers(97, 123, (1500, 5))
    words = np.array(["".join(map(chr, word)) for word in letters])
    own, rng = np.random.default_rng(1).integers(0, 1500, (labels, 5)), np.random.default_rng(seed)
    codes = np.repeat(np.arange(labels), rows_each)
    drawn = ([*rng.permutation(own[it])[: rng.integers(2, 4)], rng.integers(1500)] for it in codes)
    return {"texts": [" ".join(words[row]) for row in drawn], "labels": [f"c{it}" for it in codes]}
