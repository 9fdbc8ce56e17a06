"""`train`: checking a call's rows, storing them and queueing a run."""

from typing import Any

import numpy as np
from marshmallow import fields

from weightd.actions.context import Service
from weightd.actions.learning.catch_up import UpdatesOption
from weightd.actions.retries import Retry, once
from weightd.actions.rows.recipes import recipe_of, stored_rows
from weightd.actions.rows.uploads import read_appended, read_new_set
from weightd.actions.training.runs import WaitOption
from weightd.actions.training.search import Search, check_metric, trial_job, trials_of
from weightd.core.jobs import make_job, resolved_settings
from weightd.core.kinds import KINDS
from weightd.core.online.replay_buffer import Stored
from weightd.engine.options import load_options
from weightd.engine.reading import Batch, left_out_warnings, role_options
from weightd.engine.training_set import assemble, refuse_reused_ids
from weightd.errors import Conflict, Invalid, NotFound, Unavailable, listed
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.schema import Json, described, flag, whole
from weightd.store import Connection, Row, examples, idempotency, models, runs, versions

# An upload under this share of a training set of so many rows was probably meant as an addition.
_TINY_SHARE, _GUARDED_ROWS = 0.25, 100


class TrainOptions(WaitOption, UpdatesOption):
    append = flag(
        None, "Add the data to the training set. If false or absent, it replaces the set."
    )
    activate = flag(True, "Make the new version the active one.")
    from_run = whole(None, "Use the upload of this run again, instead of data.", low=1)
    search = Search(**described("Parameters or input settings to try, as lists of values."))
    search_metric = fields.String(
        **described("What `search` picks by, such as `macro_f1`. By default, `validation_error`.")
    )


TRAIN_OPTIONS = (TrainOptions, RoleOptions, FileOptions)


def request_run(
    service: Service, name: str, upload: Upload, given: Json, retry: Retry | None
) -> tuple[int, float]:
    """Store the data and queue a run, or refuse and change nothing.

    Returns the run's id and the seconds to wait for it, so that the upload can be freed first.
    """
    options = load_options(given, *TRAIN_OPTIONS)
    reply = once(service, retry, lambda: _request(service, name, upload, options, retry))
    return reply["run"], options["wait"]


def _request(
    service: Service, name: str, upload: Upload, options: Json, retry: Retry | None
) -> Json:
    with service.database.read() as connection:
        model = models.get(connection, name)
        require_room(service, connection)
        earlier, appended = _upload_of(connection, model, options["from_run"])
        # The upload whose report the run shows, unless the call brings one.
        shown = earlier or (
            examples.batch(connection, model.uploads[-1]) if model.uploads else None
        )
    append = (appended or None) if options["append"] is None else options["append"]
    batch = read_batch(service, model, upload, options | {"append": append})
    if batch and earlier:
        raise Invalid("Send data or `from_run`, not both.")
    search = options.get("search")
    trials = trials_of(search, model.kind, model.params, service.config) if search else []
    if (metric := options.get("search_metric")) is not None:
        check_metric(KINDS[model.kind], metric, trials)
    with_taught, added = options["updates"] == "keep", [earlier.id] if earlier else []
    recipe = recipe_with(model, added, replaces=bool(batch or earlier) and not append)
    with service.database.read() as connection:
        if append is None and (batch or earlier):
            size = len(batch.data) if batch else _size(connection, model, added)
            _refuse_tiny(size, _size(connection, model, model.uploads))
        parts = rows_with(connection, model, recipe, batch, with_taught)
    count = check_rows(service, model.kind, recipe, parts, trials)
    latest = batch or shown
    report = latest.reading.get("report", {}) if latest else {}
    with service.database.write() as connection:
        model = models.lock_again(connection, model)
        if batch:
            added = [store_upload(connection, model, batch)]
            model = models.get(connection, model.name)
        elif earlier:
            _upload_of(connection, model, options["from_run"])
        recipe = recipe_with(model, added, replaces=bool(added) and not append)
        warnings = left_out_warnings(report.get("left_out", {}))
        warnings += batch.warnings if batch else ()
        if append or not added:
            warnings += untrained_upload_warnings(connection, model)
        asked = {"search": trials, "search_metric": metric, "append": append}
        asked = {key: it for key, it in asked.items() if it}
        run_id = queue_run(
            connection,
            model,
            recipe,
            settings=resolved_settings(model.kind, recipe) | asked,
            activate=options["activate"],
            with_taught=with_taught,
            data={"rows": count, **report},
            warnings=warnings,
        )
        return idempotency.add(connection, retry, {"run": run_id})


def queue_run(connection: Connection, model: Row, recipe: Json, **values: Any) -> int:
    """Give the locked model a new recipe, and queue the run whose failure would take that back."""
    base = recipe_of(model)
    if recipe != base:
        models.change(connection, model, **recipe)
    values = {"settings": resolved_settings(model.kind, recipe)} | values
    place = {"model_id": model.id, "end_example": model.next_example}
    return runs.create(connection, recipe=recipe, base=base, **place, **values)


