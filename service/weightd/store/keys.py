"""Queries on API keys. A revoked key keeps its row, so that the service stays closed."""

import time
from typing import Any

import orjson
from sqlalchemy import Text, and_, bindparam, func, insert, select, type_coerce, update

from weightd.errors import Invalid
from weightd.store import Connection, Row
from weightd.store.database import Database, Lookup
from weightd.store.tables import keys

_ANY = select(keys.c.id).limit(1).subquery()
_VALID = and_(keys.c.digest == bindparam("digest"), keys.c.revoked.is_(None))
_LOOK_UP = Lookup(
    select(keys.c.id, keys.c.scope, type_coerce(keys.c.models, Text)).select_from(
        _ANY.outerjoin(keys, _VALID)
    )
)


def look_up(database: Database, digest: str) -> tuple[int | None, str, list[str] | None] | None:
    """Read on every request. None if no key was ever made; all null if this one is not valid."""
    if (row := database.look_up(_LOOK_UP, digest=digest)) is None:
        return None
    key_id, scope, models = row
    return key_id, scope, models and orjson.loads(models)


def add(connection: Connection, **values: Any) -> Row:
    statement = insert(keys).returning(keys)
    return connection.execute(statement, values | {"created": time.time()}).one()


def lock(connection: Connection) -> None:
    """Keep other writers, but no reader, waiting. A SQLite transaction does so by itself."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("LOCK TABLE keys IN EXCLUSIVE MODE")


def every(connection: Connection) -> list[Row]:
    return list(connection.execute(select(keys).order_by(keys.c.id)))


def revoke(connection: Connection, key_id: int) -> None:
    revoked = func.coalesce(keys.c.revoked, time.time())
    statement = update(keys).where(keys.c.id == key_id).values(revoked=revoked)
    if not connection.execute(statement).rowcount:
        raise Invalid(f"There is no key {key_id}. `weightd keys list` shows the ids.")
