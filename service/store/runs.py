"""Queries on runs. The table is also the queue."""

import time
from typing import Any

from sqlalchemy import ColumnElement, and_, bindparam, func, insert, or_, select, update

from service.errors import NotFound
from service.store import Connection, Row, snapshots
from service.store.database import clock
from service.store.paging import Page, fetch_page
from service.store.tables import models, runs

OPEN_STATES = ("queued", "running")
MOST_INTERRUPTIONS = 3

_WITH_MODEL = select(runs, models.c.name.label("model"), models.c.kind).join(models)
_BY_ID = _WITH_MODEL.where(runs.c.id == bindparam("run"))


class RunLost(Exception):
    """The run was cancelled, deleted or given to another trainer."""


def create(connection: Connection, **values: Any) -> int:
    start = {"state": "queued", "attempt": 0, "interruptions": 0, "progress": 0.0, "warnings": []}
    statement = insert(runs).returning(runs.c.id)
    return int(
        connection.execute(statement, start | values | {"created": time.time()}).scalar_one()
    )


def get(connection: Connection, run_id: int) -> Row:
    if (run := connection.execute(_BY_ID, {"run": run_id}).first()) is None:
        raise NotFound(f"There is no run {run_id}.")
    return run


def page_of(connection: Connection, model_id: int, page: Page) -> tuple[list[Row], int]:
    query = _WITH_MODEL.where(runs.c.model_id == model_id).order_by(runs.c.id)
    return fetch_page(connection, query, page)


def count_queued(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(runs.c.state == "queued")).scalar_one()


def _abandoned(connection: Connection, trainer: str) -> ColumnElement[bool]:
    """A trainer that asks for work holds no run, so one under its name is its predecessor's."""
    gone = or_(runs.c.lease_until < clock(connection), runs.c.trainer == trainer)
    return and_(runs.c.state == "running", gone)


def has_work(connection: Connection, trainer: str) -> bool:
    """A read that idle trainers can afford many times a second."""
    waiting = or_(runs.c.state == "queued", _abandoned(connection, trainer))
    return connection.execute(select(runs.c.id).where(waiting).limit(1)).first() is not None


def requeue_abandoned(connection: Connection, trainer: str) -> None:
    query = select(runs.c.id, runs.c.interruptions).where(_abandoned(connection, trainer))
    for run_id, interruptions in connection.execute(query.with_for_update(skip_locked=True)).all():
        if interruptions < MOST_INTERRUPTIONS:
            _change(connection, run_id, state="queued", interruptions=interruptions + 1)
        else:
            error = (
                f"The training process died {interruptions + 1} times during this run. "
                "The usual cause is a lack of memory."
            )
            end(connection, run_id, "failed", error=error, error_status=500)


def claim(connection: Connection, trainer: str, lease_seconds: float) -> Row | None:
    """Take the oldest queued run, under a new attempt number."""
    oldest = select(runs.c.id).where(runs.c.state == "queued").order_by(runs.c.id).limit(1)
    statement = (
        update(runs)
        .where(runs.c.id == oldest.with_for_update(skip_locked=True).scalar_subquery())
        .values(
            state="running",
            attempt=runs.c.attempt + 1,
            trainer=trainer,
            lease_until=clock(connection) + lease_seconds,
            started=time.time(),
            progress=0.0,
        )
    )
    if (run_id := connection.execute(statement.returning(runs.c.id)).scalar()) is None:
        return None
    snapshots.discard_staged(connection, run_id)
    return get(connection, run_id)


def hold(connection: Connection, run: Row, lease_seconds: float, **values: Any) -> None:
    """Renew the lease. Every transaction of a trainer calls this, so a stale one writes nothing."""
    mine = (runs.c.id == run.id, runs.c.attempt == run.attempt, runs.c.state == "running")
    lease = clock(connection) + lease_seconds
    if not connection.execute(
        update(runs).where(*mine).values(lease_until=lease, **values)
    ).rowcount:
        raise RunLost


def end(connection: Connection, run_id: int, state: str, **values: Any) -> bool:
    """False if the run had ended already."""
    ended = _change(connection, run_id, state=state, finished=time.time(), **values)
    snapshots.discard_staged(connection, run_id)
    return ended


def _change(connection: Connection, run_id: int, **values: Any) -> bool:
    statement = update(runs).where(runs.c.id == run_id, runs.c.state.in_(OPEN_STATES))
    return bool(connection.execute(statement.values(**values)).rowcount)
