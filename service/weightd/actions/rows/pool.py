"""A model's pool: storing, reading and clearing its rows without labels."""

from dataclasses import asdict, replace

import numpy as np

from weightd.actions.context import Service
from weightd.actions.retries import Retry, once, optimistically
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.rows.twins import Twins
from weightd.core.dataset import Columns, inputs_only
from weightd.core.online.replay_buffer import Stored
from weightd.engine.options import load_options, required_table
from weightd.engine.pool import Pool, pool_of
from weightd.engine.reading import (
    left_out_warnings,
    read_addition,
    read_training_rows,
    role_options,
)
from weightd.errors import quoted
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.formats.roles import answer_roles
from weightd.limits import Limits
from weightd.schema import Json
from weightd.store import (
    Connection,
    Row,
    analyses,
    erasures,
    examples,
    idempotency,
    models,
    pool_marks,
    relabels,
    runs,
    versions,
)
from weightd.store.snapshots import Outdated

POOL_OPTIONS = (RoleOptions, FileOptions)


def model_columns(connection: Connection, model: Row) -> Columns | None:
    """Those of the active version, or else of the training set, or else of the pool."""
    if model.active_version is not None:
        return Columns(**versions.get(connection, model, model.active_version).summary["columns"])
    first = examples.first_upload(connection, model.uploads)
    found = [first] if first else examples.batches_of(connection, model.id, examples.POOL_SOURCES)
    return Columns(**found[0].roles) if found else None


def read_pool(connection: Connection, model: Row, limits: Limits) -> Pool:
    if (columns := model_columns(connection, model)) is None:
        return Pool([], np.empty(0, np.int64))
    return pool_of(
        examples.read(connection, model.id, [], examples.POOL_SOURCES),
        list(examples.read(connection, model.id, model.uploads, [examples.TAUGHT])),
        relabels.read(connection, model.relabels),
        pool_marks.numbers(connection, model.id, pool_marks.CLEARED),
        columns,
        limits,
    )


def add_to_pool(
    service: Service, name: str, upload: Upload, given: Json, retry: Retry | None
) -> Json:
    options = load_options(given, *POOL_OPTIONS)
    return once(service, retry, lambda: _add(service, name, upload, options, retry))


def _add(service: Service, name: str, upload: Upload, options: Json, retry: Retry | None) -> Json:
    table = required_table(upload, options)
    with service.database.read() as connection:
        model = models.get(connection, name)
        columns = model_columns(connection, model)
        earlier = list(examples.read(connection, model.id, [], [examples.POOLED]))
    if columns is None:
        batch = read_training_rows(table, options, model.input.get("type"), service.config)
    else:
        batch = read_addition(table, options, columns, None, service.config)
    warnings = left_out_warnings(batch.reading["report"]["left_out"]) + table.warnings
    answers = answer_roles(table, role_options(options), {})
    warnings += [
        f"The pool keeps no answers, so {quoted(column)} was left out. Send labelled rows to "
        "`train`, which puts those without a label in the pool."
        for column in filter(None, (answers.label, *answers.targets))
    ]
    data = inputs_only(batch.data)
    if data.ids and not data.columns.id:
        data = replace(data, columns=replace(data.columns, id="id"))
    twins = Twins(earlier, data.columns, service.config)
    if (repeated := twins.among(Stored(data, np.arange(len(data)), taught=False))).any():
        warnings.append(f"{repeated.sum():,} of the rows were sent before, and were left out.")
        data = data.take(np.flatnonzero(~repeated))
    with service.database.write() as connection:
        model = models.lock_again(connection, model)
        if len(data):
            rows = Stored(data, models.take_numbers(connection, model, len(data)), taught=False)
            examples.add(connection, model.id, examples.POOLED, [rows], {})
        reply = {"model": name, "rows": len(data), "columns": asdict(data.columns)}
        return idempotency.add(connection, retry, reply | {"warnings": warnings})


def clear_pool(service: Service, name: str, retry: Retry | None) -> None:
    """Rows of uploads and lessons leave the pool too, but stay where they came from."""

    def clear(_: bool) -> Json:
        with service.database.read() as connection:
            before = models.get(connection, name)
            parts = read_pool(connection, before, service.config).parts
            own = examples.numbers_of(connection, before.id, examples.POOL_SOURCES)
        others = np.setdiff1d(np.concatenate([own, *(part.row_numbers for part in parts)]), own)
        with service.database.write() as connection:
            model = models.lock_again(connection, before)
            if (model.uploads, model.relabels) != (before.uploads, before.relabels):
                raise Outdated
            for source in examples.POOL_SOURCES:
                examples.remove(connection, model.id, source)
            pool_marks.clear(connection, model.id, others)
            models.change(connection, model, removals=model.removals + 1)
            void_analyses(connection, model)
            erasures.add(connection, rewrite=False)
            return idempotency.add(connection, retry, {})

    once(service, retry, lambda: optimistically(clear))
    finish_erasures(service)


def void_analyses(connection: Connection, model: Row) -> None:
    """They hold the words, vectors and fingerprints of rows that the locked model loses."""
    analyses.remove_all(connection, model.id)
    for run in runs.unpublished(connection, model.id):
        if run.task == runs.ANALYSE:
            runs.restart(connection, run.id)
