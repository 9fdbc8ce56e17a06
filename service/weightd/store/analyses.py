"""Queries on analyses: what trainers last worked out about a model's rows."""

import secrets

from sqlalchemy import delete, insert, select

from weightd.core.state import State
from weightd.schema import Json
from weightd.store import Connection, Row
from weightd.store.packing import from_bytes, to_bytes
from weightd.store.snapshots import Outdated
from weightd.store.tables import analyses


def find(connection: Connection, model_id: int, name: str) -> Row | None:
    """Its `run_id`, its `signature`, and the `token` that names its content."""
    query = select(*analyses.c["run_id", "token", "signature"])
    return connection.execute(
        query.where(analyses.c.model_id == model_id, analyses.c.name == name)
    ).first()


def read(connection: Connection, model_id: int, token: str) -> State:
    own = analyses.c.model_id == model_id, analyses.c.token == token
    if (payload := connection.execute(select(analyses.c.payload).where(*own)).scalar()) is None:
        raise Outdated
    return from_bytes(payload)


def write(connection: Connection, run: Row, name: str, signature: Json, state: State) -> None:
    own = {"model_id": run.model_id, "name": name}
    connection.execute(delete(analyses).filter_by(**own))
    values = {"run_id": run.id, "token": secrets.token_hex(12), "signature": signature}
    connection.execute(insert(analyses), own | values | {"payload": to_bytes(state)})


def remove_all(connection: Connection, model_id: int) -> None:
    connection.execute(delete(analyses).where(analyses.c.model_id == model_id))
