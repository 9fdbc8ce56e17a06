"""Saying how `train` would read some data, without storing any of it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.training.queueing import check_rows, read_batch, recipe_with, rows_with
from weightd.core.kinds import KINDS
from weightd.core.online.replay_buffer import Stored
from weightd.engine.options import load_options, required_table
from weightd.engine.reading import read_training_rows
from weightd.errors import Conflict, Invalid, TooLarge
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.formats.table import Table
from weightd.schema import Json, choice, flag
from weightd.store import models

_SHOWN, _COUNTED, _EXCERPT = 3, 250, 80


class InspectOptions(Schema):
    append = flag(False, "Read the data as an addition to the training set.")


class NewModelOptions(Schema):
    kind = choice("perceptron", "The kind that would be trained.", *KINDS)


INSPECT_OPTIONS = (InspectOptions, RoleOptions, FileOptions)
NEW_MODEL_OPTIONS = (NewModelOptions, RoleOptions, FileOptions)


def inspect(service: Service, name: str, upload: Upload, given: Json) -> Json:
    options = load_options(given, *INSPECT_OPTIONS)
    with service.database.read() as connection:
        model = models.get(connection, name)
    table = required_table(upload, options)
    with _reporting(table) as report:
        batch = read_batch(service, model, Upload(lambda _: table), options)
        assert batch is not None
        report |= batch.reading["report"] | {"options": batch.reading["options"]}
        recipe = recipe_with(model, [], replaces=not options["append"])
        with service.database.read() as connection:
            parts = rows_with(connection, model, recipe, batch)
        check_rows(service, model.kind, recipe, parts)
    return {"model": name} | report


def inspect_for_new_model(service: Service, upload: Upload, given: Json) -> Json:
    options = load_options(given, *NEW_MODEL_OPTIONS)
    table = required_table(upload, options)
    with _reporting(table) as report:
        batch = read_training_rows(table, options, None, service.config)
        report |= batch.reading["report"] | {"options": batch.reading["options"]}
        rows = Stored(batch.data, np.arange(len(batch.data)), taught=False)
        check_rows(service, options["kind"], {"params": {}, "input": {}}, [rows])
    return report


@contextmanager
def _reporting(table: Table) -> Iterator[Json]:
    """Data that can be read but cannot train gets a `problem`, so that roles can be put right."""
    first = table.slice(0, min(table.size, _COUNTED))
    samples = [_sample(table, first, column) for column in table.names]
    report: Json = {"rows": table.size, "samples": samples, "problem": None}
    report |= {"columns": None, "left_out": {}, "notes": table.notes, "options": {}}
    try:
        yield report
    except (Conflict, Invalid, TooLarge) as error:
        report["problem"] = str(error)


def _sample(table: Table, first: Table, column: str) -> Json:
    shown, spread = (table.values(column, max(1, -(-table.size // n))) for n in (_SHOWN, _COUNTED))
    # Evenly spread rows alone would miss values that come in turn.
    distinct = len({str(cell) for cell in spread + first.values(column)} - {"None", ""})
    return {"column": column, "cells": list(map(_excerpt, shown)), "distinct": distinct}


def _excerpt(cell: object) -> str | None:
    return None if cell is None else str(cell)[:_EXCERPT]
