"""Queries on models."""

import time
from typing import Any

import numpy as np
from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from weightd.core.arrays import Longs
from weightd.errors import Conflict, NotFound, quoted
from weightd.store import Connection, Row
from weightd.store.paging import Page, fetch_page
from weightd.store.tables import models

_BY_NAME = select(models).where(models.c.name == bindparam("name"))
_LOCKED = select(models).where(models.c.id == bindparam("model")).with_for_update(key_share=True)
_LOCKED_BY_NAME = _BY_NAME.with_for_update(key_share=True)
_CHANGE = (
    update(models)
    .where(models.c.id == bindparam("model"))
    .values(revision=models.c.revision + bindparam("changes"))
)


def missing(name: str) -> NotFound:
    return NotFound(f"There is no model named {quoted(name)}.")


def create(connection: Connection, name: str, **settings: Any) -> Row:
    counters = ("revision", "last_version", "overtaken_run", "next_example", "removals")
    now = time.time()
    values = {
        **dict.fromkeys(counters, 0),
        **{"uploads": [], "relabels": [], "paused_until": 0},
        **settings,
        "name": name,
        "created": now,
        "changed": now,
    }
    try:
        return connection.execute(insert(models).returning(models), values).one()
    except IntegrityError:
        raise _taken(name) from None


def rename(connection: Connection, model: Row, name: str) -> None:
    try:
        change(connection, model, 0, name=name)
    except IntegrityError:
        raise _taken(name) from None


def _taken(name: str) -> Conflict:
    return Conflict(f"A model named {name!r} exists already.")


def get(connection: Connection, name: str, locked: bool = False) -> Row:
    query = _LOCKED_BY_NAME if locked else _BY_NAME
    if (model := connection.execute(query, {"name": name}).first()) is None:
        raise missing(name)
    return model


def lock(connection: Connection, model_id: int) -> Row:
    """The model as it is now. Other writers of it wait until this transaction ends."""
    if (model := connection.execute(_LOCKED, {"model": model_id}).first()) is None:
        raise NotFound("The model was deleted meanwhile.")
    return model


def lock_again(connection: Connection, earlier: Row) -> Row:
    """`lock` for a request, whose name for the model must not have passed to another meanwhile."""
    if (model := lock(connection, earlier.id)).name != earlier.name:
        raise missing(earlier.name)
    return model


def page_of(
    connection: Connection, page: Page, names: list[str] | None = None
) -> tuple[list[Row], int]:
    query = select(models) if names is None else select(models).where(models.c.name.in_(names))
    return fetch_page(connection, query.order_by(models.c.name), page)


def change(connection: Connection, model: Row, changes: int = 1, **values: Any) -> None:
    """Change a locked model and raise its revision."""
    stamps = {"model": model.id, "changes": changes, "changed": time.time()}
    connection.execute(_CHANGE, values | stamps)


def pause(connection: Connection, model: Row, until: float) -> None:
    """Have lessons wait. It is no change of the model, so its revision stays."""
    connection.execute(update(models).where(models.c.id == model.id).values(paused_until=until))


def take_numbers(connection: Connection, model: Row, count: int) -> Longs:
    """Numbers for new rows of a locked model that no version learns, so it stays as it is."""
    end = models.c.next_example + count
    statement = update(models).where(models.c.id == model.id).values(next_example=end)
    last = connection.execute(statement.returning(models.c.next_example)).scalar_one()
    return np.arange(last - count, last)


def remove(connection: Connection, model_id: int) -> None:
    connection.execute(delete(models).where(models.c.id == model_id))
