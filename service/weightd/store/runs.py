"""Queries on runs. The table is also the queue."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, and_, bindparam, delete, func, insert, or_, select, update

from weightd.errors import NotFound
from weightd.store import Connection, Row, snapshots
from weightd.store.database import Database, Lookup, clock
from weightd.store.paging import Page, fetch_page
from weightd.store.tables import history, models, runs, versions

OPEN_STATES = ("queued", "running")
#: A run's `task`.
TRAIN, ACTIVATE, REPAIR, REFIT, ANALYSE = "train", "activate", "repair", "refit", "analyse"
#: The tasks that weightd starts by itself, and that must stand in no call's way.
UNASKED = REFIT, ANALYSE
MOST_INTERRUPTIONS = 3
_SPARE_DELAY_SECONDS = 0.5

_WITH_MODEL = select(runs, models.c.name.label("model"), models.c.kind).join(models)
_LISTED = _WITH_MODEL.where(runs.c.task != ANALYSE)
_STATE = select(runs.c.state).where(runs.c.id == bindparam("run"))
_ANY_OPEN = Lookup(select(runs.c.id).where(or_(*(runs.c.state == s for s in OPEN_STATES))).limit(1))
_BY_ID = _WITH_MODEL.where(runs.c.id == bindparam("run"))


class RunLost(Exception):
    """The run was cancelled, deleted or given to another trainer."""


def create(connection: Connection, **values: Any) -> int:
    start: dict[str, Any] = {
        "state": "queued",
        "attempt": 0,
        "interruptions": 0,
        "progress": 0.0,
        "warnings": [],
    }
    start |= {"task": TRAIN, "activate": True, "with_taught": True, "data": {}}
    statement = insert(runs).returning(runs.c.id)
    return int(
        connection.execute(statement, start | values | {"created": time.time()}).scalar_one()
    )


def get(connection: Connection, run_id: int) -> Row:
    if (run := connection.execute(_BY_ID, {"run": run_id}).first()) is None:
        raise NotFound(f"There is no run {run_id}.")
    return run


def is_open(connection: Connection, run_id: int) -> bool:
    return connection.execute(_STATE, {"run": run_id}).scalar() in OPEN_STATES


def page_of(connection: Connection, model_id: int, page: Page) -> tuple[list[Row], int]:
    query = _LISTED.where(runs.c.model_id == model_id).order_by(runs.c.id)
    return fetch_page(connection, query, page)


def newest_first(
    connection: Connection, page: Page, names: Sequence[str] | None, states: Sequence[str]
) -> tuple[list[Row], int]:
    """Of all models, or of those with these `names`. No `states` means any."""
    query = _LISTED if names is None else _LISTED.where(models.c.name.in_(names))
    query = query.where(runs.c.state.in_(states)) if states else query
    return fetch_page(connection, query.order_by(runs.c.id.desc()), page)


def first_open(connection: Connection, model_id: int) -> int | None:
    """Of the runs that someone asked for."""
    own = runs.c.model_id == model_id, runs.c.state.in_(OPEN_STATES), runs.c.task.not_in(UNASKED)
    return connection.execute(select(func.min(runs.c.id)).where(*own)).scalar()


def count_queued(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(runs.c.state == "queued")).scalar_one()


def _abandoned(connection: Connection, trainer: str) -> ColumnElement[bool]:
    """A trainer that asks for work holds no run, so one under its name is its predecessor's."""
    gone = or_(runs.c.lease_until < clock(connection), runs.c.trainer == trainer)
    return and_(runs.c.state == "running", gone)


def _claimable(spare: bool) -> ColumnElement[bool]:
    """A spare trainer tries each run once, and only if no other has come for it."""
    passed_over = (runs.c.attempt == 0, runs.c.created < time.time() - _SPARE_DELAY_SECONDS)
    return and_(runs.c.state == "queued", *(passed_over if spare else ()))


def any_open(database: Database) -> bool:
    """What an idle trainer asks fifty times a second."""
    return database.look_up(_ANY_OPEN) is not None


