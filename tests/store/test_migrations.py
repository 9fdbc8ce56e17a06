import subprocess
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.faults import slow
from tests.server import COMMAND, ROOT, environment
from weightd.errors import Conflict
from weightd.store.database import Database
from weightd.store.migrate import migrate
from weightd.store.tables import metadata


@pytest.fixture
def database(new_database):
    with closing(Database(new_database())) as database:
        migrate(database)
        yield database


def test_migrations_build_the_declared_tables(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@slow
def test_several_copies_can_migrate_at_once(new_database):
    env = environment(new_database())
    copies = [subprocess.Popen([*COMMAND, "migrate"], env=env, cwd=ROOT) for _ in range(4)]
    assert [copy.wait() for copy in copies] == [0] * 4


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer"):
        migrate(database)


def test_a_transaction_that_raises_leaves_nothing(database):
    def fail():
        with database.write() as connection:
            connection.exec_driver_sql("DELETE FROM alembic_version")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM alembic_version").scalar() == 1
