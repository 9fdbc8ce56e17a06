"""`rates FOLDER` or `setfit FOLDER DRAW` prints a peer's figures as JSON. It needs no weightd."""

import csv
import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def read(folder: str, part: str) -> tuple[list[str], list[str]]:
    with gzip.open(Path(folder, f"banking77.{part}.csv.gz"), "rt", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    return [row[0] for row in rows], [row[1] for row in rows]


def rates(folder: str) -> dict[str, float]:
    """Texts a second, by the texts in a call. It only encodes them, in process."""
    from sentence_transformers import SentenceTransformer

    model, texts, found = SentenceTransformer(MODEL), read(folder, "test")[0], {}
    model.encode(texts[:50])
    for size, own in ((1, texts[::6]), (1000, texts[:3000])):
        start = time.perf_counter()
        for first in range(0, len(own), size):
            model.encode(own[first : first + size])
        found[str(size)] = len(own) / (time.perf_counter() - start)
    return found


def setfit(folder: str, draw: str) -> dict[str, float]:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model, (texts, labels) = SetFitModel.from_pretrained(MODEL), read(folder, draw)
    rows, start = Dataset.from_dict({"text": texts, "label": labels}), time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        settings = TrainingArguments(scratch, num_iterations=20, num_epochs=1, save_strategy="no")
        Trainer(model, settings, train_dataset=rows).train()
    seconds, (texts, labels) = time.perf_counter() - start, read(folder, "test")
    right = sum(given == label for given, label in zip(model.predict(texts), labels, strict=True))
    return {"Accuracy %": 100 * int(right) / len(labels), "Seconds": seconds}


if __name__ == "__main__":
    print(json.dumps({"rates": rates, "setfit": setfit}[sys.argv[1]](*sys.argv[2:])))
