"""Compacting a version's journal: a checkpoint holds its updates, and their payloads go."""

import time
from contextlib import suppress

from weightd.actions.context import Service
from weightd.actions.documents import summary_of
from weightd.errors import Conflict, NotFound
from weightd.runtime.version_state import VersionState
from weightd.store import Row, journal, models, snapshots, versions

# Saving holds up learning, so it waits for a pause, or until the journal outweighs the weights.
_PAUSE_SECONDS, _LEAST_BYTES = 2.0, 4 * 2**20
# This share of `checkpoint_updates` stays in the journal, so that undoing them is exact and quick.
_KEPT_SHARE = 0.2


def compact_journals(service: Service) -> None:
    updates = max(1, service.config.checkpoint_updates)
    with service.database.read() as connection:
        lagging = versions.lagging(connection, updates)
    for version in lagging:
        with suppress(NotFound, Conflict, snapshots.Outdated):
            if version.revision == 0:
                _refresh_summary(service, version)
            else:
                _compact(service, version, int(_KEPT_SHARE * updates))


def _compact(service: Service, due: Row, kept: int) -> None:
    paused = due.changed < time.time() - _PAUSE_SECONDS
    with service.database.read() as connection:
        limit = max(snapshots.nbytes(connection, due.id), _LEAST_BYTES)
        if not paused and journal.payload_bytes(connection, due.id, due.checkpointed) < limit:
            return
        head = versions.head(connection, due.name, due.number)
        last = journal.last_before(connection, due.id, head.updates - kept + 1)
        if last <= due.checkpointed:
            return
        snapshot = VersionState.load(connection, head, last).snapshot()
    with service.database.write() as connection:
        version = versions.get(connection, models.lock(connection, head.model_id), due.number)
        # Raises unless the journal still has that update.
        list(journal.entries(connection, due.id, last, snapshot.revision, last))
        if version.checkpointed < last:
            snapshots.discard_checkpoints(connection, due.id)
            journal.compact(connection, due.id, version.checkpointed, last)
            snapshot_id = snapshots.write(connection, head.model_id, snapshot)
            snapshots.attach(connection, snapshot_id, due.id, snapshot.revision)
            versions.change(connection, due.id, checkpointed=last)
    # Postgres reuses the payloads' space only after a vacuum.
    if not service.database.is_sqlite:
        service.database.reclaim()


def _refresh_summary(service: Service, due: Row) -> None:
    """Format 1 did not count lessons in a version's summary."""
    with service.database.read() as connection:
        head = versions.head(connection, due.name, due.number)
        summary = summary_of(VersionState.load(connection, head, head.updates).network)
    with service.database.write() as connection:
        if not versions.get(
            connection, models.lock(connection, head.model_id), due.number
        ).revision:
            versions.change(connection, due.id, summary=summary, revision=1)
