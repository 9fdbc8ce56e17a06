"""One trainer's attempt at one run: train, record history, publish."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from weightd.actions.context import Service
from weightd.actions.documents import summary_of
from weightd.actions.learning.catch_up import CatchUp, pause
from weightd.actions.rows.reading import assemble
from weightd.actions.training.search import best_of, trial_job
from weightd.actions.versions.gate import objections
from weightd.core.kinds import KINDS
from weightd.core.network import Epoch, Job, Network
from weightd.core.online.replay_buffer import among
from weightd.core.state import pack
from weightd.core.training import train
from weightd.errors import DiskFull, NotFound, TooLarge, Unavailable, WeightdError
from weightd.schema import Json
from weightd.store import Connection, Row, examples, history, models, runs, snapshots, versions
from weightd.store.packing import numbers_in
from weightd.store.runs import RunLost
from weightd.store.snapshots import Snapshot

log = logging.getLogger(__name__)

#: From so many `learn` calls while a run waited, it trains on them: catching up is far slower.
_BACKLOG = 100


def claim_run(service: Service, trainer: str, spare: bool = False) -> "Attempt | None":
    if not runs.any_open(service.database):
        return None
    with service.database.read() as connection:
        if not runs.has_work(connection, trainer, spare):
            return None
    with service.database.write() as connection:
        runs.requeue_abandoned(connection, trainer)
        run = runs.claim(connection, trainer, service.config.lease_seconds, spare)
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
                if (made := self.run.version) is None:
                    self._train()
                else:
                    self._finish(
                        CatchUp(self.run.model, made, self._service.config, self._warnings)
                    )
            except DiskFull as error:
                # Starting again would only fill it again.
                self._fail(error)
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
                began = time.monotonic()
                yield connection, model
                if time.monotonic() - began > lease / 4:
                    # The lock kept others away; the lease must outlast it.
                    runs.renew(connection, self.run.id, lease)
            del self._unsaved[: len(points)]
            self._renewed = time.monotonic()

    def _train(self) -> None:
        run, limits = self.run, self._service.config
        sets = [run.training_set] + [examples.TAUGHT] * run.with_taught
        with self._service.database.read() as connection:
            self._steps_saved_before = history.count_of_run(connection, run.id)
            waiting = examples.batches_of(
                connection, run.model_id, examples.TAUGHT, run.end_example, _BACKLOG
            )
        fresh = run.with_taught and not run.replaces and not self._steps_saved_before
        if fresh and len(waiting) == _BACKLOG:
            run = self.run = self._with_backlog()
        with self._service.database.read() as connection:
            stored = examples.read(connection, run.model_id, sets, 0, run.end_example)
            rows = assemble(
                among(stored, numbers_in(run.replaces)) if run.replaces else stored, limits
            )
        self._warnings += rows.warnings
        params, input = run.settings["params"], run.settings["input"]
        job = Job(rows.data, params, input, limits, self._warnings, rows.taught)
        outcome: Json = {}
        if trials := run.settings.get("search"):
            network, outcome["trials"] = best_of(KINDS[run.kind], job, trials, self._record)
            job = trial_job(job, next(t["settings"] for t in outcome["trials"] if t["best"]))
        else:
            network = train(KINDS[run.kind], job, self._record)
        recipe = {"params": job.params, "input": job.input}
        self._publish(network, Snapshot(pack(network), rows.examples), recipe, outcome)

    def _with_backlog(self) -> Row:
        """The run, with the rows taught up to now or up to a later addition to its training set."""
        run = self.run
        with self._holding() as (connection, model):
            added = examples.batches_of(connection, model.id, run.training_set, run.end_example, 1)
            end = added[0].first_example if added else model.next_example
            runs.change(connection, run.id, end_example=end)
            return runs.get(connection, run.id)

    def _record(self, epoch: Epoch) -> None:
        if self.lost:
            raise RunLost
        self._progress = min(float(epoch.progress), 1.0)
        if not epoch.metrics:
            return
        self._steps += 1
        # Training is repeatable, so an earlier attempt's points stand and are not written twice.
        if self._steps > self._steps_saved_before:
            point = history.point(self.run.id, self._steps, self._steps, time.time())
            self._unsaved.append(point | epoch.metrics)

    def _publish(self, network: Network, snapshot: Snapshot, recipe: Json, outcome: Json) -> None:
        """Stage the arrays in short transactions. The last makes the version of them."""
        run, summary, snapshot_id = self.run, summary_of(network), 0

        def stage(connection: Connection, portion: list[Json]) -> None:
            nonlocal snapshot_id
            snapshot_id = snapshot_id or snapshots.begin(connection, run.model_id, snapshot, run.id)
            snapshots.add(connection, snapshot_id, portion)

        *earlier, last = snapshots.portions(snapshot.state)
        for portion in earlier:
            with self._holding() as (connection, _):
                stage(connection, portion)
        with self._holding() as (connection, model):
            stage(connection, last)
            origin = {"run_id": run.id, "training_set": run.training_set, "seen": run.end_example}
            version = versions.add(connection, model, snapshot_id, summary, recipe, "run", **origin)
            settled = {"params": summary["params"], "input": summary["input"], **outcome}
            made = {
                "version": version.number,
                "metrics": network.metrics,
                "warnings": self._warnings,
                "data": run.data | {"rows": len(snapshot.examples)},
            }
            runs.change(connection, run.id, settings=run.settings | settled, **made)
            catch_up = CatchUp(model.name, version.number, self._service.config, self._warnings)
            done = self._activate(connection, model, catch_up)
        self._finish(catch_up, done)

    def _finish(self, catch_up: CatchUp, done: bool = False) -> None:
        while not done:
            pause()
            with self._holding() as (connection, model):
                done = self._activate(connection, model, catch_up)
        if self.run.replaces:
            # Whoever sees this run succeed must find no trace of the erased rows.
            self._service.database.reclaim(rewrite=True)
            with self._holding() as (connection, _):
                self._succeed(connection)

    def _activate(self, connection: Connection, model: Row, catch_up: CatchUp) -> bool:
        """Go on toward making the version active. True once it is, or once it will not be."""
        run, number = self.run, catch_up.number
        if run.activate and model.active_version != number:
            if refusal := self._refusal(connection, model, number):
                self._warnings.append(f"Version {number} is not active. {refusal}")
            elif catch_up.advance(connection, model, drop=not run.with_taught):
                models.activate(connection, model, number, run.id)
            else:
                return False
        if run.replaces:
            versions.purge_doomed(connection, run.id)
        else:
            self._succeed(connection)
        return True

    def _refusal(self, connection: Connection, model: Row, number: int) -> str | None:
        if self.run.id <= model.overtaken_run:
            return f"Version {model.active_version} was chosen after this run was asked for."
        if not model.gate or self.run.replaces:
            return None
        active = model.active_version and versions.get(connection, model, model.active_version)
        labels = active.summary["labels"] if active else []
        found = objections(model.gate, versions.get(connection, model, number).summary, labels)
        return f"The gate stopped it: {' '.join(found)}" if found else None

    def _succeed(self, connection: Connection) -> None:
        runs.end(connection, self.run.id, "succeeded", progress=1.0, warnings=self._warnings)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, MemoryError):
            error = TooLarge("The run ran out of memory. Use less data or a smaller model.")
        elif not isinstance(error, WeightdError):
            log.error("Run %d failed.", self.run.id, exc_info=error)
            error = WeightdError("The run met an internal error. The server's log has the details.")
        with self._holding() as (connection, _):
            outcome = {"error": str(error), "error_status": error.status}
            runs.end(connection, self.run.id, "failed", warnings=self._warnings, **outcome)
        if self.run.replaces:
            self._service.database.reclaim(rewrite=True)
