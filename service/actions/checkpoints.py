"""Saving a version with its updates applied, so that a process has few to replay when it loads."""

from contextlib import suppress

from service.actions.cache import load
from service.actions.context import Service
from service.errors import Conflict, NotFound
from service.store import models, snapshots, versions


def checkpoint_one(service: Service) -> None:
    """The journal stays whole for `undo`, so a checkpoint can always be thrown away."""
    with suppress(NotFound, Conflict, snapshots.Outdated):
        with service.database.read() as connection:
            if (
                due := versions.lagging(connection, max(1, service.config.checkpoint_updates))
            ) is None:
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
