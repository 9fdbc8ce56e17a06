"""A training process: claims runs one at a time and keeps their leases alive."""

import logging
import math
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from weightd.actions.context import Service
from weightd.actions.maintenance import maintain
from weightd.actions.training.execution import Attempt, claim_run, fail_for_memory
from weightd.actions.training.heartbeat import Heartbeat
from weightd.config import Config
from weightd.errors import Unavailable
from weightd.server.heap import Trimmer

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_SPARE_POLL_SECONDS = 0.25
_REPORT_SECONDS = 0.2
_MAINTENANCE_SECONDS = 1.0
#: How long the epoch of a lost run may go on before the process is replaced to stop it.
_GRACE_SECONDS = 2.0


def run_trainer(
    config: Config, name: str, spare: bool, maintains: bool, memory_limit: int | None = None
) -> None:
    """Work until SIGTERM. `name` stays the same when a supervisor replaces the process.

    A `spare` trainer gets short runs past long ones: it hands back what does not end soon. One that
    `maintains` compacts journals and finishes erasures while it is idle. `memory_limit` is the one
    for which the supervisor has stopped the process before this one.
    """
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: signals.append(number))
    # Predictions come first when cores are short.
    os.nice(10)
    # And when memory is: Linux then kills a trainer, not a web process or the database.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    timeout = config.short_run_seconds if spare else math.inf
    service = Service(config)
    next_maintenance = 0.0
    heartbeat, trimmer = Heartbeat(service, name), Trimmer()
    while not signals:
        heartbeat.beat_if_due()
        trimmer.trim_if_due()
        try:
            if memory_limit:
                fail_for_memory(service, name, memory_limit)
                memory_limit = None
            attempt = claim_run(service, name, spare)
            if attempt is None and maintains and time.monotonic() > next_maintenance:
                maintain(service)
                next_maintenance = time.monotonic() + _MAINTENANCE_SECONDS
        except Unavailable as error:
            log.warning("The trainer waits for the database: %s", error.__cause__)
            time.sleep(1)
            continue
        if attempt is None:
            time.sleep(_SPARE_POLL_SECONDS if spare else _POLL_SECONDS)
        elif not _execute_under_lease(attempt, heartbeat, signals, time.monotonic() + timeout):
            # A kernel cannot be interrupted, and a normal exit would wait for it.
            os._exit(0)


def _execute_under_lease(
    attempt: Attempt, heartbeat: Heartbeat, signals: list[int], deadline: float
) -> bool:
    """False if the work still goes on but is no longer wanted."""
    work = threading.Thread(target=attempt.execute, daemon=True)
    work.start()
    while True:
        work.join(_GRACE_SECONDS if attempt.lost else _REPORT_SECONDS)
        if not work.is_alive() or attempt.lost:
            return not work.is_alive()
        leaving = signals or time.monotonic() > deadline
        with suppress(Unavailable):
            attempt.hand_back() if leaving else attempt.report()
        if leaving:
            return False
        heartbeat.beat_if_due()
