"""What monitoring asks the database, and the trainers' heartbeats."""

from sqlalchemy import delete, func, insert, or_, select

from weightd.store import Connection, Row
from weightd.store.database import clock
from weightd.store.runs import ANALYSE, OPEN_STATES
from weightd.store.tables import heartbeats, models, runs

_FORGET_SECONDS = 3600


def beat(connection: Connection, trainer: str) -> None:
    old = heartbeats.c.time < clock(connection) - _FORGET_SECONDS
    connection.execute(delete(heartbeats).where(or_(heartbeats.c.trainer == trainer, old)))
    connection.execute(insert(heartbeats).values(trainer=trainer, time=clock(connection)))


def heartbeat_ages(connection: Connection) -> list[float]:
    return list(connection.execute(select(clock(connection) - heartbeats.c.time)).scalars())


def open_runs(connection: Connection) -> dict[str, tuple[int, float]]:
    """For each open state that has runs: how many, and when the oldest was created."""
    query = select(runs.c.state, func.count(), func.min(runs.c.created)).group_by(runs.c.state)
    rows = connection.execute(query.where(runs.c.state.in_(OPEN_STATES)))
    return {state: (count, created) for state, count, created in rows}


def all_models(connection: Connection) -> list[Row]:
    """Each model's `id`, `name`, and when a run of it last `succeeded`, if ever."""
    own = (runs.c.model_id == models.c.id, runs.c.state == "succeeded", runs.c.task != ANALYSE)
    succeeded = select(func.max(runs.c.finished)).where(*own).scalar_subquery()
    query = select(models.c.id, models.c.name, succeeded.label("succeeded"))
    return list(connection.execute(query.order_by(models.c.name)))
