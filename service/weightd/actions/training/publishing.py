"""The end of a run's work: catching up on lessons, the gate, and the version going live."""

from contextlib import ExitStack, suppress

import numpy as np

from weightd.actions.context import Service
from weightd.actions.learning.catch_up import CatchUp
from weightd.actions.learning.pauses import Paused, lessons_paused
from weightd.actions.learning.refits import refit_target
from weightd.actions.rows.test_set import read_test_set
from weightd.actions.training.embeddings import Holding
from weightd.actions.training.ending import purge_tainted, take_back
from weightd.actions.training.fitting import Fitted
from weightd.actions.versions.activation import Candidate, offer
from weightd.actions.versions.comparing import Scored, difference
from weightd.actions.versions.creation import create_version
from weightd.actions.versions.gate import objections
from weightd.actions.versions.label_settings import followed
from weightd.core.comparison import Difference
from weightd.core.labels import Label
from weightd.engine.training_set import new_name
from weightd.errors import Conflict, Invalid, NotFound
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import (
    Connection,
    Row,
    erasures,
    journal,
    models,
    relabels,
    runs,
    snapshots,
    versions,
)
from weightd.store.snapshots import Outdated, Snapshot


class Publisher:
    def __init__(self, service: Service, run: Row, holding: Holding, warnings: list[str]) -> None:
        self._service, self._run, self._holding, self._warnings = service, run, holding, warnings

    def publish(self, fitted: Fitted | None) -> bool:
        """Make the fitted version, or else bring the run's target up to date, and end the run.

        False if it stays open, because rows are still to be erased from the database's files.
        """
        if fitted:
            fitted.encoded.save(self._holding)
        staged = fitted and self._stage(fitted.version.state.snapshot())
        while True:
            with suppress(Outdated, Paused), ExitStack() as stack:
                with self._service.database.read() as connection:
                    model = models.get(connection, self._run.model)
                    catch_up = self._catch_up(connection, model, fitted)
                catch_up.advance(self._stage)
                test = self._compare(model, fitted, catch_up) if fitted else None
                self._come_near(stack, model, catch_up)
                with self._holding() as (connection, current):
                    if current.active_version != model.active_version:
                        raise Outdated
                    catch_up.finish(connection, current)
                    return self._commit(connection, current, fitted, staged, catch_up, test)

    def refit(self, fitted: Fitted) -> None:
        """Put the fit in the place of the target's lessons, unless that has been rewound since."""
        run, service = self._run, self._service
        fitted.encoded.save(self._holding)
        while True:
            with suppress(Outdated, Paused), ExitStack() as stack:
                with service.database.read() as connection:
                    model = models.get(connection, run.model)
                    if (version := refit_target(connection, model, run)) is None:
                        return
                    outline = journal.outline(connection, version.id)
                    if not (
                        covered := [it for it in outline if it.first_example < run.end_example]
                    ):
                        return
                    catch_up = CatchUp.of_stored(service, connection, model, version)
                catch_up.start_from(fitted.version.state, covered[-1], self._stage)
                self._come_near(stack, model, catch_up)
                with self._holding() as (connection, current):
                    if current.active_version != run.target:
                        raise Outdated
                    catch_up.finish(connection, current)
                    catch_up.store(
                        connection, current, versions.get(connection, current, run.target)
                    )
                    outcome = {
                        "settings": run.settings | fitted.settings,
                        "data": {"rows": fitted.rows},
                    }
                    outcome["metrics"] = fitted.version.state.network.metrics
                    runs.end(
                        connection,
                        run.id,
                        "succeeded",
                        progress=1.0,
                        version=run.target,
                        warnings=self._warnings,
                        **outcome,
                    )
                    return

    def _come_near(self, stack: ExitStack, model: Row, catch_up: CatchUp) -> None:
        """Learn all but the last few lessons, pausing new ones if they come too fast."""
        catch_up.advance(self._stage)
        with self._service.database.read() as connection:
            near = catch_up.is_near(connection)
        if not near:
            seconds = self._service.config.lease_seconds
            stack.enter_context(lessons_paused(self._service, model.name, seconds))
            catch_up.advance(self._stage)

    def _catch_up(self, connection: Connection, model: Row, fitted: Fitted | None) -> CatchUp:
        # A later choice has made the target active, and has settled what it skips.
        drop = not self._run.with_taught and not self._targets_active(model)
        if fitted:
            return CatchUp.of_new(self._service, model, fitted.version, drop)
        target = versions.get(connection, model, self._run.target)
        return CatchUp.of_stored(self._service, connection, model, target, drop)

    def _targets_active(self, model: Row) -> bool:
        return self._run.target is not None and self._run.target == model.active_version

    def _stage(self, snapshot: Snapshot) -> int:
        """In short transactions."""
        snapshot_id = 0
        for portion in snapshots.portions(snapshot.state):
            with self._holding() as (connection, model):
                snapshot_id = snapshot_id or snapshots.begin(
                    connection, model.id, snapshot, self._run.id
                )
                snapshots.add(connection, snapshot_id, portion)
        return snapshot_id

    def _compare(
        self, model: Row, fitted: Fitted, catch_up: CatchUp
    ) -> Difference | Invalid | None:
        """The new version against the active one on the test set, if the gate asks for that."""
        run, limits = self._run, self._service.config
        asked = run.task == runs.TRAIN and run.activate and (model.gate or {}).get("no_worse", True)
        if not asked or model.active_version is None:
            return None
        try:
            with self._service.database.read() as connection:
                recipe = versions.get(connection, model, model.active_version).recipe
                theirs = read_test_set(connection, model.id, recipe)
                own = theirs and read_test_set(connection, model.id, fitted.version.recipe)
                if theirs is None or own is None:
                    return None
                head = versions.head(connection, model.name, model.active_version)
                active = VersionState.load(connection, head, head.updates).network
            before = Scored.of(active, theirs, limits)
        except NotFound:
            raise Outdated from None
        except Invalid, Conflict:
            return None
        try:
            before = before.among(np.setdiff1d(theirs.row_numbers, fitted.seen_test_rows))
            return difference(before, Scored.of(catch_up.network, own, limits))
        except (Invalid, Conflict) as error:
            return Invalid(str(error))

    def _commit(
        self,
        connection: Connection,
        model: Row,
        fitted: Fitted | None,
        staged: int | None,
        catch_up: CatchUp,
        test: Difference | Invalid | None,
    ) -> bool:
        run, outcome = self._run, {}
        if fitted:
            version = create_version(connection, model, fitted.version, staged)
            outcome = {
                "settings": run.settings | fitted.settings,
                "data": run.data | {"rows": fitted.rows},
            }
            outcome["metrics"] = fitted.version.state.network.metrics
        else:
            version = versions.get(connection, model, run.target)
        catch_up.store(connection, model, version)
        self._warnings += catch_up.warnings
        if fitted or run.task != runs.REPAIR:
            self._offer(connection, model, version, catch_up, test, fitted and fitted.per_label)
        runs.change(connection, run.id, version=version.number, warnings=self._warnings, **outcome)
        purge_tainted(connection, model)
        if run.task != runs.TRAIN and erasures.any_rewrite(connection):
            return False
        runs.end(connection, run.id, "succeeded", progress=1.0)
        return True

    def _offer(
        self,
        connection: Connection,
        model: Row,
        version: Row,
        catch_up: CatchUp,
        test: Difference | Invalid | None,
        per_label: list[Json] | None,
    ) -> None:
        run, found = self._run, []
        if run.task == runs.TRAIN:
            gate = followed(connection, model, version.recipe, catch_up.network.labels)["gate"]
            labels = self._active_labels(connection, model, version)
            found = objections(gate, catch_up.network, labels, test, per_label or [])
        repair = run.task == runs.REPAIR or self._targets_active(model)
        candidate = Candidate(run.id, run.activate, found, stand_in=repair, replaces=run.target)
        decision = offer(connection, model, version, candidate)
        if decision.reason:
            self._warnings.append(f"Version {version.number} is not active. {decision.reason}")
        if decision.held:
            take_back(connection, model, runs.get(connection, run.id))
        target = run.target and versions.get(connection, model, run.target)
        if target and decision.live and model.params == target.recipe["params"]:
            # A repair may have had to leave out a setting, which the next run would trip over.
            models.change(connection, model, params=version.recipe["params"])

    def _active_labels(self, connection: Connection, model: Row, version: Row) -> list[Label]:
        """By the names that they have in `version`."""
        if model.active_version is None:
            return []
        active = versions.get(connection, model, model.active_version)
        since = [id for id in version.recipe["relabels"] if id not in active.recipe["relabels"]]
        rules = relabels.read(connection, since)
        names = (new_name(label, rules) for label in active.summary["labels"])
        return [name for name in names if name is not None]
