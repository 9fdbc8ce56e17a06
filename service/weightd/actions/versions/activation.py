"""Which version answers: one rule, and the one place that acts on it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from weightd.actions.versions.label_settings import followed
from weightd.store import Connection, Row, models, relabels, runs, versions


class Candidate(NamedTuple):
    """How a version came to be offered. By default, a user has chosen it just now."""

    #: The run that asks for it. Runs are numbered in the order in which they were asked for.
    run: int | None = None
    #: False under `activate=false`.
    wanted: bool = True
    objections: Sequence[str] = ()
    #: A stand-in takes the place of the version that it `replaces`, or of none, and no other.
    stand_in: bool = False
    replaces: int | None = None


class Decision(NamedTuple):
    live: bool
    #: Why a version that was wanted does not go live.
    reason: str | None = None
    #: Whether the gate is that reason.
    held: bool = False


def decide(candidate: Candidate, active: int | None, overtaken_run: int) -> Decision:
    """The newest choice wins. Runs up to `overtaken_run` were asked for before the present one."""
    if candidate.stand_in:
        if active == candidate.replaces:
            return Decision(True)
        return Decision(False, f"The version that it replaces is not active; {active} is.")
    if not candidate.wanted:
        return Decision(False)
    if candidate.run is not None and candidate.run <= overtaken_run:
        return Decision(False, "Another version was chosen after this run was asked for.")
    if candidate.objections:
        return Decision(False, f"The gate stopped it: {' '.join(candidate.objections)}", held=True)
    return Decision(True)


def offer(connection: Connection, model: Row, version: Row, candidate: Candidate) -> Decision:
    """Make a version of the locked model active if `decide` says so. It must have caught up."""
    # A choice that a run is still carrying out counts for as long as that run is open.
    pending = (run for run in runs.unpublished(connection, model.id) if run.task == runs.ACTIVATE)
    overtaken = max([model.overtaken_run, *(run.id - 1 for run in pending)])
    decision = decide(candidate, model.active_version, overtaken)
    if decision.live:
        values = followed(connection, model, version.recipe, version.summary["labels"]) | {
            "active_version": version.number
        }
        if not candidate.stand_in:
            values["overtaken_run"] = candidate.run or runs.latest_id(connection, model.id)
        models.change(connection, model, **values)
        versions.change(connection, version.id, activated=time.time())
        relabels.close(connection, model, version.recipe["relabels"])
    return decision
