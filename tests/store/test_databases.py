"""Databases as operators find them."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from uuid import uuid4

import psycopg
import pytest

from tests.postgres import free_port
from tests.programs import program
from tests.samples import texts
from tests.server import COMMAND, ROOT, Client, Server, environment, eventually
from weightd.errors import Invalid
from weightd.store.database import Database
from weightd.store.migrate import migrate


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        cursors = [connection.execute(statement) for statement in statements]
        return cursors[-1].description and cursors[-1].fetchall()


def started(url, *arguments):
    command = [*COMMAND, *(arguments or ["serve", "--port", str(free_port())])]
    return subprocess.run(
        command, cwd=ROOT, env=environment(url), capture_output=True, text=True, timeout=400
    )


def assert_stops(url, *words):
    ran = started(url)
    assert ran.returncode
    assert all(word in ran.stderr for word in words), ran.stderr


@pytest.fixture
def pgbouncer(postgres):
    """The URL of a new database behind a PgBouncer with two connections, in transaction mode."""
    port, settings = free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=weightd\n"
        f"[pgbouncer]\nlisten_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\n"
        "auth_type=any\npool_mode=transaction\ndefault_pool_size=2\nserver_round_robin=1\n"
    )
    url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")

    def is_up():
        with suppress(psycopg.OperationalError):
            return execute(url, "SELECT 1")

    command = [program("pgbouncer"), "--quiet", settings]
    with subprocess.Popen(command, user=postgres.user) as process:
        try:
            eventually(is_up)
            yield url
        finally:
            process.kill()


def test_everything_works_behind_pgbouncer(pgbouncer):
    with Server(pgbouncer) as server:

        def work(_):
            client = Client(server.url)
            model = client.trained(texts())
            for number in range(12):
                client.post(f"{model}/learn", {"text": f"word{number}", "label": "sport"})
                assert client.results(model, text=f"word{number}")[0]["label"] == "sport"
            client.post(f"{model}/forget", {"numbers": [93]}, params={"wait": 600})
            return client.get(f"{model}/examples")["total"]

        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(work, range(4))) == {90 + 11}
    for _ in range(4):
        assert execute(pgbouncer, "SHOW lock_timeout") == [("0",)]


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_wrong_encoding_stops_the_start(postgres, encoding):
    url, name = postgres.new_database(), f"test_{uuid4().hex}"
    execute(url, f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    assert_stops(f"{url.rpartition('/')[0]}/{name}", encoding, "ENCODING 'UTF8'")


@pytest.mark.parametrize("has_tables", [False, True])
def test_a_missing_privilege_stops_the_start(postgres, has_tables):
    url, role = postgres.new_database(), f"role_{uuid4().hex}"
    if has_tables:
        migrate(Database(url))
    execute(
        url,
        f"CREATE ROLE {role} LOGIN",
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC",
        f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}",
    )
    assert_stops(url.replace("weightd@", f"{role}@"), "permission denied", "GRANT")


def test_another_programs_alembic_table_is_left_alone(postgres):
    url = postgres.new_database()
    execute(url, "CREATE TABLE alembic_version AS SELECT 'a1b2c3' AS version_num")
    for _ in range(2):
        migrate(Database(url))
    assert execute(url, "SELECT * FROM alembic_version") == [("a1b2c3",)]
    assert execute(url, "SELECT count(*) FROM models") == [(0,)]


def test_another_programs_table_of_the_same_name_is_named(postgres):
    url = postgres.new_database()
    execute(url, "CREATE TABLE models (name text)")
    with pytest.raises(Invalid, match=r'"models" already exists.*of its own'):
        migrate(Database(url))


def test_an_old_sqlite_stops_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Invalid, match=r"3\.35 or later"):
        migrate(Database(f"sqlite:///{tmp_path}/db"))


def test_a_stricter_default_isolation_fails_no_write(postgres):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    execute(url, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    with closing(Database(url)) as database, database.write() as connection:
        assert connection.exec_driver_sql("SHOW transaction_isolation").scalar() == "read committed"
