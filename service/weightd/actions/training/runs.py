"""Following, listing and cancelling runs."""

import time

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.documents import page_document, run_document
from weightd.actions.retries import Retry, once
from weightd.actions.training.ending import end_run
from weightd.errors import Conflict, RunFailed
from weightd.schema import Json, number
from weightd.store import Row, idempotency, models, runs
from weightd.store.paging import Page


class WaitOption(Schema):
    wait = number(0, "Seconds to wait for the run to end.", high=86_400)


def get_run(service: Service, run_id: int, wait: float = 0, must_succeed: bool = False) -> Json:
    """The run, once it has ended or `wait` seconds have passed. At once if too many wait."""
    if wait and service.waiters.acquire(blocking=False):
        try:
            _wait_for(service, run_id, wait)
        finally:
            service.waiters.release()
    with service.database.read() as connection:
        run = runs.get(connection, run_id)
    if must_succeed and wait and run.state in ("failed", "cancelled"):
        detail = run.error or f"Run {run.id} was cancelled."
        raise RunFailed(detail, run.error_status or Conflict.status, run_document(run))
    return run_document(run)


def _wait_for(service: Service, run_id: int, seconds: float) -> None:
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds:
        with service.database.read() as connection:
            if not runs.is_open(connection, run_id):
                return
        time.sleep(min(0.004 + waited / 50, 0.25, seconds - waited))


def list_runs(service: Service, name: str, page: Page) -> Json:
    with service.database.read() as connection:
        rows, total = runs.page_of(connection, models.get(connection, name).id, page)
    return page_document("runs", list(map(run_document, rows)), total, page)


def list_all_runs(service: Service, names: list[str] | None, states: list[str], page: Page) -> Json:
    with service.database.read() as connection:
        rows, total = runs.newest_first(connection, page, names, states)
    return page_document("runs", list(map(run_document, rows)), total, page)


def cancel_run(service: Service, run_id: int, retry: Retry | None) -> Json:
    """Holds at once: whatever the trainer still computes, it can write nothing more."""

    def cancel() -> Json:
        with service.database.write() as connection:
            model = models.lock(connection, runs.get(connection, run_id).model_id)
            run = runs.get(connection, run_id)
            if run.state != "cancelled":
                _require_cancellable(model, run)
            end_run(connection, run_id, "cancelled")
            return idempotency.add(connection, retry, {})

    once(service, retry, cancel)
    return get_run(service, run_id)


def _require_cancellable(model: Row, run: Row) -> None:
    if run.state not in runs.OPEN_STATES or run.version is not None:
        state = "failed" if run.state == "failed" else "succeeded"
        raise Conflict(f"Run {run.id} has {state} already, and cannot be cancelled.")
    if run.task == runs.REPAIR and run.target == model.active_version:
        raise Conflict(
            f"Run {run.id} takes rows out of the active version, which would otherwise keep them. "
            "It can be cancelled once another version is active."
        )
