"""A model's test set: rows that are never trained on, and on which every run is scored."""

import numpy as np

from weightd.actions.context import Service
from weightd.actions.retries import Retry, once
from weightd.actions.rows.erasure import finish_erasures
from weightd.actions.rows.recipes import stored_rows
from weightd.actions.rows.uploads import read_appended
from weightd.core.dataset import Columns, has_labels, has_targets
from weightd.core.labels import new_labels
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored
from weightd.engine.options import load_options, required_table
from weightd.engine.reading import (
    answer_columns,
    conformed,
    left_out_warnings,
    read_addition,
    respelled,
)
from weightd.engine.training_set import labels_of
from weightd.errors import Invalid, NotFound, listed
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.limits import Limits
from weightd.schema import Json
from weightd.store import Connection, erasures, examples, idempotency, models, versions

TEST_OPTIONS = (RoleOptions, FileOptions)


def put_test_set(
    service: Service, name: str, upload: Upload, given: Json, retry: Retry | None
) -> Json:
    """Replaces the one before, if any."""
    options = load_options(given, *TEST_OPTIONS)
    reply = once(service, retry, lambda: _put(service, name, upload, options, retry))
    finish_erasures(service)
    return reply


def _put(service: Service, name: str, upload: Upload, options: Json, retry: Retry | None) -> Json:
    table = required_table(upload, options)
    with service.database.read() as connection:
        model = models.get(connection, name)
        first = examples.first_upload(connection, model.uploads)
        number = model.active_version
        active = versions.get(connection, model, number).summary if number else None
    if first is None and active is not None:
        columns = answer_columns(Columns(**active["columns"]), active["labels"])
        batch = read_addition(table, options, columns, None, service.config)
    else:
        batch = read_appended(table, options, model, first, service.config)
    data, report = batch.data, batch.reading["report"]
    if data.columns.label and not has_labels(data) and not has_targets(data):
        raise Invalid(f"Test rows need their labels, in the column {data.columns.label!r}.")
    if data.columns.targets and not has_labels(data) and not has_targets(data):
        raise Invalid(f"Test rows need their targets: {listed(data.columns.targets)}.")
    warnings = left_out_warnings(report["left_out"]) + table.warnings
    if active and active["labels"] and (unknown := new_labels(labels_of([data]), active["labels"])):
        warnings.append(f"The active version does not know the labels {listed(unknown)}.")
    with service.database.write() as connection:
        model = models.lock_again(connection, model)
        if examples.remove(connection, model.id, examples.TEST):
            erasures.add(connection, rewrite=False)
        end = model.next_example + len(data)
        rows = Stored(data, np.arange(model.next_example, end), taught=False)
        examples.add(connection, model.id, examples.TEST, [rows], {})
        models.change(connection, model, next_example=end, removals=model.removals + 1)
        return idempotency.add(
            connection, retry, {"model": name, "rows": len(data), "warnings": warnings}
        )


def delete_test_set(service: Service, name: str, retry: Retry | None) -> None:
    def delete() -> Json:
        with service.database.write() as connection:
            model = models.get(connection, name, locked=True)
            if not examples.remove(connection, model.id, examples.TEST):
                raise NotFound(no_test_set(name))
            models.change(connection, model, removals=model.removals + 1)
            erasures.add(connection, rewrite=False)
            return idempotency.add(connection, retry, {})

    once(service, retry, delete)
    finish_erasures(service)


def require_test_set(service: Service, name: str) -> None:
    with service.database.read() as connection:
        if not len(
            examples.sizes(connection, models.get(connection, name).id, [], [examples.TEST])
        ):
            raise NotFound(no_test_set(name))


def no_test_set(name: str) -> str:
    return f"The model {name!r} has no test set. PUT rows to /v1/models/{name}/test."


def read_test_set(connection: Connection, model_id: int, recipe: Json) -> Stored | None:
    """With the labels that rows have under the recipe."""
    return next(stored_rows(connection, model_id, recipe | {"uploads": []}, [examples.TEST]), None)


def for_network(test: Stored, network: Network, limits: Limits) -> Stored:
    """The test rows in the network's columns."""
    columns = answer_columns(network.features.columns, network.labels)
    try:
        return test._replace(data=respelled(conformed(test.data, columns, limits), network.labels))
    except Invalid as error:
        raise Invalid(f"The test rows do not fit this version: {error}") from None