def store_upload(connection: Connection, model: Row, batch: Batch) -> int:
    """The id of the locked model's new upload, which is in no recipe yet."""
    end = model.next_example + len(batch.data)
    rows = Stored(batch.data, np.arange(model.next_example, end), taught=False)
    models.change(connection, model, changes=0, next_example=end)
    return examples.add(connection, model.id, examples.UPLOADED, [rows], batch.reading)[0]


def require_room(service: Service, connection: Connection) -> None:
    if runs.count_queued(connection) >= service.config.max_queued_runs:
        raise Unavailable("The queue of runs is full (WEIGHTD_MAX_QUEUED_RUNS). Try again.")


def require_stored(model: Row) -> None:
    if model.uploads is None:
        raise Conflict(
            "The rows that the active version learned from are not stored, so a run would lose "
            "what it knows. Send new rows to `learn`, or a whole training set without `append`."
        )


def read_batch(service: Service, model: Row, upload: Upload, options: Json) -> Batch | None:
    """The call's rows, if it has any."""
    if (table := upload.table(options)) is None:
        if unusable := role_options(options):
            raise Invalid(
                f"The options {listed(unusable)} need data. Stored rows keep their roles."
            )
        return None
    with service.database.read() as connection:
        first = examples.first_upload(connection, model.uploads)
    read = read_appended if options["append"] else read_new_set
    return read(table, options, model, first, service.config)


def rows_with(
    connection: Connection, model: Row, recipe: Json, batch: Batch | None, with_taught: bool = True
) -> list[Stored]:
    """The recipe's rows, and then those of a batch that is not stored yet."""
    parts = list(
        stored_rows(connection, model.id, recipe, [examples.TAUGHT] if with_taught else [])
    )
    if batch:
        if batch.data.ids and not batch.ids_replace:
            refuse_reused_ids(parts, batch.data)
        parts.append(Stored(batch.data, model.next_example + np.arange(len(batch.data)), False))
    return parts


def check_rows(
    service: Service, kind: str, recipe: Json, parts: list[Stored], trials: list[Json] | None = None
) -> int:
    """Refuse rows that cannot train. Returns how many count."""
    rows = assemble(parts, KINDS[kind], service.config)
    job = make_job(
        kind, rows.data, recipe["params"], recipe["input"], service.config, taught=rows.taught
    )
    try:
        for trial in trials or [{}]:
            KINDS[kind].check(trial_job(job, trial))
    except Invalid as error:
        raise Invalid(" ".join([str(error), *rows.warnings])) from None
    return len(rows.data)


def recipe_with(model: Row, added: list[int], replaces: bool) -> Json:
    if replaces:
        return recipe_of(model) | {"uploads": added}
    require_stored(model)
    return recipe_of(model) | {"uploads": list(dict.fromkeys(model.uploads + added))}


def _upload_of(connection: Connection, model: Row, run_id: int | None) -> tuple[Row | None, bool]:
    """The batch that a run brought, and whether that was appended."""
    if run_id is None:
        return None, False
    if (run := runs.get(connection, run_id)).model_id != model.id:
        raise NotFound(f"The model {model.name!r} has no run {run_id}.")
    uploads = run.recipe["uploads"] if run.task == runs.TRAIN and run.recipe else None
    if not uploads or uploads == run.base["uploads"]:
        raise Conflict(f"Run {run_id} brought no upload.")
    if (batch := examples.batch(connection, uploads[-1])) is None:
        raise Conflict(f"The upload of run {run_id} was pruned. Send its data again.")
    return batch, len(uploads) > 1


def _size(connection: Connection, model: Row, uploads: list[int] | None) -> int:
    return int(examples.sizes(connection, model.id, uploads)[:, 1].sum())


def _refuse_tiny(rows: int, stored: int) -> None:
    if stored >= _GUARDED_ROWS and rows < _TINY_SHARE * stored:
        raise Conflict(
            f"These {rows:,} rows would replace a training set of {stored:,}. Set the option "
            "append=true to add them, or append=false to replace it."
        )


def untrained_upload_warnings(connection: Connection, model: Row) -> list[str]:
    """Warns of uploads that only an inactive version has been trained on."""
    if model.active_version is None:
        return []
    recipes = [run.recipe for run in runs.unpublished(connection, model.id)]
    recipes.append(versions.get(connection, model, model.active_version).recipe)
    known = {upload for recipe in recipes for upload in recipe["uploads"] or ()}
    if known.issuperset(model.uploads):
        return []
    return [
        "The training set has rows that the active version was not trained on. To go back to that "
        f"version's, set `active_version` to {model.active_version}."
    ]
