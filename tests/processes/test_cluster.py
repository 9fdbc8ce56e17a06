"""Two web replicas and two workers on one database."""

import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from threading import Event
from types import SimpleNamespace

import pytest
from sqlalchemy.exc import OperationalError

from tests.faults import ROUNDS, SAMPLES, assert_whole, lesson, slow
from tests.samples import blobs, slow_run, texts
from tests.server import Client, Server, Worker, eventually
from weightd.store.database import Database


@pytest.fixture(scope="module", params=["postgres", "sqlite"] if ROUNDS else ["postgres"])
def cluster(request, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('cluster') / 'weightd.db'}"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
    settings = {"trainers": 1, "short_run_seconds": 0, "lease_seconds": 2, "transaction_seconds": 3}
    with ExitStack() as stack, closing(Database(url)) as database:
        webs = [stack.enter_context(Server(url, ready=False, trainers=0)) for _ in range(2)]
        workers = [stack.enter_context(Worker(url, **settings)) for _ in range(2)]
        for process in (*webs, *workers):
            process.wait_until_ready()
        yield SimpleNamespace(api=webs[0], webs=webs, workers=workers, database=database)


def is_locked(database):
    with database.read() as connection:
        try:
            if database.is_sqlite:
                connection.exec_driver_sql("PRAGMA busy_timeout=20")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql("SELECT id FROM models FOR UPDATE NOWAIT")
        except OperationalError:
            return True
    return False


@contextmanager
def frozen(cluster, target, in_transaction=False):
    """`target` is a process's id, or a group's with a minus sign."""

    def caught():
        os.kill(target, signal.SIGCONT)
        time.sleep(0.001)
        os.kill(target, signal.SIGSTOP)
        # The second look is for a statement that was on its way.
        return all(is_locked(cluster.database) == in_transaction for _ in range(2))

    try:
        eventually(caught, pause=0)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(target, signal.SIGCONT)


def test_forty_jobs_are_each_published_once(cluster):
    kinds = {cluster.api.create(kind): kind for kind in [*SAMPLES, "perceptron"]}

    def ask(number):
        model = list(kinds)[number // 10]
        replica = Client(cluster.webs[number % 2].url)
        return replica.post(f"{model}/train", SAMPLES[kinds[model]](90, number), 202)["id"]

    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(ask, range(40)))
    for run in runs:
        cluster.api.get(f"/v1/runs/{run}", wait=120)
    for place, (model, kind) in enumerate(kinds.items()):
        own = runs[10 * place : 10 * place + 10]
        assert_whole(cluster.webs[1], model, kind, runs=own)
        versions = cluster.api.get(f"{model}/versions")["versions"]
        assert [version["run"] for version in versions if version["active"]] == [max(own)]
    with cluster.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(DISTINCT trainer) FROM runs").scalar() == 2


def test_a_worker_frozen_past_its_lease_cannot_publish(cluster):
    api, (first, second) = cluster.api, cluster.workers
    model = api.create("som", rows=20, cols=20, epochs=150, mode="online")
    with ExitStack() as freezing:
        with frozen(cluster, -second.process.pid):
            run = f"/v1/runs/{api.post(f'{model}/train', blobs(3000), 202)['id']}"
            eventually(lambda: api.get(run)["state"] == "running")
            freezing.enter_context(frozen(cluster, -first.process.pid))
        finished = api.get(run, wait=120)
        assert (finished["state"], finished["attempt"]) == ("succeeded", 2)
    # Once the first takes another run, it has done all that it will with the old one.
    with frozen(cluster, -second.process.pid):
        api.trained(texts())
    assert api.get(run) == finished
    assert_whole(api, model, "som")
    assert [p["step"] for p in api.get(f"{model}/history")["points"]] == list(range(1, 151))


@pytest.mark.parametrize("whole", [False, True], ids=["trainer", "machine"])
@slow
def test_freezing_inside_a_transaction_does_not_keep_the_model_locked(cluster, whole):
    if whole and cluster.database.is_sqlite:
        pytest.skip("SQLite's lock ends only with its process")
    api, (first, second) = cluster.api, cluster.workers
    with ExitStack() as freezing:
        with frozen(cluster, -second.process.pid):
            model, run = slow_run(api)
            eventually(lambda: api.get(run)["progress"])
            target = -first.process.pid if whole else first.children()[0]
            freezing.enter_context(frozen(cluster, target, in_transaction=True))
        api.call("PATCH", model, {"params": {"seed": 1}})
        eventually(lambda: api.get(run)["attempt"] == 2)
    api.post(f"{run}/cancel")
    with frozen(cluster, -second.process.pid):
        api.trained(texts())
    assert api.get(f"{model}/versions")["total"] == 0


@pytest.fixture
def restartable(cluster, postgres):
    if cluster.database.is_sqlite:
        pytest.skip("SQLite has no server")
    return postgres


@slow
def test_a_restart_of_postgres_while_idle_costs_no_request(cluster, restartable):
    model = cluster.api.trained(texts())

    def ask(number):
        return Client(cluster.webs[number % 2].url).results(model, text="soup")

    with ThreadPoolExecutor(8) as pool:
        before = list(pool.map(ask, range(32)))
        restartable.stop()
        restartable.start()
        assert list(pool.map(ask, range(32))) == before


def test_a_restart_of_postgres_under_load_gives_503_and_then_passes(cluster, restartable):
    api, stop, numbers = cluster.api, Event(), count(1)
    model, statuses, taught = api.trained(texts()), Counter(), []

    def work(replica):
        client = Client(replica.url)
        while not stop.is_set():
            number = next(numbers)
            call = "train" if number % 40 == 0 else ("learn", "predict")[number % 2]
            body = {} if call == "train" else lesson("perceptron", number)
            reply = client.send("POST", f"{model}/{call}", json=body)
            statuses[reply.status_code, "Retry-After" in reply.headers] += 1
            if reply.ok and call == "learn":
                taught.append(number)
            time.sleep(0 if reply.ok else 0.05)

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(work, replica) for replica in cluster.webs * 2]
        try:
            eventually(lambda: statuses[202, False])
            restartable.stop()
            try:
                api.get("/readyz", 503)
                api.get("/healthz")
                eventually(lambda: statuses[503, True] > 8)
            finally:
                restartable.start()
            before = len(taught)
            eventually(lambda: len(taught) > before + 10)
        finally:
            stop.set()
    for client in clients:
        client.result()
    assert set(statuses) == {(200, False), (202, False), (503, True)}
    assert_whole(api, model, "perceptron", taught)
