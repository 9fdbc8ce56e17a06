"""Asking for a run, following it and cancelling it."""

import time

from marshmallow import Schema

from service.actions.context import Service
from service.actions.data import load_options
from service.actions.documents import page_document, run_document
from service.actions.settings import resolved_params
from service.actions.training_data import assemble, read_addition, read_new_set, role_options
from service.core.kinds import KINDS
from service.core.kinds.base import Job
from service.errors import Conflict, Invalid, RunFailed, Unavailable, listed, quoted
from service.formats.options import FileOptions, RoleOptions
from service.formats.reader import Upload
from service.schema import Json, flag, number
from service.store import examples, models, runs
from service.store.paging import Page


class WaitOption(Schema):
    wait = number(0, "Seconds to wait for the run to end.", high=86_400)


class TrainOptions(WaitOption):
    append = flag(False, "Add the data to the training set instead of replacing it.")
    activate = flag(True, "Make the new version the active one.")


TRAIN_OPTIONS = (TrainOptions, RoleOptions, FileOptions)


def request_run(service: Service, name: str, upload: Upload, given: Json) -> tuple[int, float]:
    """Store the data and queue a run, or refuse and change nothing.

    Returns the run's id and the seconds to wait for it, so that the upload can be freed first.
    """
    options = load_options(given, *TRAIN_OPTIONS)
    with service.database.read() as connection:
        model = models.get(connection, name)
        if runs.count_queued(connection) >= service.config.max_queued_runs:
            raise Unavailable("The queue of runs is full (WEIGHTD_MAX_QUEUED_RUNS). Try again.")
        stored = examples.batches_of(connection, model.id, model.training_set, model.next_example)
    batch = None
    if (table := upload.table(options)) is None:
        if unusable := role_options(options):
            raise Invalid(
                f"The options {listed(unusable)} need data. Stored rows keep their roles."
            )
    elif options["append"] and stored:
        batch = read_addition(table, options, stored, service.config)
    else:
        batch, stored = read_new_set(table, options, model, stored, service.config), []
    with service.database.read() as connection:
        data = assemble(connection, stored, batch.data if batch else None)
    settings = {"params": resolved_params(model.kind, model.params), "input": model.input}
    KINDS[model.kind].check(Job(data, settings["params"], model.input, service.config))
    report = (batch or stored[-1]).reading["report"]
    with service.database.write() as connection:
        current = models.lock(connection, model.id)
        if stored and current.training_set != model.training_set:
            raise Conflict("Another call replaced the training set meanwhile. Send this again.")
        training_set = current.training_set + (0 if stored else 1)
        end = current.next_example + (len(batch.data) if batch else 0)
        if batch:
            examples.add(connection, current, training_set, batch.data, batch.reading)
            models.change(connection, current, training_set=training_set, next_example=end)
        run_id = runs.create(
            connection,
            model_id=model.id,
            settings=settings,
            activate=options["activate"],
            training_set=training_set,
            end_example=end,
            data={"rows": len(data), **report},
            warnings=[
                f"The column {quoted(column)} was left out: {why}."
                for column, why in list(report["left_out"].items())[:20]
            ],
        )
    return run_id, options["wait"]


def get_run(service: Service, run_id: int, wait: float = 0, must_succeed: bool = False) -> Json:
    """The run, once it has ended or `wait` seconds have passed."""
    start = time.monotonic()
    while True:
        with service.database.read() as connection:
            run = runs.get(connection, run_id)
        waited = time.monotonic() - start
        if run.state not in runs.OPEN_STATES or waited >= wait:
            break
        time.sleep(min(0.004 + waited / 50, 0.25, wait - waited))
    if must_succeed and wait and run.state in ("failed", "cancelled"):
        detail = run.error or f"Run {run.id} was cancelled."
        raise RunFailed(detail, run.error_status or Conflict.status, run_document(run))
    return run_document(run)


def list_runs(service: Service, name: str, page: Page) -> Json:
    with service.database.read() as connection:
        rows, total = runs.page_of(connection, models.get(connection, name).id, page)
    return page_document("runs", list(map(run_document, rows)), total, page)


def cancel_run(service: Service, run_id: int) -> Json:
    """Holds at once: whatever the trainer still computes, it can write nothing more."""
    with service.database.write() as connection:
        runs.end(connection, run_id, "cancelled")
        run = runs.get(connection, run_id)
    if run.state != "cancelled":
        raise Conflict(f"Run {run_id} has {run.state} already, and cannot be cancelled.")
    return run_document(run)
