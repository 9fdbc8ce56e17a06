"""Deletions whose bytes may still be in SQLite's files. Postgres vacuums by itself."""

import time

from sqlalchemy import delete, insert, select, update

from weightd.store import Connection, Row
from weightd.store.tables import erasures


def add(connection: Connection, rewrite: bool) -> None:
    """Within the transaction that deletes, so that no crash can leave the bytes for good."""
    if connection.dialect.name == "sqlite":
        connection.execute(insert(erasures), {"rewrite": rewrite, "tried": time.time()})


def pending(connection: Connection) -> list[Row]:
    return list(connection.execute(select(erasures).order_by(erasures.c.id)))


def any_rewrite(connection: Connection) -> bool:
    return any(erasure.rewrite for erasure in pending(connection))


def change(connection: Connection, last_id: int, **values: object) -> None:
    connection.execute(update(erasures).where(erasures.c.id <= last_id).values(**values))


def remove(connection: Connection, last_id: int) -> None:
    connection.execute(delete(erasures).where(erasures.c.id <= last_id))
