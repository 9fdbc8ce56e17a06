"""Queries on the counts of answered rows. Each is kept by the minute and by the hour."""

from sqlalchemy import delete, insert, select, update

from weightd.schema import Json
from weightd.store import Connection, Row
from weightd.store.tables import models, traffic, versions

MINUTE, HOUR = 60, 3600
_COUNTS = traffic.c


def latest(connection: Connection, model_id: int, seconds: int, version: int) -> Row | None:
    query = select(traffic).filter_by(model_id=model_id, seconds=seconds, version=version)
    return connection.execute(query.order_by(_COUNTS.start.desc()).limit(1)).first()


def write(connection: Connection, place: Json, sums: Json, labels: Json) -> None:
    """`place` has the `model_id`, `seconds`, `start` and `version`. The model is locked."""
    values = {"sums": sums, "labels": labels}
    if not connection.execute(update(traffic).filter_by(**place), values).rowcount:
        connection.execute(insert(traffic), place | values)


def expire(connection: Connection, model_id: int, seconds: int, before: float) -> None:
    own = delete(traffic).filter_by(model_id=model_id, seconds=seconds)
    connection.execute(own.where(_COUNTS.start < int(before)))


def of_model(
    connection: Connection, model_id: int, start: float | None, end: float | None
) -> list[Row]:
    """The minutes and hours that overlap a time, oldest first."""
    query = select(traffic).filter_by(model_id=model_id).order_by(*_COUNTS["start", "version"])
    if start is not None:
        query = query.where(_COUNTS.start + _COUNTS.seconds > int(start))
    return list(
        connection.execute(query if end is None else query.where(_COUNTS.start <= int(end)))
    )


def of_active_versions(connection: Connection, since: float) -> list[Row]:
    """Recent minutes, oldest first, each with its model's `name`."""
    query = select(traffic, models.c.name).join(models).order_by(_COUNTS.start)
    recent = _COUNTS.seconds == MINUTE, _COUNTS.start >= int(since)
    return list(
        connection.execute(query.where(*recent, _COUNTS.version == models.c.active_version))
    )


def strip_labels(connection: Connection, version: Row) -> None:
    """For a version with erased rows, whose labels may have been theirs alone."""
    own = update(traffic).filter_by(model_id=version.model_id, version=version.number)
    connection.execute(own.values(labels={}))


def strip_deleted(connection: Connection, model_id: int) -> None:
    """Nothing tells any more whether a deleted version had rows that are erased."""
    stored = select(versions.c.number).where(versions.c.model_id == model_id)
    own = update(traffic).where(_COUNTS.model_id == model_id, _COUNTS.version.not_in(stored))
    connection.execute(own.values(labels={}))
