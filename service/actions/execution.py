"""One trainer's attempt at one run: train, record history, publish."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from service.actions.context import Service
from service.actions.documents import summary_of
from service.actions.training_data import assemble
from service.core.kinds import KINDS
from service.core.kinds.base import Epoch, Job, Network
from service.core.state import pack
from service.core.training import train
from service.errors import NotFound, TooLarge, Unavailable, WeightdError
from service.schema import Json
from service.store import Connection, Row, examples, history, models, runs, snapshots, versions
from service.store.runs import RunLost

log = logging.getLogger(__name__)


def claim_run(service: Service, trainer: str) -> "Attempt | None":
    with service.database.read() as connection:
        if not runs.has_work(connection, trainer):
            return None
    with service.database.write() as connection:
        runs.requeue_abandoned(connection, trainer)
        run = runs.claim(connection, trainer, service.config.lease_seconds)
    return None if run is None else Attempt(service, run)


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
                self._publish(self._train())
            except (RunLost, Unavailable):
                raise
            except Exception as error:
                self._fail(error)
        except (RunLost, NotFound):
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
            except (RunLost, NotFound):
                self.lost = True

    def hand_back(self) -> None:
        """Queue the run again, without counting an interruption against it."""
        try:
            with self._holding(state="queued"):
                pass
        except (RunLost, NotFound):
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
                yield connection, model
            del self._unsaved[: len(points)]
            self._renewed = time.monotonic()

    def _train(self) -> Network:
        run = self.run
        with self._service.database.read() as connection:
            stored = examples.batches_of(
                connection, run.model_id, run.training_set, run.end_example
            )
            data = assemble(connection, stored)
            self._steps_saved_before = history.count_of_run(connection, run.id)
        params, input = run.settings["params"], run.settings["input"]
        job = Job(data, params, input, self._service.config, self._warnings)
        return train(KINDS[run.kind], job, self._record)

    def _record(self, epoch: Epoch) -> None:
        if self.lost:
            raise RunLost
        self._steps += 1
        self._progress = min(float(epoch.progress), 1.0)
        # Training is repeatable, so an earlier attempt's points stand and are not written twice.
        if self._steps > self._steps_saved_before:
            place = {"run": self.run.id, "step": self._steps, "epoch": self._steps}
            gaps = {"error": None, "validation_error": None}
            self._unsaved.append(place | {"time": time.time()} | gaps | epoch.metrics)

    def _publish(self, network: Network) -> None:
        """Stage the arrays in short transactions; the last makes a version and ends the run."""
        run, state = self.run, pack(network)
        with self._holding() as (connection, model):
            snapshot_id = snapshots.begin(connection, model.id, state, run.id)
        for portion in snapshots.portions(state):
            with self._holding() as (connection, model):
                snapshots.add(connection, snapshot_id, portion)
        summary = summary_of(network)
        with self._holding() as (connection, model):
            version = versions.add(connection, model, snapshot_id, summary, "run", run.id)
            if run.activate and run.id > model.overtaken_run:
                models.activate(connection, model, version.number, run.id)
            elif run.activate:
                self._warnings.append(
                    f"Version {version.number} is not active: version {model.active_version} "
                    "was chosen after this run was asked for."
                )
            runs.end(
                connection,
                run.id,
                "succeeded",
                progress=1.0,
                version=version.number,
                settings=run.settings | {"params": summary["params"], "input": summary["input"]},
                metrics=network.metrics,
                warnings=self._warnings,
            )

    def _fail(self, error: Exception) -> None:
        if isinstance(error, MemoryError):
            error = TooLarge("The run ran out of memory. Use less data or a smaller model.")
        elif not isinstance(error, WeightdError):
            log.error("Run %d failed.", self.run.id, exc_info=error)
            error = WeightdError("The run met an internal error. The server's log has the details.")
        with self._holding() as (connection, _):
            outcome = {"error": str(error), "error_status": error.status}
            runs.end(connection, self.run.id, "failed", warnings=self._warnings, **outcome)
