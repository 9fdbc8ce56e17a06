"""Asking a trainer for an analysis of a model's rows, unless the stored one still holds."""

import time
from collections.abc import Callable
from typing import NamedTuple

from weightd.actions.context import Service
from weightd.actions.retries import optimistically
from weightd.actions.rows.recipes import recipe_of
from weightd.actions.training.queueing import require_room
from weightd.actions.training.runs import get_run
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, models, runs
from weightd.store.snapshots import Outdated

#: All that an analysis depends on, given the model and the signature of the stored one, if any.
Signature = Callable[[Connection, Row, Json | None], Json]
_KEPT_SECONDS = 600


class Analysis(NamedTuple):
    model: Row
    token: str
    signature: Json


class Pending(NamedTuple):
    """The run that is still at it."""

    run: Json


def analysed(
    service: Service,
    name: str,
    kind: str,
    signature: Signature,
    options: Json,
    reply: Callable[[Analysis], Json],
) -> Json | Pending:
    """The `reply` from a current analysis. It may raise `Outdated`, and is then asked again."""
    deadline, finished = time.monotonic() + options["wait"], {options.get("run")}

    def attempt(_: bool) -> Json | Pending:
        with service.database.read() as connection:
            model = models.get(connection, name)
            stored = analyses.find(connection, model.id, kind)
            # Under steady lessons none is ever current, so that of this call's own run counts.
            own = stored is not None and stored.run_id in finished
            before = None if stored is None else stored.signature
            wanted = {} if own else signature(connection, model, before)
        if stored is not None and (own or before == wanted):
            return reply(Analysis(model, stored.token, stored.signature))
        run_id = _queued(service, model, {"analysis": kind, "signature": wanted})
        wait = options["wait"] and max(1e-3, deadline - time.monotonic())
        if (run := get_run(service, run_id, wait, must_succeed=True))["state"] != "succeeded":
            return Pending(run)
        finished.add(run_id)
        raise Outdated

    return optimistically(attempt)


def _queued(service: Service, model: Row, settings: Json) -> int:
    with service.database.write() as connection:
        model = models.lock_again(connection, model)
        for run in runs.unpublished(connection, model.id):
            if run.settings == settings:
                return int(run.id)
        require_room(service, connection)
        runs.remove_ended(connection, model.id, runs.ANALYSE, time.time() - _KEPT_SECONDS)
        place = {"model_id": model.id, "end_example": model.next_example}
        return runs.create(
            connection, task=runs.ANALYSE, recipe=recipe_of(model), settings=settings, **place
        )
