"""Seeded lives of a model, checked against an oracle after each step. ROUNDS=100 plays so many."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from uuid import uuid4

import numpy as np
import pytest

from tests.api.test_versions import stored_bytes
from tests.faults import ROUNDS
from tests.processes.oracle import Oracle, Version
from tests.samples import TOPICS
from tests.server import Client, Server, eventually

STEPS = 60 if ROUNDS else 25


class Life:
    """Every method in `WEIGHTS` is a step. Those with `beside` in their name make calls at once."""

    def __init__(self, server, seed):
        self.api, self.rng, self.oracle = server, random.Random(seed), Oracle()
        self.model = server.create(("perceptron", "perceptron", "art", "som")[seed % 4])
        self.ids, self.salt = count(), uuid4().hex[:6]
        self.ended(self.queue(append=False))

    def text(self, id):
        return f"{TOPICS['food'][id % 8]} row{self.salt}x{id}y"

    def rows(self, size, labels=tuple(TOPICS)):
        ids = [next(self.ids) for _ in range(size)]
        self.oracle.labels |= {id: labels[id % len(labels)] for id in ids}
        return {
            "ids": ids,
            "texts": list(map(self.text, ids)),
            "labels": [self.oracle.labels[id] for id in ids],
        }

    def post(self, call, body=None, **options):
        return Client(self.api.url).post(f"{self.model}/{call}", body, **options)

    def together(self, *calls):
        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(lambda call: call(), calls))

    def queue(self, append=None, **options):
        """A run that is still open, with its recipe and the one before."""
        append = self.rng.random() < 0.5 if append is None else append
        rows, base = self.rows(self.rng.randrange(24, 40)), self.oracle.recipe
        run = self.post("train", rows | {"append": append} | options, status=202)
        self.oracle.recipe = base._replace(
            uploaded=(*(base.uploaded if append else ()), *rows["ids"])
        )
        return run, self.oracle.recipe, base

    def ended(self, queued, live=True):
        run = self.api.get(f"/v1/runs/{queued[0]['id']}", wait=120)
        assert run["state"] == "succeeded", run
        updates = self.api.get(f"{self.model}/versions/{run['version']}")["updates"]
        self.oracle.add_version(run["version"], queued[1], updates if live else 0)
        if live:
            self.oracle.active = run["version"]

    def train(self):
        self.ended(self.queue())

    def train_a_candidate(self):
        self.ended(self.queue(activate=False), live=False)

    def train_behind_a_closed_gate(self):
        self.api.call("PATCH", self.model, {"gate": {"min": {"accuracy": 2}}})
        self.ended(queued := self.queue(), live=False)
        self.api.call("PATCH", self.model, {"gate": None})
        self.oracle.recipe = queued[2]

    def learn(self):
        size = self.rng.choices([1, 3, 70, 270], [20, 5, 1, 1])[0]
        rows = self.rows(size, self.rng.choice([tuple(TOPICS), ("extra",)]))
        self.post("learn", rows)
        self.oracle.lessons.append(rows["ids"])
        self.oracle.catch_up(self.oracle.active)

    def learn_often(self):
        for _ in range(self.rng.choices([5, 70], [9, 1])[0]):
            self.learn()

    def undo(self, way=None):
        oracle = self.oracle
        if not (journal := dict(oracle.versions[oracle.active].journal)):
            self.post("undo", status=409)
            return
        number = self.rng.choice(list(journal))
        options, undone = {
            "last": ({}, [max(journal)]),
            "one": ({"update": number}, [number]),
            "to": ({"to": number - 1}, [n for n in journal if n >= number]),
        }[way or self.rng.choice(["last", "one", "to"])]
        self.post("undo", options)
        oracle.gone |= {id for n in undone for id in journal[n]}
        oracle.catch_up(oracle.active)

    def relabel(self):
        oracle, labels = self.oracle, sorted(set(self.oracle.examples().values()))
        old = self.rng.choice(labels)
        renamed = {
            old: self.rng.choice([None, labels[0]]) if old == "extra" else f"name{next(self.ids)}"
        }
        if set(oracle.recipe.uploaded) - set(oracle.versions[oracle.active].recipe.uploaded):
            self.api.post(f"{self.model}/relabel", {"labels": renamed}, 409)
            return
        run = self.post("relabel", {"labels": renamed})
        oracle.recipe = oracle.recipe._replace(
            relabels=(*oracle.recipe.relabels, (renamed, next(self.ids)))
        )
        self.ended((run, oracle.recipe))

    def forget(self, queued=None):
        oracle = self.oracle
        id = self.rng.choice(
            sorted(self.rng.choice([oracle.labels, oracle.taught() or oracle.labels]))
        )
        sent = self.api.send("POST", f"{self.model}/forget", json={"ids": [id]})
        if sent.status_code == 404:
            assert id not in oracle.examples()
            return queued and self.ended(queued)
        assert sent.ok, sent.text
        deleted, active = oracle.trained_on(id), oracle.versions[oracle.active]
        repaired = [
            n for n, v in oracle.versions.items() if any(id in it for it in v.journal.values())
        ]
        oracle.gone.add(id)
        for number in deleted:
            del oracle.versions[number]
        for number in set(repaired) - set(deleted):
            oracle.catch_up(number)
        if queued is None and oracle.active in deleted:
            self.ended((sent.json(), active.recipe))
        elif queued:
            self.after_racing_forget(queued, active.recipe)
        if self.api.database_url.startswith("sqlite"):
            eventually(
                lambda: f"row{self.salt}x{id}y".encode() not in stored_bytes(self.api), 20, 0.2
            )

    def after_racing_forget(self, queued, replaced):
        """The queued rows must be live, whichever version was repaired."""
        self.api.get(f"/v1/runs/{queued[0]['id']}", wait=120)
        self.oracle.active = self.api.get(self.model)["active_version"]
        self.oracle.add_version(self.oracle.active, queued[1])
        for version in self.api.get(f"{self.model}/versions")["versions"]:
            if version["version"] not in self.oracle.versions:
                self.oracle.add_version(version["version"], replaced)

    def roll_back(self):
        number = self.rng.choice(list(self.oracle.versions))
        self.api.call("PATCH", self.model, {"active_version": number})
        self.oracle.activate(number)

    def prune(self):
        keep, oracle = self.rng.randrange(3), self.oracle
        older = sorted(oracle.versions, reverse=True)[keep:]
        assert self.post("prune", {"keep": keep})["deleted"] == sorted(set(older) - {oracle.active})
        oracle.versions = {
            n: v for n, v in oracle.versions.items() if n == oracle.active or n not in older
        }

    def export_and_import(self):
        oracle, name = self.oracle, uuid4().hex
        content = self.api.send("GET", f"{self.model}/export?examples=true").content
        self.api.post(f"/v1/models/import?name={name}", status=201, data=content)
        self.api.call("DELETE", self.model, status=204)
        self.model, recipe = f"/v1/models/{name}", oracle.versions[oracle.active].recipe
        oracle.versions = {1: Version(recipe, oracle.learned(oracle.active))}
        oracle.activate(1)

    def cancel_beside_train(self):
        queued = self.queue()
        if self.api.send("POST", f"/v1/runs/{queued[0]['id']}/cancel").ok:
            self.oracle.recipe = queued[2]
        else:
            self.ended(queued)

    def learn_beside_train(self):
        queued = self.queue()
        self.learn_often()
        self.ended(queued)

    def forget_beside_train(self):
        self.forget(self.queue())

    def roll_back_beside_train(self):
        queued = self.queue()
        self.roll_back()
        self.ended(queued, live=False)

    def append_beside_append(self):
        parts, base = [self.rows(12), self.rows(12)], self.oracle.recipe
        calls = (
            lambda rows=rows: self.post("train?append=true", rows, status=202) for rows in parts
        )
        first, second = sorted(
            zip(self.together(*calls), parts, strict=True), key=lambda it: it[0]["id"]
        )
        for (run, rows), live in ((first, False), (second, True)):
            base = self.oracle.recipe = base._replace(uploaded=(*base.uploaded, *rows["ids"]))
            self.ended((run, base), live)

    def learn_beside_undo(self):
        oracle = self.oracle
        if len(journal := oracle.versions[oracle.active].journal) > 1:
            number, rows = self.rng.choice(list(journal)[:-1]), self.rows(1)
            self.together(
                lambda: self.post("undo", {"update": number}), lambda: self.post("learn", rows)
            )
            oracle.gone |= set(journal[number])
            oracle.lessons.append(rows["ids"])
            oracle.catch_up(oracle.active)

    def learn_beside_roll_back(self):
        rows = self.rows(1)
        before = self.oracle.active
        reply, _ = self.together(lambda: self.post("learn", rows), self.roll_back)
        self.oracle.lessons.append(rows["ids"])
        assert reply["version"] in (before, self.oracle.active)
        for number in (reply["version"], self.oracle.active):
            self.oracle.catch_up(number)

    def check(self):
        api, oracle = Client(self.api.url), self.oracle
        versions = api.get(f"{self.model}/versions")["versions"]
        assert {v["version"]: v["active"] for v in versions} == {
            n: n == oracle.active for n in oracle.versions
        }
        stored = api.get(f"{self.model}/examples", limit=10**6)["examples"]
        assert {row["id"]: row["label"] for row in stored} == oracle.examples()

        version, learned = oracle.versions[oracle.active], oracle.learned(oracle.active)
        lessons = [id for lesson in oracle.lessons for id in lesson]
        answer = api.post(f"{self.model}/predict", {"texts": ["soup", *map(self.text, lessons)]})
        assert (answer["version"], answer["updates"]) == (
            oracle.active,
            max(version.journal, default=0),
        )
        results = zip(lessons, answer["results"][1:], strict=True)
        looked_up = {id: result["label"] for id, result in results if result["taught"]}
        assert looked_up == {id: oracle.label(id, version.recipe) for id in learned}
        export = np.load(io.BytesIO(api.send("GET", f"{self.model}/export").content))
        uploaded = oracle.counting(version.recipe.uploaded, version.recipe)
        assert len(export["learned_from"]) == len(learned) + len(uploaded)


WEIGHTS = {Life.learn: 5, Life.undo: 3, Life.roll_back: 3, Life.forget: 2} | dict.fromkeys(
    (
        *(Life.train, Life.train_a_candidate, Life.train_behind_a_closed_gate, Life.learn_often),
        *(Life.relabel, Life.prune, Life.export_and_import),
        *(step for name, step in vars(Life).items() if "_beside_" in name),
    ),
    1,
)


@pytest.fixture(scope="module")
def server(new_database):
    with Server(new_database(), checkpoint_updates=10) as server:
        yield server


@pytest.mark.parametrize("seed", range(ROUNDS or 1))
def test_the_same_rows_count_and_the_same_version_is_live_as_in_the_oracle(server, seed):
    life = Life(server, seed)
    for step in life.rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
        print(step.__name__)
        step(life)
        life.check()
    assert '"level":"error"' not in server.log()
