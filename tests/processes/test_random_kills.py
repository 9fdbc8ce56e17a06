"""`kill -9` at seeded moments. ROUNDS=100 plays so many on each database."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from threading import Event

import pytest
import requests
import sqlalchemy

from tests.faults import ROUNDS, SAMPLES, assert_whole, lesson
from tests.server import ROOT, Client, Server
from weightd.store.database import Database
from weightd.store.migrate import migrate
from weightd.store.tables import metadata

_MIGRATE_UNTIL_KILLED = """
import itertools, os, sys, sqlalchemy
from weightd.store.database import Database
from weightd.store.migrate import migrate

database, statements = Database(sys.argv[1]), itertools.count()

@sqlalchemy.event.listens_for(database.engine, "after_cursor_execute")
def die(*arguments):
    if next(statements) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)

migrate(database)
"""


@pytest.fixture(scope="module")
def server(new_database):
    with Server(new_database(), lease_seconds=2, checkpoint_updates=5) as server:
        yield server


def acknowledged(server, stop, call):
    """Repeats `call` until told to stop, and returns what it gave whenever a reply came."""
    client, replies = Client(server.url), []
    for number in count(1):
        if stop.is_set():
            return replies
        with suppress(requests.RequestException):
            replies.append(call(client, number))


def kill(server, victim, rng):
    if victim == "everything":
        server.kill()
    else:
        processes = server.trainers() if victim == "trainers" else server.web_processes()
        for process in processes if victim == "trainers" else [rng.choice(processes)]:
            os.kill(process, signal.SIGKILL)


@pytest.mark.parametrize("seed", range(ROUNDS or 1))
def test_nothing_acknowledged_is_lost_and_nothing_is_half_written(server, seed):
    rng = random.Random(seed)
    victim, kind = ("web", "trainers", "everything")[seed % 3], rng.choice(list(SAMPLES))
    model, stop = server.trained(SAMPLES[kind](), kind), Event()

    def learn(client, number):
        client.post(f"{model}/learn", lesson(kind, number))
        return number

    def train(client, number):
        run = client.post(f"{model}/train", SAMPLES[kind](600, number), 202)
        with suppress(requests.RequestException):
            client.get(f"/v1/runs/{run['id']}", wait=0.2)
        return run["id"]

    with ThreadPoolExecutor() as pool:
        taught, runs = (pool.submit(acknowledged, server, stop, call) for call in (learn, train))
        time.sleep(rng.uniform(0.05, 0.8))
        try:
            kill(server, victim, rng)
        finally:
            stop.set()
    server.session.close()
    if victim == "everything":
        server.start()
    assert_whole(server, model, kind, taught.result(), runs.result())


@pytest.mark.parametrize("seed", range(ROUNDS // 5 or 1))
def test_a_killed_migration_leaves_nothing_and_the_next_one_finishes(new_database, seed):
    url, statement = new_database(), random.Random(seed).randrange(2 * len(metadata.tables))
    script = [sys.executable, "-c", _MIGRATE_UNTIL_KILLED, url, str(statement)]
    assert subprocess.run(script, cwd=ROOT).returncode == -signal.SIGKILL
    with closing(Database(url)) as database:
        assert not sqlalchemy.inspect(database.engine).get_table_names()
        migrate(database)
        assert set(sqlalchemy.inspect(database.engine).get_table_names()) > set(metadata.tables)
