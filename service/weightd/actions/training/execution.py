"""One trainer's attempt at one run: train, record history, publish."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from weightd.actions.context import Service
from weightd.actions.labelling.tasks import analyse
from weightd.actions.learning.refits import refit_target
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.training.ending import end_run
from weightd.actions.training.fitting import fit_run
from weightd.actions.training.publishing import Publisher
from weightd.actions.versions.repair import WEIGHTS
from weightd.core.network import Epoch
from weightd.errors import DiskFull, NotFound, TooLarge, Unavailable, WeightdError
from weightd.schema import Json
from weightd.store import Connection, Row, history, models, runs, versions
from weightd.store.runs import RunLost

log = logging.getLogger(__name__)

_DIED = (
    f"The training process died {runs.MOST_INTERRUPTIONS + 1} times during this run, or lost the "
    "database. The usual cause is a lack of memory."
)


def claim_run(service: Service, trainer: str, spare: bool = False) -> Attempt | None:
    if not runs.any_open(service.database):
        return None
    with service.database.read() as connection:
        if not runs.has_work(connection, trainer, spare):
            return None
    with service.database.write() as connection:
        for run_id in runs.requeue_abandoned(connection, trainer):
            end_run(connection, run_id, "failed", error=_DIED, error_status=500)
        run = runs.claim(connection, trainer, service.config.lease_seconds, spare)
    return None if run is None else Attempt(service, run)


def fail_for_memory(service: Service, trainer: str, limit: int) -> None:
    """End the run that this trainer's last process held."""
    error = (
        f"The run ran out of memory: its container has {limit // 2**20:,} MB. Use less data or a "
        "smaller model, or raise the container's limit."
    )
    with service.database.write() as connection:
        for run_id in runs.held_by(connection, trainer):
            end_run(connection, run_id, "failed", error=error, error_status=TooLarge.status)


class Attempt:
    """`execute` runs on one thread while another calls `report` a few times a second."""

    def __init__(self, service: Service, run: Row) -> None:
        self.run = run
        self.lost = False
        self._service = service
        self._writing = threading.Lock()
        self._renewed = time.monotonic()
        self._progress = 0.0
        self._unsaved: list[Json] = []
        self._steps = 0
        self._steps_saved_before = 0
        self._warnings: list[str] = list(run.warnings)

    def execute(self) -> None:
        try:
            try:
                self._work()
            except DiskFull as error:
                # Starting again would only fill it again.
                self._fail(error)
            except RunLost, Unavailable:
                raise
            except Exception as error:
                self._fail(error)
        except RunLost, NotFound:
            log.info("Run %d was cancelled, deleted or taken over.", self.run.id)
        except Unavailable as error:
            log.warning("Run %d will start again: %s", self.run.id, error.__cause__)

    def report(self) -> None:
        """Save new history, and renew the lease in good time. Sets `lost` if the run is gone."""
        due = time.monotonic() - self._renewed > min(1.0, self._service.config.lease_seconds / 4)
        if self._unsaved or due:
            try:
                with self._holding():
                    pass
            except RunLost, NotFound:
                self.lost = True

    def hand_back(self) -> None:
        """Queue the run again, without counting an interruption against it."""
        try:
            with self._holding(state="queued"):
                pass
        except RunLost, NotFound:
            self.lost = True

    @contextmanager
    def _holding(self, **values: Any) -> Iterator[tuple[Connection, Row]]:
        """A transaction that happens only while this attempt holds the run. It saves history."""
        with self._writing:
            points = self._unsaved[:]
            with self._service.database.write() as connection:
                # The model first, as everywhere, or this could deadlock with its deletion.
                model = models.lock(connection, self.run.model_id)
                lease = self._service.config.lease_seconds
                runs.hold(connection, self.run, lease, progress=self._progress, **values)
                history.append(connection, model.id, points)
                began = time.monotonic()
                yield connection, model
                if time.monotonic() - began > lease / 4:
                    # The lock kept others away; the lease must outlast it.
                    runs.renew(connection, self.run.id, lease)
            del self._unsaved[: len(points)]
            self._renewed = time.monotonic()

    def _work(self) -> None:
        run, service = self.run, self._service
        if run.task == runs.ANALYSE:
            return analyse(service, run, self._holding, self._record_progress)
        if run.task == runs.REFIT:
            return self._refit()
        if run.version is None:
            with service.database.read() as connection:
                self._steps_saved_before = history.count_of_run(connection, run.id)
                model = models.get(connection, run.model)
                target = versions.get(connection, model, run.target) if run.target else None
            fitted = None
            if target is None or target.tainted == WEIGHTS:
                fitted = fit_run(service, run, target, self._warnings, self._record)
            if Publisher(service, run, self._holding, self._warnings).publish(fitted):
                return
        # Whoever sees a repair succeed must find no trace of the erased rows, or else be told.
        if not finish_erasures(service):
            self._warnings.append("The erased rows' bytes will leave the database's files later.")
        with self._holding() as (connection, _):
            end_run(connection, run.id, "succeeded", progress=1.0, warnings=self._warnings)

    def _refit(self) -> None:
        run, service = self.run, self._service
        with service.database.read() as connection:
            target = refit_target(connection, models.get(connection, run.model), run)
        if target is not None:
            fitted = fit_run(service, run, target, self._warnings, self._record_progress)
            # Without metrics, the rows do not suffice for a run yet.
            if fitted.version.state.network.metrics:
                Publisher(service, run, self._holding, self._warnings).refit(fitted)
        with suppress(RunLost), self._holding() as (connection, _):
            end_run(connection, run.id, "succeeded", progress=1.0)

    def _record_progress(self, epoch: Epoch) -> None:
        if self.lost:
            raise RunLost
        self._progress = min(float(epoch.progress), 1.0)

    def _record(self, epoch: Epoch) -> None:
        self._record_progress(epoch)
        if not epoch.metrics:
            return
        self._steps += 1
        # Training is repeatable, so an earlier attempt's points stand and are not written twice.
        if self._steps > self._steps_saved_before:
            point = history.point(self.run.id, self._steps, self._steps, time.time())
            self._unsaved.append(point | epoch.metrics)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, MemoryError):
            error = TooLarge("The run ran out of memory. Use less data or a smaller model.")
        elif not isinstance(error, WeightdError):
            log.error("Run %d failed.", self.run.id, exc_info=error)
            error = WeightdError("The run met an internal error. The server's log has the details.")
        with self._holding() as (connection, _):
            outcome = {"error": str(error), "error_status": error.status}
            end_run(connection, self.run.id, "failed", warnings=self._warnings, **outcome)
