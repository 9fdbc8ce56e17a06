"""Versions own their rows and settings, so no slip loses rows."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Barrier, Event

import numpy as np
import pytest

from tests.faults import slow
from tests.samples import blobs, texts
from tests.server import Client, Server
from weightd.actions.context import Service
from weightd.actions.training.execution import claim_run
from weightd.actions.training.publishing import Publisher
from weightd.config import Config


def rows_of(api, model):
    return api.get(f"{model}/examples", source="train", limit=1)["total"]


def noise(count=300):
    return texts(count, 5) | {"labels": np.random.default_rng(0).choice(["x", "y"], count).tolist()}


@pytest.fixture(scope="module")
def idle(new_database):
    """A server whose runs wait until `training`."""
    with Server(new_database(), trainers=0) as server:
        yield server


@contextmanager
def training(server):
    """A trainer on a thread, as a process takes seconds to start."""
    service, stop = Service(Config(database_url=server.database_url)), Event()

    def work():
        while not stop.wait(0.01):
            if attempt := claim_run(service, "thread"):
                attempt.execute()

    with closing(service.database), ThreadPoolExecutor(1) as pool:
        trainer = pool.submit(work)
        try:
            yield lambda run: server.get(f"/v1/runs/{run['id']}", wait=120)
        finally:
            stop.set()
        trainer.result()


def test_a_tiny_upload_needs_append_either_way_and_a_rollback_brings_the_rows_back(api):
    model = api.trained(texts(300))
    assert "append=false" in api.train(model, texts(3), 409)["detail"]
    assert api.train(model, texts(3), append=False)["data"]["rows"] == 3
    api.call("PATCH", model, {"active_version": 1})
    api.post(f"{model}/prune")
    assert api.train(model, texts(1, 1), append=True)["data"]["rows"] == 301


def test_training_rows_never_satisfy_a_gate(api):
    model = api.trained(texts(300))
    api.call("PATCH", model, {"gate": {"min": {"accuracy": 0.9}}})
    assert "fewer than 10 rows" in api.train(model, texts(6), append=False)["warnings"][-1]
    api.call("PATCH", model, {"params": {"validation": 0}})
    run = api.train(model)
    assert (run["metrics"]["measured_on"], run["metrics"]["accuracy"]) == ("training", 1)
    assert "measured on training rows" in run["warnings"][-1]
    assert api.get(model)["active_version"] == 1


def test_a_gate_on_an_unknown_metric_is_refused_at_once(api):
    gate = {"gate": {"min": {"acuracy": 0.9}}}
    assert "Did you mean 'accuracy'" in api.call("PATCH", api.create(), gate, 422)["detail"]
    api.post("/v1/models", {"name": "never-made", "kind": "som", **gate}, 422)


def test_an_upload_that_the_gate_holds_is_taken_back_and_can_be_used_again(api):
    model = api.trained(texts(300))
    api.call("PATCH", model, {"gate": {"min": {"accuracy": 0.9}}})
    held = api.train(model, noise(200))
    assert (api.get(model)["active_version"], rows_of(api, model)) == (1, 300)
    api.call("PATCH", model, {"gate": None})
    assert api.train(model, from_run=held["id"])["data"]["rows"] == 200
    assert "no upload" in api.train(model, status=409, from_run=api.train(model)["id"])["detail"]


def test_a_failed_run_takes_its_upload_back_unless_the_model_has_no_version(api):
    diverging = {"rule": "gradient", "loss": "squared", "learning_rate": 1000, "epochs": 50}
    model = api.create(input={"scale": "none"}, **diverging)
    api.train(model, blobs(60), 422)
    api.call("PATCH", model, {"params": dict.fromkeys(diverging)})
    assert api.train(model)["data"]["rows"] == 60
    api.call("PATCH", model, {"params": diverging})
    api.train(model, blobs(30), 422, append=True)
    assert rows_of(api, model) == 60


def test_a_rollback_brings_the_settings_back(api):
    model = api.trained(texts(), cost=2)
    api.call(
        "PATCH",
        model,
        {"params": {"rule": "averaged", "cost": None}, "input": {"char_ngrams": None}},
    )
    api.train(model)
    changed = api.call("PATCH", model, {"active_version": 1})
    assert (changed["params"], changed["input"]) == ({"cost": 2}, {})
    assert api.train(model, texts(3), append=True)["params"]["rule"] == "margin"


def test_rows_that_are_not_stored_cannot_be_appended_to(api):
    bare = api.send("GET", f"{api.trained(texts())}/export").content
    model = (
        "/v1/models/"
        + api.post(f"/v1/models/import?name=bare-{id(bare)}", status=201, data=bare)["name"]
    )
    api.post(f"{model}/learn", texts(6, 1))
    assert "not stored" in api.train(model, texts(60), 409, append=True)["detail"]
    assert "not stored" in api.train(model, status=409)["detail"]
    api.train(model, texts(60))
    assert api.train(model, texts(3), append=True)["data"]["rows"] == 69


@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
@pytest.mark.parametrize("sample", [texts, blobs])
def test_weights_that_are_put_back_give_the_same_answers(api, kind, sample):
    model = api.trained(sample(), kind)
    api.post(f"{model}/learn", sample(3, 1))
    before = api.results(model, **sample(30, 1))
    assert api.call("PUT", f"{model}/weights", api.get(f"{model}/weights"))["version"] == 2
    for old, new in zip(before, api.results(model, **sample(30, 1)), strict=True):
        assert new.pop("top", None) == old.pop("top", None)
        assert new == pytest.approx(old, abs=1e-4)
    assert api.train(model, sample(3, 2), append=True)["data"]["rows"] >= 93


def test_an_edit_of_one_weight_changes_just_what_it_touches(api):
    model = api.trained(texts())
    before, table = api.results(model, text="goal match"), api.get(f"{model}/weights")
    table["weights"][2][table["features"].index("soup")] = 50
    api.call("PUT", f"{model}/weights", table)
    assert api.results(model, text="goal match") == before
    assert api.results(model, text="soup")[0]["label"] == "travel"


def test_two_first_appends_at_once_both_count(api):
    model, together = api.create(), Barrier(2)

    def append(count):
        together.wait()
        Client(api.url).train(model, texts(count, count), append=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(append, (20, 30)))
    assert rows_of(api, model) == 50
    assert api.train(model)["data"]["rows"] == 50


def test_building_on_a_version_that_never_went_live_is_said(api):
    model = api.trained(texts())
    api.train(model, texts(60, 1), activate=False)
    assert "set `active_version` to 1" in api.train(model, activate=False)["warnings"][0]
    api.call("PATCH", model, {"active_version": 1})
    assert api.train(model)["warnings"] == []


def test_queued_runs_with_cancel_and_forget(idle):
    """One test, because starting a worker takes seconds."""
    cancelled, retrained, chosen = models = [idle.create() for _ in range(3)]
    with training(idle):
        for model in models:
            idle.train(model, texts() | {"ids": list(range(90))})

    wrong = idle.post(f"{cancelled}/train", noise(), 202)
    on_top = idle.post(f"{cancelled}/train?append=true", texts(9, 1), 202)
    idle.post(f"/v1/runs/{wrong['id']}/cancel")
    idle.post(f"{cancelled}/prune")
    assert rows_of(idle, cancelled) == 99

    new_rows = idle.post(f"{retrained}/train", texts(60, 1), 202)
    repairs = [
        idle.post(f"{model}/forget?wait=0", {"ids": [1]}, 202) for model in (retrained, chosen)
    ]
    assert repairs[1]["erasure"] == "pending"
    idle.post(f"/v1/runs/{repairs[1]['id']}/cancel", status=409)
    idle.call("PATCH", chosen, {"active_version": 1})

    with training(idle) as ended:
        on_top, new_rows, _, replacement = map(ended, [on_top, new_rows, *repairs])
    assert (on_top["data"]["rows"], idle.get(cancelled)["active_version"]) == (99, 2)
    assert idle.get(retrained)["active_version"] == new_rows["version"]
    assert idle.get(chosen)["active_version"] == replacement["version"] == 2
    assert [version["version"] for version in idle.get(f"{chosen}/versions")["versions"]] == [2]


@pytest.fixture
def far_behind(idle):
    """A model whose version 1 needs a run to become active again."""
    with training(idle):
        model = idle.trained(texts(200))
        idle.train(model, texts(250, 1))
        idle.post(f"{model}/learn", texts(300, 2))
    return model


def queue_rollback(server, model, **changes):
    return server.call("PATCH", f"{model}?wait=0", {"active_version": 1} | changes, 202)["run"]


def test_a_long_rollback_keeps_the_params_sent_with_it(idle, far_behind):
    run = queue_rollback(idle, far_behind, params={"rule": "averaged"})
    with training(idle) as finished:
        assert finished(run)["state"] == "succeeded"
    assert idle.get(far_behind)["params"] == {"rule": "averaged"}


def test_forget_repairs_a_version_whose_long_rollback_was_overtaken(idle, far_behind):
    queue_rollback(idle, far_behind)
    idle.call("PATCH", f"{far_behind}?updates=drop", {"active_version": 1})
    run = idle.post(f"{far_behind}/forget?wait=0", {"numbers": [0]}, 202)
    with training(idle) as finished:
        assert finished(run)["version"] == idle.get(far_behind)["active_version"] == 3


def test_a_cancelled_rollback_overtakes_no_run(idle, far_behind):
    wrong = idle.train(far_behind, texts(150, 9), 202, wait=0)
    for run in (queue_rollback(idle, far_behind), wrong):
        idle.post(f"/v1/runs/{run['id']}/cancel")
    assert rows_of(idle, far_behind) == 250


@pytest.mark.parametrize(("append", "rows"), [(True, 420), (False, 20)])
def test_cancelling_a_rollback_to_a_version_without_uploads(idle, append, rows):
    with training(idle):
        idle.post(f"{(model := idle.create())}/learn", texts(10, 3))
        idle.train(model, texts(400))
        idle.post(f"{model}/learn", texts(300, 2))
    rollback = queue_rollback(idle, model)
    later = idle.train(model, texts(20, 9), 202, wait=0, append=append)
    idle.post(f"/v1/runs/{rollback['id']}/cancel")
    assert rows_of(idle, model) == rows
    idle.post(f"/v1/runs/{later['id']}/cancel")


def test_weights_that_are_put_do_not_adopt_a_queued_upload(idle, far_behind):
    wrong = idle.train(far_behind, texts(150, 9), 202, wait=0)
    table = {"features": ["a", "b"], "weights": [[1, 2], [2, 1]], "labels": ["x", "y"]}
    idle.call("PUT", f"{far_behind}/weights?updates=drop", table)
    idle.post(f"/v1/runs/{wrong['id']}/cancel")
    assert rows_of(idle, far_behind) == 250


@slow
def test_a_run_survives_the_repair_of_the_version_that_it_is_compared_with(
    new_database, monkeypatch
):
    with Server(new_database(), trainers=0) as server:
        with training(server):
            model = server.trained(texts(200))
        run = server.train(model, texts(300, 1), 202, wait=0)
        server.post(f"{model}/forget?wait=0", {"numbers": [0]}, 202)
        service, compare = Service(Config(database_url=server.database_url)), Publisher._compare
        with closing(service.database):
            own, repair = claim_run(service, "one"), claim_run(service, "other")

            def after_the_repair(*arguments):
                monkeypatch.undo()
                repair.execute()
                return compare(*arguments)

            monkeypatch.setattr(Publisher, "_compare", after_the_repair)
            own.execute()
        assert server.get(f"/v1/runs/{run['id']}")["error"] is None
        assert (server.get(model)["active_version"], rows_of(server, model)) == (3, 300)