def has_work(connection: Connection, trainer: str, spare: bool) -> bool:
    """A read that idle trainers can afford many times a second."""
    waiting = or_(_claimable(spare), _abandoned(connection, trainer))
    return connection.execute(select(runs.c.id).where(waiting).limit(1)).first() is not None


def requeue_abandoned(connection: Connection, trainer: str) -> list[int]:
    """Returns the ids of those that were interrupted too often, which the caller must end."""
    hopeless = []
    # The join locks the model too, because the end of a run can delete its active version.
    query = select(runs.c.id, runs.c.interruptions).join(models)
    query = query.where(_abandoned(connection, trainer)).with_for_update(skip_locked=True)
    for run_id, interruptions in connection.execute(query).all():
        if interruptions < MOST_INTERRUPTIONS:
            change(connection, run_id, state="queued", interruptions=interruptions + 1)
        else:
            hopeless.append(run_id)
    return hopeless


def held_by(connection: Connection, trainer: str) -> list[int]:
    """The ids of its running runs. Locks them and their models."""
    own = runs.c.state == "running", runs.c.trainer == trainer
    ids = connection.execute(select(runs.c.id, runs.c.model_id).where(*own)).all()
    locked = select(models.c.id).where(models.c.id.in_([model for _, model in ids]))
    connection.execute(locked.with_for_update())
    return [run_id for run_id, _ in ids]


def claim(connection: Connection, trainer: str, lease_seconds: float, spare: bool) -> Row | None:
    """Take the oldest queued run, under a new attempt number."""
    oldest = select(runs.c.id).where(_claimable(spare)).order_by(runs.c.id).limit(1)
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


def renew(connection: Connection, run_id: int, lease_seconds: float) -> None:
    """Within a transaction that has called `hold`."""
    change(connection, run_id, lease_until=clock(connection) + lease_seconds)


def end(connection: Connection, run_id: int, state: str, **values: Any) -> None:
    """A run that has ended already keeps its state."""
    change(connection, run_id, state=state, finished=time.time(), **values)
    snapshots.discard_staged(connection, run_id)


def restart(connection: Connection, run_id: int, **values: Any) -> None:
    """Have an open run start from the beginning. Its trainer can write nothing more."""
    change(connection, run_id, state="queued", **values)
    snapshots.discard_staged(connection, run_id)
    connection.execute(delete(history).where(history.c.run_id == run_id))


def unpublished(connection: Connection, model_id: int) -> list[Row]:
    """A locked model's open runs that have not made their version yet, oldest first."""
    # Locked, a queued run cannot be claimed while rows that are being erased are still to be seen.
    own = runs.c.model_id == model_id, runs.c.state.in_(OPEN_STATES), runs.c.version.is_(None)
    return list(connection.execute(select(runs).where(*own).order_by(runs.c.id).with_for_update()))


def asked_for(connection: Connection, model_id: int) -> list[Row]:
    """The `unpublished` runs that a call started, and that need their target."""
    return [run for run in unpublished(connection, model_id) if run.task not in UNASKED]


def latest_id(connection: Connection, model_id: int) -> int:
    return (
        connection.execute(select(func.max(runs.c.id)).where(runs.c.model_id == model_id)).scalar()
        or 0
    )


def remove_ended(connection: Connection, model_id: int, task: str, before: float) -> None:
    own = delete(runs).filter_by(model_id=model_id, task=task)
    connection.execute(own.where(runs.c.finished < before))


def scrub(connection: Connection, model_id: int) -> None:
    """Clear what a model's runs said about their data, since it can quote erased rows."""
    own = update(runs).where(runs.c.model_id == model_id)
    connection.execute(own.values(warnings=[], data={}))
    connection.execute(own.where(runs.c.error.is_not(None)).values(error="The run failed."))
    living = select(versions.c.id).where(versions.c.run_id == runs.c.id).exists()
    connection.execute(own.where(~living).values(metrics=None))


def change(connection: Connection, run_id: int, **values: Any) -> None:
    """Does nothing to a run that has ended."""
    statement = update(runs).where(runs.c.id == run_id, runs.c.state.in_(OPEN_STATES))
    connection.execute(statement.values(**values))
