"""`train`: checking a call's rows, storing them and queueing a run."""

import numpy as np

from weightd.actions.context import Service
from weightd.actions.data import load_options
from weightd.actions.learning.catch_up import UpdatesOption
from weightd.actions.rows.reading import (
    Batch,
    assemble,
    left_out_warnings,
    read_addition,
    read_new_set,
    role_options,
)
from weightd.actions.settings import recipe_of, resolved_params
from weightd.actions.training.runs import WaitOption
from weightd.actions.training.search import Search, trial_job, trials_of
from weightd.core.kinds import KINDS
from weightd.core.network import Job
from weightd.core.online.replay_buffer import Stored
from weightd.errors import Conflict, Invalid, Unavailable, listed
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.schema import Json, described, flag
from weightd.store import Row, examples, models, receipts, runs
from weightd.store.receipts import Retry as Retry


class TrainOptions(WaitOption, UpdatesOption):
    append = flag(False, "Add the data to the training set instead of replacing it.")
    activate = flag(True, "Make the new version the active one.")
    search = Search(**described("Parameters or input settings to try, as lists of values."))


TRAIN_OPTIONS = (TrainOptions, RoleOptions, FileOptions)


def request_run(
    service: Service, name: str, upload: Upload, given: Json, retry: Retry | None
) -> tuple[int, float]:
    """Store the data and queue a run, or refuse and change nothing.

    Returns the run's id and the seconds to wait for it, so that the upload can be freed first.
    """
    options = load_options(given, *TRAIN_OPTIONS)
    with service.database.read() as connection:
        model = models.get(connection, name)
        if earlier := receipts.find(connection, model.id, retry):
            return earlier["run"], options["wait"]
        if runs.count_queued(connection) >= service.config.max_queued_runs:
            raise Unavailable("The queue of runs is full (WEIGHTD_MAX_QUEUED_RUNS). Try again.")
        stored = examples.batches_of(connection, model.id, model.training_set)
    batch, replaces = read_batch(service, model, stored, upload, options)
    search = options.get("search")
    trials = trials_of(search, model.kind, model.params, service.config) if search else []
    count = check_rows(
        service, model, batch, replaces, trials, with_taught=options["updates"] == "keep"
    )
    latest = batch or (stored[-1] if stored else None)
    report = latest.reading.get("report", {}) if latest else {}
    with service.database.write() as connection:
        current = models.lock(connection, model.id)
        if earlier := receipts.find(connection, model.id, retry):
            return earlier["run"], options["wait"]
        if not replaces and current.training_set != model.training_set:
            raise Conflict("Another call replaced the training set meanwhile. Send this again.")
        training_set, end = current.training_set + replaces, current.next_example
        if batch:
            end += len(batch.data)
            rows = Stored(batch.data, np.arange(current.next_example, end), taught=False)
            examples.add(connection, model.id, training_set, [rows], batch.reading)
            models.change(connection, current, training_set=training_set, next_example=end)
        recipe = recipe_of(model.kind, model.params, model.input)
        run_id = runs.create(
            connection,
            model_id=model.id,
            training_set=training_set,
            end_example=end,
            settings=recipe | ({"search": trials} if trials else {}),
            activate=options["activate"],
            with_taught=options["updates"] == "keep",
            data={"rows": count, **report},
            warnings=left_out_warnings(report.get("left_out", {})),
        )
        receipts.add(connection, model.id, retry, {"run": run_id})
    return run_id, options["wait"]


def read_batch(
    service: Service, model: Row, stored: list[Row], upload: Upload, options: Json
) -> tuple[Batch | None, bool]:
    """The call's rows, if it has any, and whether they replace the training set."""
    if (table := upload.table(options)) is None:
        if unusable := role_options(options):
            raise Invalid(
                f"The options {listed(unusable)} need data. Stored rows keep their roles."
            )
        return None, False
    if options["append"] and stored:
        return read_addition(table, options, stored, service.config), False
    return read_new_set(table, options, model, stored, service.config), True


def check_rows(
    service: Service,
    model: Row,
    batch: Batch | None,
    replaces: bool,
    trials: list[Json],
    with_taught: bool,
) -> int:
    """Refuse rows that cannot train, with those that are stored. Returns how many count."""
    sets = [examples.TAUGHT] * with_taught + [model.training_set] * (not replaces)
    with service.database.read() as connection:
        parts = list(examples.read(connection, model.id, sets, 0, model.next_example))
    if batch:
        parts.append(Stored(batch.data, model.next_example + np.arange(len(batch.data)), False))
    rows = assemble(parts, service.config)
    params = resolved_params(model.kind, model.params)
    job = Job(rows.data, params, model.input, service.config, taught=rows.taught)
    try:
        for trial in trials or [{}]:
            KINDS[model.kind].check(trial_job(job, trial))
    except Invalid as error:
        raise Invalid(" ".join([str(error), *rows.warnings])) from None
    return len(rows.data)
