import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from tests.faults import ROUNDS
from tests.postgres import Postgres, find_binaries
from tests.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets of docs/performance.md. Tests that need them skip without."""
    if not (folder := os.environ.get("DATA")):
        pytest.skip("DATA does not name a folder of data sets")
    return Path(folder)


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
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite') / 'weightd.db'}"


@pytest.fixture(scope="session")
def on_demand():
    """Passes a database's URL on. CI skips it if it is of the kind named, to save time."""

    def unless_skipped(kind, url):
        if not ROUNDS and url.startswith(kind):
            pytest.skip(f"ROUNDS=1 or more runs this on {kind} too")
        return url

    return unless_skipped


@pytest.fixture(scope="session")
def _shared_servers():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def api(_shared_servers, new_database, request):
    """A server that tests share, each with models of its own."""
    stack, servers = _shared_servers
    if (kind := request.node.callspec.params["new_database"]) not in servers:
        servers[kind] = stack.enter_context(Server(new_database()))
    return servers[kind]
