"""Bringing a database's schema up to date, safely when several copies start at once."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import DBAPIError

from weightd.errors import Conflict, Invalid, Unavailable
from weightd.store import Connection
from weightd.store.database import Database
from weightd.store.tables import metadata

_ADVISORY_LOCK = 0x77656967687464
_USUAL_VERSIONS, _OWN_VERSIONS, _OWN_TABLE = "alembic_version", "weightd_version", "example_blocks"
_GRANT = (
    "Make weightd's role the owner of its database and tables, or run GRANT ALL ON SCHEMA public "
    "TO that role."
)
#: By Postgres's error code.
_CURES = {
    "42501": _GRANT,
    "3F000": "Name a schema in `search_path` that exists, and that the role may use.",
    "25006": "Connect to the primary server, with a role that may write.",
    "42P07": "Another program has a table of that name. Give weightd a database of its own.",
}


def migrations_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return next(
        p for p in (package / "migrations", package.parents[1] / "migrations") if p.is_dir()
    )


def migrate(database: Database) -> None:
    """Apply what is missing in one transaction, so that a crash leaves the old schema whole."""
    database.prepare()
    try:
        with database.write() as connection:
            if not database.is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
                _require_privileges(connection)
            migrate_to(connection, "head")
    except (DBAPIError, Unavailable) as error:
        cause = getattr(error.__cause__ if isinstance(error, Unavailable) else error, "orig", None)
        state = "42P07" if "already exists" in str(cause) else getattr(cause, "sqlstate", None)
        if state not in _CURES:
            raise
        first_line = str(cause).partition("\n")[0]
        raise Invalid(f"The database cannot be set up: {first_line}. {_CURES[state]}") from None


def _require_privileges(connection: Connection) -> None:
    """A role that can only read would otherwise start well, and fail at every write."""
    if sa.inspect(connection).has_table(_OWN_TABLE):
        for table in sa.inspect(connection).get_table_names():
            if table in metadata.tables:
                connection.execute(metadata.tables[table].delete().where(sa.false()))


def _version_table(connection: Connection) -> str:
    """Alembic's usual one, unless another program had it first."""
    tables = set(sa.inspect(connection).get_table_names())
    taken = _USUAL_VERSIONS in tables and _OWN_TABLE not in tables
    return _OWN_VERSIONS if taken or _OWN_VERSIONS in tables else _USUAL_VERSIONS


def migrate_to(connection: Connection, revision: str) -> None:
    config = Config(
        attributes={"connection": connection, "version_table": _version_table(connection)}
    )
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise Conflict(f"The database is from a newer weightd; upgrade. ({error})") from None
