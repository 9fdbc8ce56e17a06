"""How a trainer shows that it is alive."""

import time
from contextlib import suppress

from weightd.actions.context import Service
from weightd.errors import Unavailable
from weightd.store import metrics

BEAT_SECONDS = 5.0


class Heartbeat:
    def __init__(self, service: Service, trainer: str) -> None:
        self._service, self._trainer = service, trainer
        self._due = 0.0

    def beat_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + BEAT_SECONDS
            with suppress(Unavailable), self._service.database.write() as connection:
                metrics.beat(connection, self._trainer)
