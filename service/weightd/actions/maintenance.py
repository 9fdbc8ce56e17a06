"""What an idle trainer does between runs."""

import time

from weightd.actions.context import Service
from weightd.actions.learning.checkpoints import compact_journals
from weightd.actions.rows.erasure import finish_erasures
from weightd.store import idempotency

# The call that deletes rows has the first try at erasing them.
_ERASURE_RETRY_SECONDS = 5.0


def maintain(service: Service) -> None:
    compact_journals(service)
    finish_erasures(service, _ERASURE_RETRY_SECONDS)
    with service.database.read() as connection:
        expired = idempotency.older_than(
            connection, time.time() - 3600 * service.config.idempotency_hours
        )
    if expired:
        with service.database.write() as connection:
            idempotency.remove(connection, expired)
    if service.database.is_idle_with_free_space():
        service.database.reclaim()
