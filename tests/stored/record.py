"""`python -m tests.stored.record FOLDER` saves what this release stores, for later ones to open.

Run it once for each new format or schema. Never replace a folder that a release has shipped.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.samples import blobs, texts
from tests.server import Server
from weightd.core.kinds import KINDS

SMALL = {"char_ngrams": None, "max_features": 40}


def record_model(server, kind, sample, folder):
    """A trained and, if the kind learns, taught model. None if it does not take the sample."""
    name = f"{kind}-{sample.__name__}"
    model = f"/v1/models/{name}"
    server.post("/v1/models", {"name": name, "kind": kind, "input": SMALL}, 201)
    if not server.send("POST", f"{model}/train?wait=60", json=sample(30)).ok:
        server.call("DELETE", model, status=204)
        return None
    lessons = [server.send("POST", f"{model}/learn", json=sample(3, seed)) for seed in (1, 2)]
    exported = server.send("GET", f"{model}/export?examples=true").content
    (folder / f"{name}.npz.gz").write_bytes(gzip.compress(exported))
    question = sample(4, seed=9)
    return {
        "name": name,
        "learns": all(lesson.ok for lesson in lessons),
        "question": question,
        "results": server.results(model, **question),
        "examples": server.get(f"{model}/examples")["examples"],
        "points": server.get(f"{model}/history")["total"],
    }


def record(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with Server(f"{scratch}/live.db") as server:
            models = [record_model(server, k, s, folder) for k in KINDS for s in (texts, blobs)]
        with closing(sqlite3.connect(f"{scratch}/live.db")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        (folder / "weightd.db.gz").write_bytes(gzip.compress(Path(scratch, "copy.db").read_bytes()))
    (folder / "expected.json.gz").write_bytes(
        gzip.compress(json.dumps(list(filter(None, models))).encode())
    )


if __name__ == "__main__":
    record(Path(sys.argv[1]))
