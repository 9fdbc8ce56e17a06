import os
import signal

import pytest

from tests.faults import slow
from tests.samples import blobs, slow_run, texts
from tests.server import Server, eventually


@pytest.fixture
def server(new_database, on_demand):
    url = on_demand("sqlite", new_database())
    with Server(url, lease_seconds=2, trainers=1, short_run_seconds=0) as server:
        yield server


def interruptible_run(server):
    """A run of a second or two that has written some history."""
    model = server.create("som", rows=20, cols=20, epochs=300, mode="online")
    run = server.post(f"{model}/train", blobs(3000), 202)
    eventually(lambda: server.get(f"{model}/history")["total"])
    return model, f"/v1/runs/{run['id']}"


def test_after_killing_everything_models_answer_as_before_and_the_run_finishes(server):
    samples = {"perceptron": texts(), "som": blobs(), "art": blobs()}
    models = {server.trained(data, kind): data for kind, data in samples.items()}
    before = [server.post(f"{model}/predict", data) for model, data in models.items()]
    model, run = interruptible_run(server)
    server.kill()
    server.start()
    assert [server.post(f"{model}/predict", data) for model, data in models.items()] == before
    finished = server.get(run, wait=120)
    assert (finished["state"], finished["attempt"], finished["version"]) == ("succeeded", 2, 1)
    assert [p["step"] for p in server.get(f"{model}/history")["points"]] == list(range(1, 301))


@slow
def test_a_killed_trainer_is_replaced_and_a_run_that_keeps_killing_it_fails(server):
    run = slow_run(server)[1]
    for attempt in (1, 2, 3, 4):
        eventually(lambda n=attempt: server.get(run)["attempt"] == n)
        (trainer,) = server.trainers()
        os.kill(trainer, signal.SIGKILL)
    assert "died 4 times" in server.get(run, wait=60)["error"]
    assert server.train(server.create(), texts())["state"] == "succeeded"


def test_sigterm_hands_the_run_back(server):
    run = slow_run(server)[1]
    eventually(lambda: server.get(run)["state"] == "running")
    server.session.close()
    server.process.terminate()
    assert server.process.wait(60) == 0
    with Server(server.database_url, trainers=0) as reader:
        assert reader.get(run)["state"] == "queued"
