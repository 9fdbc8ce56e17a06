"""A training process: claims runs one at a time and keeps their leases alive."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress

from service.actions.checkpoints import checkpoint_one
from service.actions.context import Service
from service.actions.execution import Attempt, claim_run
from service.config import Config
from service.errors import Unavailable

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_REPORT_SECONDS = 0.2
_CHECKPOINT_SECONDS = 5.0
#: How long the epoch of a lost run may go on before the process is replaced to stop it.
_GRACE_SECONDS = 2.0


def run_trainer(config: Config, name: str) -> None:
    """Work until SIGTERM. `name` stays the same when a supervisor replaces the process."""
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: signals.append(number))
    # Predictions come first when cores are short.
    os.nice(10)
    service = Service(config)
    next_checkpoint = 0.0
    while not signals:
        try:
            attempt = claim_run(service, name)
            if attempt is None and time.monotonic() > next_checkpoint:
                checkpoint_one(service)
                next_checkpoint = time.monotonic() + _CHECKPOINT_SECONDS
        except Unavailable as error:
            log.warning("The trainer waits for the database: %s", error.__cause__)
            time.sleep(1)
            continue
        if attempt is None:
            time.sleep(_POLL_SECONDS)
        elif not _see_through(attempt, signals):
            # A kernel cannot be interrupted, and a normal exit would wait for it.
            os._exit(0)


def _see_through(attempt: Attempt, signals: list[int]) -> bool:
    """False if the work still goes on but is no longer wanted."""
    work = threading.Thread(target=attempt.execute, daemon=True)
    work.start()
    while True:
        work.join(_GRACE_SECONDS if attempt.lost else _REPORT_SECONDS)
        if not work.is_alive() or attempt.lost:
            return not work.is_alive()
        with suppress(Unavailable):
            attempt.hand_back() if signals else attempt.report()
        if signals:
            return False
