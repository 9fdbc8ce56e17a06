"""Saving a version with its updates applied, so that a process has few to replay when it loads."""

import math
import time
from contextlib import suppress

from weightd.actions.context import Service
from weightd.errors import Conflict, NotFound
from weightd.runtime.cache import load
from weightd.store import models, snapshots, versions

# Saving holds up learning, so it waits for a pause, or else for so many times the updates.
_PAUSE_SECONDS, _WITHOUT_PAUSE = 2.0, 10


def checkpoint_one(service: Service) -> None:
    """The journal stays whole for `undo`, so a checkpoint can always be thrown away."""
    updates = max(1, service.config.checkpoint_updates)
    with suppress(NotFound, Conflict, snapshots.Outdated):
        with service.database.read() as connection:
            due = versions.lagging(connection, updates, time.time() - _PAUSE_SECONDS)
            if not (due := due or versions.lagging(connection, _WITHOUT_PAUSE * updates, math.inf)):
                return
            head = versions.head(connection, due.name)
            snapshot = load(connection, head).snapshot()
        with service.database.write() as connection:
            version = versions.get(connection, models.lock(connection, head.model_id), head.number)
            if version.token == head.token and version.checkpointed < snapshot.updates:
                snapshots.discard_checkpoints(connection, version.id)
                snapshots.attach(
                    connection, snapshots.write(connection, head.model_id, snapshot), version.id
                )
                versions.change(connection, version.id, checkpointed=snapshot.updates)
