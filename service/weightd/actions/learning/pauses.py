"""Holding a model's lessons back, without a lock, for work that they would keep from ending."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from weightd.actions.context import Service
from weightd.errors import NotFound, Unavailable
from weightd.store import Row, models

_POLL_SECONDS = 0.02


class Paused(Exception):
    """Another's work on the model goes first."""


def require_unpaused(model: Row) -> None:
    if model.paused_until > time.time():
        raise Paused


def wait_until_unpaused(service: Service, name: str) -> None:
    while True:
        with service.database.read() as connection:
            if models.get(connection, name).paused_until <= time.time():
                return
        time.sleep(_POLL_SECONDS)


@contextmanager
def lessons_paused(service: Service, name: str, seconds: float) -> Iterator[None]:
    """It ends after `seconds` at the latest, so the work must check that no lesson came between."""
    with service.database.write() as connection:
        require_unpaused(model := models.get(connection, name, locked=True))
        models.pause(connection, model, until := time.time() + seconds)
    try:
        yield
    finally:
        with suppress(NotFound, Unavailable), service.database.write() as connection:
            if (model := models.lock(connection, model.id)).paused_until == until:
                models.pause(connection, model, 0)
