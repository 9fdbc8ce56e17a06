"""A disk that fills up, and backups made and restored as docs/operations.md says."""

import os
import re
import resource
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psycopg
import pytest

from tests.faults import SAMPLES, assert_whole, lesson, slow
from tests.samples import texts
from tests.server import ROOT, Server, environment

_ROOM = 2**20


@pytest.fixture
def small_disk():
    """A folder, and whether it is a file system of its own, which needs the right to mount."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs", folder]
        mounted = subprocess.run(mount, capture_output=True).returncode == 0
        yield Path(folder), mounted
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def database_on_it(small_disk, new_database, on_demand, request):
    (folder, mounted), url = small_disk, on_demand("postgres", new_database())
    if url.startswith("sqlite"):
        yield f"sqlite:///{folder / 'weightd.db'}"
        return
    if not mounted:
        pytest.skip("a small file system cannot be mounted")
    if user := request.getfixturevalue("postgres").user:
        shutil.chown(folder, user)
    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE TABLESPACE {name} LOCATION '{folder}'")
        connection.execute(f"ALTER DATABASE {name} SET TABLESPACE {name}")
        yield url
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
        connection.execute(f"DROP TABLESPACE {name}")


@contextmanager
def nearly_full(server, folder, mounted):
    def limit_files(size):
        for process in (*server.web_processes(), *server.trainers()):
            resource.prlimit(process, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    if mounted:
        (folder / "ballast").write_bytes(bytes(shutil.disk_usage(folder).free - _ROOM))
    else:
        limit_files(max(file.stat().st_size for file in folder.iterdir()) + _ROOM)
    yield
    (folder / "ballast").unlink() if mounted else limit_files(resource.RLIM_INFINITY)


def test_a_full_disk_is_named_and_leaves_the_data_whole(small_disk, database_on_it):
    with Server(database_on_it) as server:
        model = server.trained(texts())
        server.post(f"{model}/learn", lesson("perceptron", 1))
        before = server.post(f"{model}/predict", texts())
        large = server.create("som", rows=40, cols=40, epochs=1)
        wide = {"vectors": np.random.default_rng(0).random((20, 1000)).round(3).tolist()}
        with nearly_full(server, *small_disk):
            # These rows fit, but the weights do not.
            problem = server.train(large, wide, 503)
            assert "disk is full" in problem["detail"]
            assert (problem["run"]["state"], problem["run"]["attempt"]) == ("failed", 1)
            rows = {"vectors": np.random.default_rng(0).random((1000, 1000)).round(3).tolist()}
            assert "disk is full" in server.train(large, rows, 503)["detail"]
            assert server.get(f"{large}/examples")["total"] == 20
            assert server.post(f"{model}/predict", texts()) == before
        assert server.train(large, wide)["version"] == 1
        server.post(f"{model}/learn", lesson("perceptron", 2))
        assert_whole(server, model, "perceptron", [1, 2])


def documented(start):
    page = (ROOT / "docs" / "operations.md").read_text()
    return re.search(rf"^{start} .*", page, re.MULTILINE)[0]


@slow
def test_the_documented_backup_brings_back_every_model(new_database, on_demand, tmp_path, request):
    url, programs = on_demand("sqlite", new_database()), os.environ["PATH"]
    if url.startswith("sqlite"):
        url = restored = f"sqlite:///{tmp_path / 'weightd.db'}"
        backup, restore = documented("sqlite3"), documented("rm")
        if not shutil.which("sqlite3"):
            pytest.skip("the sqlite3 program is not installed")
    else:
        restored, backup, restore = new_database(), documented("pg_dump"), documented("pg_restore")
        programs = f"{request.getfixturevalue('postgres').binaries}:{programs}"

    def shell(command, url):
        variables = environment(url) | {"PATH": programs}
        subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=variables)

    def everything(server):
        parts = ("", "/versions", "/runs", "/examples", "/history", "/weights")
        answers = [
            server.post(f"{model}/predict", SAMPLES[kind]()) for model, kind in models.items()
        ]
        return answers, [server.get(model + part) for model in models for part in parts]

    with Server(url) as server:
        models = {server.trained(make(), kind): kind for kind, make in SAMPLES.items()}
        for model, kind in models.items():
            server.post(f"{model}/learn", lesson(kind, 1))
        before = everything(server)
        shell(backup, url)
        for model in models:
            server.call("DELETE", model, status=204)
    shell(restore, restored)
    with Server(restored) as server:
        assert everything(server) == before
        for model, kind in models.items():
            server.post(f"{model}/learn", lesson(kind, 2))
            server.train(model)
            assert_whole(server, model, kind, [1, 2])
