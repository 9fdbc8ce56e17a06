"""`python -m tests.stored.record FOLDER` saves what this release stores, for later ones to open.

Run it once for each new format or schema. Never replace a folder that a release has shipped.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.samples import blobs, many_labels, texts
from tests.server import Server, eventually
from weightd.core.kinds import KINDS

SMALL = {"char_ngrams": None, "max_features": 40}


def record_model(server, kind, sample, folder):
    """A trained and, if the kind learns, taught model. None if it does not take the sample."""
    name = f"{kind}-{sample.__name__}"
    model, about = f"/v1/models/{name}", {"description": f"A {kind} of {sample.__name__}."}
    server.post("/v1/models", {"name": name, "kind": kind, "input": SMALL} | about, 201)
    if not server.send("POST", f"{model}/train?wait=60", json=sample(30)).ok:
        server.call("DELETE", model, status=204)
        return None
    lessons = [server.send("POST", f"{model}/learn", json=sample(3, seed)) for seed in (1, 2)]
    exported = server.send("GET", f"{model}/export?examples=true").content
    (folder / f"{name}.npz.gz").write_bytes(gzip.compress(exported))
    question = sample(4, seed=9)
    return {
        "name": name,
        "description": about["description"],
        "learns": all(lesson.ok for lesson in lessons),
        "question": question,
        "results": server.results(model, **question),
        "examples": server.get(f"{model}/examples")["examples"],
        "points": server.get(f"{model}/history")["total"],
    }


def lives(server):
    """Models with a past. Yields each name, with a question and whether it can train again."""

    def create(name, kind="perceptron", **input):
        server.post("/v1/models", {"name": name, "kind": kind, "input": SMALL | input}, 201)
        return f"/v1/models/{name}"

    def teach(model, *words):
        for word in words:
            server.post(f"{model}/learn", {"text": f"{word} soup", "label": word, "id": word})

    question = texts(4, seed=9)
    question["texts"][0] = "violin soup"
    for kind in ("perceptron", "som", "art"):
        model = create(f"{kind}-rolled-back", kind, max_features=200)
        server.train(model, texts(30))
        teach(model, "violin", "rocket")
        server.train(model, texts(9, 1), append=True, updates="drop")
        teach(model, "tulip", "quartz")
        server.post(f"{model}/undo")
        server.call("PATCH", model, {"active_version": 1})
        teach(model, "comet", "violin", "harp")
        yield model, question, True
    model = create("started-by-learn", max_features=200)
    teach(model, "violin", "rocket", "tulip")
    yield model, question, True
    model = create("set-by-hand", type="text", max_features=200)
    given = {"features": ["soup", "goal"], "labels": ["food", "sport"], "weights": [[-1, 1]]}
    server.call("PUT", f"{model}/weights", given)
    teach(model, "violin")
    yield model, question, False
    bare = server.send("GET", "/v1/models/perceptron-rolled-back/export").content
    server.post("/v1/models/import?name=bare", status=201, data=bare)
    teach("/v1/models/bare", "cello")
    yield "/v1/models/bare", question, False
    lists = {"texts": texts(30)["texts"], "labels": [[label] for label in texts(30)["labels"]]}
    targets = {"vectors": (vectors := blobs(30)["vectors"]), "targets": [sum(v) for v in vectors]}
    for name, data in (("lists", lists), ("targets", targets)):
        server.train(model := create(name), data)
        for row in range(3):
            inputs, answers = data.values()
            server.post(
                f"{model}/learn", dict(zip(data, ([inputs[row]], [answers[row + 1]]), strict=True))
            )
        yield model, {key: cells[4:8] for key, cells in data.items()}, True
    stores = [{"store": f"S{row % 210}", "label": "ab"[row % 2]} for row in range(420)]
    server.train(
        model := create("stores", max_features=None), {"rows": stores}, category_columns="store"
    )
    server.post(f"{model}/learn", {"rows": stores[:2]})
    yield model, {"rows": stores[4:8]}, True
    for kind in ("som", "art"):
        server.train(model := create(f"{kind}-latent", kind), {"texts": texts(240)["texts"]})
        yield model, {"texts": question["texts"]}, True
    server.post(f"{(model := create('pooled'))}/pool", {"texts": (pile := texts(120))["texts"]})
    for _ in range(3):
        rows = server.get(f"{model}/suggestions")["suggestions"]
        lesson = [row | {"label": pile["labels"][row["_number"]]} for row in rows]
        server.post(f"{model}/learn", {"rows": lesson})
        eventually(lambda: all(run["finished"] for run in server.get(f"{model}/runs")["runs"]))
    yield model, question, True
    whole = {"max_features": None}
    for name, input, data in (
        ("curved", {"kernel": "rbf"}, blobs(30)),
        ("sparse", whole | {"word_ngrams": [1, 1]}, many_labels(510, 1)),
    ):
        server.train(model := create(name, **input), data)
        server.call("PATCH", model, {"defaults": {"thresholds": {data["labels"][1]: 0.01}}})
        server.post(f"{model}/learn", {key: cells[:2] for key, cells in data.items()})
        yield model, {key: cells[4:8] for key, cells in data.items()}, True


def record_life(server, model, question, trains, folder):
    name = model.rpartition("/")[2]
    exported = server.send("GET", f"{model}/export?examples=true").content
    (folder / f"{name}.npz.gz").write_bytes(gzip.compress(exported))
    numbers = [version["version"] for version in server.get(f"{model}/versions")["versions"]]
    return {
        "name": name,
        "learns": True,
        "trains": trains,
        "question": question,
        "results": server.results(model, **question),
        "by_version": {str(n): server.results(model, **question, version=n) for n in numbers},
        "examples": server.get(f"{model}/examples")["examples"],
        "pool": server.get(f"{model}/examples", source="pool")["examples"],
        "points": server.get(f"{model}/history")["total"],
    }


def record(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with Server(f"{scratch}/live.db", checkpoint_updates=4) as server:
            models = [record_model(server, k, s, folder) for k in KINDS for s in (texts, blobs)]
            models += [record_life(server, *life, folder) for life in lives(server)]
            # Time for checkpoints.
            time.sleep(20)
        with closing(sqlite3.connect(f"{scratch}/live.db")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        (folder / "weightd.db.gz").write_bytes(gzip.compress(Path(scratch, "copy.db").read_bytes()))
    (folder / "expected.json.gz").write_bytes(
        gzip.compress(json.dumps(list(filter(None, models))).encode())
    )


if __name__ == "__main__":
    record(Path(sys.argv[1]))
