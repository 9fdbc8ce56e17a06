"""Which demo models a database has been given."""

from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from weightd.errors import Conflict
from weightd.store import Connection
from weightd.store.tables import demos


def claim(connection: Connection, name: str) -> None:
    """Succeeds once for each name, however many copies of the service try at a time."""
    try:
        connection.execute(insert(demos), {"name": name})
    except IntegrityError:
        raise Conflict(f"The demo model {name!r} was made before.") from None
