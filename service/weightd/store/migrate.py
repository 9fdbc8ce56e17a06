"""Bringing a database's schema up to date, safely when several copies start at once."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from weightd.errors import Conflict
from weightd.store import Connection
from weightd.store.database import Database

_ADVISORY_LOCK = 0x77656967687464


def migrations_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return next(
        p for p in (package / "migrations", package.parents[1] / "migrations") if p.is_dir()
    )


def migrate(database: Database) -> None:
    """Apply what is missing in one transaction, so that a crash leaves the old schema whole."""
    database.prepare()
    with database.write() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        migrate_to(connection, "head")


def migrate_to(connection: Connection, revision: str) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise Conflict(f"The database is from a newer weightd; upgrade. ({error})") from None
