"""Getting deleted rows out of SQLite's files. What cannot be done now is done later."""

import logging
import time

from weightd.actions.context import Service
from weightd.errors import Unavailable
from weightd.store import erasures

log = logging.getLogger(__name__)


def finish_erasures(service: Service, untried_for: float = 0) -> bool:
    """True if no deleted byte is left. Waits until the last try is `untried_for` seconds old."""
    database = service.database
    try:
        with database.read() as connection:
            if not (pending := erasures.pending(connection)):
                return True
        if untried_for and min(erasure.tried for erasure in pending) > time.time() - untried_for:
            return False
        last = pending[-1].id
        if any(erasure.rewrite for erasure in pending):
            with database.write() as connection:
                erasures.change(connection, last, tried=time.time())
            database.rewrite()
            with database.write() as connection:
                erasures.change(connection, last, rewrite=False)
        done = database.reclaim()
        with database.write() as connection:
            if done:
                erasures.remove(connection, last)
            else:
                erasures.change(connection, last, tried=time.time())
    except Unavailable as error:
        log.warning("An erasure will be finished later: %s", error.__cause__)
        return False
    return done
