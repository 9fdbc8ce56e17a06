"""Queries on versions."""

import secrets
import time
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    Integer,
    Text,
    and_,
    bindparam,
    delete,
    func,
    insert,
    or_,
    select,
    type_coerce,
    update,
)

from weightd.errors import Conflict, NotFound
from weightd.schema import Json
from weightd.store import Connection, Row, snapshots, traffic
from weightd.store import models as model_store
from weightd.store.database import Database, Lookup
from weightd.store.paging import Page, fetch_page
from weightd.store.tables import models, runs, versions


class Untrained(Conflict):
    pass


class Head(NamedTuple):
    """All that a process must ask the database before it answers from its cache."""

    model_id: int
    kind: str
    version_id: int
    number: int
    token: str
    updates: int
    revision: int
    seen: int
    defaults_json: str
    capture_json: str | None
    removals: int

    @property
    def defaults(self) -> Json:
        return {} if self.defaults_json == "{}" else dict(orjson.loads(self.defaults_json))


_WANTED = func.coalesce(bindparam("number", type_=Integer), models.c.active_version)
_HEAD = Lookup(
    select(
        models.c.id,
        models.c.kind,
        *versions.c["id", "number", "token", "updates", "revision", "seen"],
        type_coerce(models.c.defaults, Text),
        type_coerce(models.c.capture, Text),
        models.c.removals,
    )
    .outerjoin(versions, and_(versions.c.model_id == models.c.id, versions.c.number == _WANTED))
    .where(models.c.name == bindparam("name"))
)
_CHANGE = update(versions).where(versions.c.id == bindparam("version"))


def head(source: Connection | Database, name: str, number: int | None = None) -> Head:
    """The given version of a model, or the active one. Outside a transaction, pass the database."""
    if isinstance(source, Database):
        row = source.look_up(_HEAD, name=name, number=number)
    else:
        row = source.execute(_HEAD.query, {"name": name, "number": number}).first()
    if row is None:
        raise model_store.missing(name)
    if row[2] is not None:
        return Head(*row)
    if number is not None:
        raise _missing(name, number)
    raise Untrained(f"The model {name!r} is not trained: it has no active version. Train it first.")


def add(connection: Connection, model: Row, snapshot_id: int, **values: Any) -> Row:
    """The locked model's next version, made of a complete snapshot."""
    values |= dict.fromkeys(("updates", "checkpointed"), 0) | {"revision": 1}
    values |= {"model_id": model.id, "number": model.last_version + 1, "created": time.time()}
    statement = insert(versions).returning(versions)
    version = connection.execute(statement, values | {"token": secrets.token_hex(12)}).one()
    snapshots.attach(connection, snapshot_id, version.id)
    model_store.change(connection, model, last_version=version.number)
    return version


def get(connection: Connection, model: Row, number: int) -> Row:
    query = select(versions).where(versions.c.model_id == model.id, versions.c.number == number)
    if (version := connection.execute(query).first()) is None:
        raise _missing(model.name, number)
    return version


def labels(connection: Connection, model_id: int, number: int) -> list[Any]:
    """None are left of a version that was deleted."""
    query = select(versions.c.summary).filter_by(model_id=model_id, number=number)
    return list((connection.execute(query).scalar() or {}).get("labels", ()))


def recipe(connection: Connection, version_id: int) -> Json:
    query = select(versions.c.recipe).where(versions.c.id == version_id)
    if (found := connection.execute(query).scalar()) is None:
        raise snapshots.Outdated
    return dict(found)


def page_of(connection: Connection, model_id: int, page: Page) -> tuple[list[Row], int]:
    query = select(versions).where(versions.c.model_id == model_id).order_by(versions.c.number)
    return fetch_page(connection, query, page)


def all_of(connection: Connection, model_id: int) -> list[Row]:
    query = select(versions).where(versions.c.model_id == model_id).order_by(versions.c.number)
    return list(connection.execute(query))


def change(connection: Connection, version_id: int, **values: Any) -> None:
    connection.execute(_CHANGE, values | {"version": version_id})


def mark_stale(connection: Connection, version_id: int, update_number: int) -> None:
    earlier = or_(versions.c.stale_from.is_(None), versions.c.stale_from > update_number)
    connection.execute(_CHANGE.where(earlier), {"version": version_id, "stale_from": update_number})


def lagging(connection: Connection, updates: int) -> list[Row]:
    """Sound versions with so many updates since their last snapshot, or none since format 1.

    Each comes with its model's `name`, and when that `changed`.
    """
    due = versions.c.updates - versions.c.checkpointed >= updates
    query = select(
        *versions.c["id", "number", "checkpointed", "revision"], *models.c["name", "changed"]
    )
    query = query.join_from(versions, models).where(or_(due, versions.c.revision == 0))
    sound = versions.c.stale_from.is_(None), versions.c.tainted.is_(None)
    return list(connection.execute(query.where(*sound)))


def tainted(connection: Connection, model_id: int) -> list[Row]:
    own = versions.c.model_id == model_id, versions.c.tainted.is_not(None)
    return list(connection.execute(select(versions).where(*own)))


def purge(connection: Connection, version: Row) -> None:
    """Delete a version, even the active one, and the metrics of its run, which name labels."""
    remove(connection, version.id)
    traffic.strip_labels(connection, version)
    connection.execute(update(runs).where(runs.c.id == version.run_id).values(metrics=None))
    active = (models.c.id == version.model_id, models.c.active_version == version.number)
    connection.execute(update(models).where(*active).values(active_version=None))


def remove(connection: Connection, version_id: int) -> None:
    connection.execute(delete(versions).where(versions.c.id == version_id))


def _missing(name: str, number: int) -> NotFound:
    return NotFound(f"The model {name!r} has no version {number}.")
