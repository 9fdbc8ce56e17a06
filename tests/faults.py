"""What the tests of faults and limits share."""

import io
import os
from contextlib import closing

import numpy as np
import pytest

from tests.samples import blobs, texts
from weightd.store.database import Database

ROUNDS = int(os.environ.get("ROUNDS", 0))
#: CI has ten minutes, so it leaves out what a plain `make test` still runs.
HURRIED = bool(os.environ.get("CI")) and not ROUNDS
slow = pytest.mark.skipif(HURRIED, reason="slow; runs without CI, or with ROUNDS=1")
SAMPLES = {"perceptron": texts, "som": blobs, "art": blobs}


def lesson(kind, number):
    """One row that no other call of this function gives, with `number` as its id."""
    row = {key: [cells[number % 3]] for key, cells in SAMPLES[kind](3, 10**6 + number).items()}
    if "texts" in row:
        row["texts"][0] += f" word{number}"
    return row | {"ids": [number]}


def unlearned(api, model):
    """How many more rows are stored than the active version has learned."""
    export = np.load(io.BytesIO(api.send("GET", f"{model}/export").content))
    return api.get(f"{model}/examples", limit=1)["total"] - len(export["learned_from"])


def stored_lessons(api, model):
    page = api.get(f"{model}/examples", source="learn", limit=10**9)
    return [row["id"] for row in page["examples"]]


def assert_whole(server, model, kind, taught=(), runs=()):
    """Each run ends with one version that answers, and the active one has every taught row."""
    listed = server.get(f"{model}/runs", limit=10_000)["runs"]
    ended = [server.get(f"/v1/runs/{run['id']}", wait=120) for run in listed]
    assert {run["id"] for run in ended} >= set(runs)
    assert [run for run in ended if run["state"] != "succeeded"] == []
    versions = server.get(f"{model}/versions", limit=10_000)["versions"]
    assert sorted(version["run"] for version in versions) == [run["id"] for run in ended]
    for version in versions:
        question = SAMPLES[kind](3) | {"version": version["version"]}
        assert len(server.results(model, **question)) == 3
    stored = stored_lessons(server, model)
    assert len(set(stored)) == len(stored)
    assert set(stored) >= set(taught)
    assert unlearned(server, model) == 0
    with closing(Database(server.database_url)) as database, database.read() as connection:
        staged = "SELECT count(*) FROM snapshots WHERE version_id IS NULL"
        assert not connection.exec_driver_sql(staged).scalar()
