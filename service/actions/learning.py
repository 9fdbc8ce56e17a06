"""`learn`: rows that change the active version before the reply."""

import time
from contextlib import suppress
from itertools import chain

import numpy as np
from marshmallow import Schema

from service.actions.cache import Loaded
from service.actions.context import Service
from service.actions.data import load_options, required_table, with_ids
from service.actions.documents import envelope, summary_of
from service.actions.settings import recipe_of
from service.actions.teaching import CatchUp, lesson_columns, plan
from service.actions.training_data import (
    in_roles,
    left_out_warnings,
    read_addition,
    read_new_set,
    unused_columns,
)
from service.core.dataset import Dataset
from service.core.kinds import KINDS
from service.core.kinds.base import Job, Network
from service.core.labels import label_codes, spelling
from service.core.memory import Stored
from service.core.state import pack
from service.errors import Conflict, Invalid, quoted, suggestion
from service.formats.options import FileOptions, RoleOptions
from service.formats.reader import Upload
from service.formats.table import Table
from service.schema import Json, choice
from service.store import (
    Connection,
    Row,
    examples,
    history,
    journal,
    models,
    receipts,
    snapshots,
    versions,
)
from service.store.receipts import Retry


class LearnOptions(Schema):
    new_labels = choice("accept", "`reject` guards against typing errors.", "accept", "reject")
    novel = choice("learn", "`skip` neither learns nor stores novel rows.", "learn", "skip")


LEARN_OPTIONS = (LearnOptions, RoleOptions, FileOptions)


def learn(service: Service, name: str, upload: Upload, given: Json, retry: Retry | None) -> Json:
    """Commit the rows and their update together, and only then touch the cache."""
    options = load_options(given, *LEARN_OPTIONS)
    table = required_table(upload, options)
    service.config.require("max_learn_rows", table.size, "The number of rows to learn")
    with service.teaching_lock(name):
        # Load a large version now, not while every other writer waits.
        with suppress(Conflict), service.cache.reading(name):
            pass
        with service.database.write() as connection:
            model = models.get(connection, name, locked=True)
            if (earlier := receipts.find(connection, model.id, retry)) is not None:
                return earlier
            if model.active_version is None:
                _start(service, connection, model, table, options)
                options = options | {"new_labels": "accept", "novel": "learn"}
            loaded = service.cache.exactly(connection, versions.head(connection, name))
            with loaded.lock:
                reply, taught = _teach(service, connection, model, loaded, table, options)
            receipts.add(connection, model.id, retry, reply)
        if taught:
            loaded.advance(*taught)
            service.cache.trim()
    return reply


def _teach(
    service: Service,
    connection: Connection,
    model: Row,
    loaded: Loaded,
    table: Table,
    options: Json,
) -> tuple[Json, tuple[journal.Entry, Dataset] | None]:
    network, head = loaded.network, loaded.head
    data, warnings = _read(service, network, table, options)
    if options["new_labels"] == "reject":
        _refuse_new_labels(network, data)
    judged = network.predict(data, load_options({}, network.Options))
    learned = [not (options["novel"] == "skip" and result.get("novel")) for result in judged]
    results = [result | {"learned": it} for result, it in zip(judged, learned, strict=True)]
    reply = envelope(model.name, loaded) | {"error": None, "learned": sum(learned)}
    reply |= {"results": with_ids(results, data), "warnings": warnings}
    if not any(learned):
        return reply, None
    data = data if all(learned) else data.take(np.flatnonzero(learned))
    update = plan(connection, loaded, data, service.config)
    end = model.next_example + len(data)
    rows = Stored(data, np.arange(model.next_example, end), taught=True)
    batch_id = examples.add(connection, model.id, examples.TAUGHT, rows, {})
    entry = journal.Entry(loaded.updates + 1, rows.numbers, update.effects)
    entry = journal.append(connection, head.version_id, batch_id, entry, seen=end)
    models.change(connection, model, next_example=end)
    point = history.point(None, entry.number, None, time.time())
    point |= {"version": head.number, "rows": len(data), **update.metrics}
    history.append(connection, model.id, [point])
    return reply | {"updates": entry.number, "error": point["error"]}, (entry, data)


def _read(
    service: Service, network: Network, table: Table, options: Json
) -> tuple[Dataset, list[str]]:
    columns = lesson_columns(network)
    left_out = unused_columns(table, columns, options)
    if not columns.label and (label := table.find("label")):
        left_out[label] = "the version was trained without labels"
    return in_roles(table, columns, options, service.config), left_out_warnings(left_out)


def _refuse_new_labels(network: Network, data: Dataset) -> None:
    cells = data.labels or []
    given = list(chain(*cells) if data.columns.multi_label else (c for c in cells if c is not None))
    for label, code in zip(given, label_codes(given, network.labels), strict=True):
        if code < 0:
            row = next(
                r for r, c in enumerate(cells, 1) if label in (c if isinstance(c, list) else [c])
            )
            hint = suggestion(spelling(label), map(spelling, network.labels))
            raise Invalid(
                f"Row {row}: the label {quoted(label)} is new, and new_labels=reject. {hint}"
            )


def _start(
    service: Service, connection: Connection, model: Row, table: Table, options: Json
) -> None:
    """Give an untrained model a blank version. A run that is open still replaces it."""
    if waiting := versions.all_of(connection, model.id):
        raise Conflict(
            f"No version is active. Set `active_version`, for instance to {waiting[-1].number}."
        )
    if stored := examples.batches_of(connection, model.id, model.training_set, limit=1):
        data = read_addition(table, options, stored, service.config).data
    else:
        data = read_new_set(table, options, model, [], service.config).data
    recipe = recipe_of(model.kind, model.params, model.input)
    network = KINDS[model.kind].blank(Job(data, **recipe, limits=service.config))
    snapshot = snapshots.Snapshot(pack(network), np.empty(0, np.int64))
    snapshot_id = snapshots.write(connection, model.id, snapshot)
    version = versions.add(connection, model, snapshot_id, summary_of(network), recipe, "learn")
    catch_up = CatchUp(model.name, version.number, service.config, [])
    while not catch_up.advance(connection, model):
        pass
    models.change(connection, model, active_version=version.number)
