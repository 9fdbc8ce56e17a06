import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from tests.faults import HURRIED, ROUNDS
from tests.postgres import Postgres, find_binaries
from tests.server import Server
from weightd.core.features.encoder import Encoder
from weightd.errors import WeightdError

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets of docs/performance.md. Tests that need them skip without."""
    if not (folder := os.environ.get("DATA")):
        pytest.skip("DATA does not name a folder of data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def minilm():
    try:
        return Encoder.named("minilm")
    except WeightdError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def postgres():
    if (binaries := find_binaries()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed")
    with closing(Postgres(binaries)) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_database(request, tmp_path_factory):
    """Makes URLs of empty databases. A test that uses it runs on both kinds."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: _sqlite_url(tmp_path_factory)


@pytest.fixture(scope="session")
def on_demand():
    """Passes a database's URL on. CI skips it if it is of the kind named, to save time."""

    def unless_skipped(kind, url):
        if not ROUNDS and url.startswith(kind):
            pytest.skip(f"ROUNDS=1 or more runs this on {kind} too")
        return url

    return unless_skipped


@pytest.fixture(scope="session")
def _shared_server():
    with ExitStack() as stack:
        servers = {}

        def of_kind(kind, new_url):
            if kind not in servers:
                servers[kind] = stack.enter_context(Server(new_url()))
            return servers[kind]

        yield of_kind


@pytest.fixture
def api(_shared_server, new_database, request):
    """A server that tests share, each with models of its own."""
    kind = request.node.callspec.params["new_database"]
    if kind == "sqlite" and HURRIED:
        pytest.skip("CI runs this on Postgres; ROUNDS=1 or more adds SQLite")
    return _shared_server(kind, new_database)


@pytest.fixture
def sqlite_api(_shared_server, tmp_path_factory):
    """That server on SQLite alone, for tests in which the database plays no part."""
    return _shared_server("sqlite", lambda: _sqlite_url(tmp_path_factory))


def _sqlite_url(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('sqlite') / 'weightd.db'}"
