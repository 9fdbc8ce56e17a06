"""Saying how `train` would read some data, without storing any of it."""

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.training.queueing import check_rows, read_batch, recipe_with, rows_with
from weightd.engine.options import load_options, required_table
from weightd.errors import Conflict, Invalid, TooLarge
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.schema import Json, flag
from weightd.store import models

_SAMPLES, _EXCERPT = 3, 80


class InspectOptions(Schema):
    append = flag(False, "Read the data as an addition to the training set.")


INSPECT_OPTIONS = (InspectOptions, RoleOptions, FileOptions)


def inspect(service: Service, name: str, upload: Upload, given: Json) -> Json:
    """Data that can be read but cannot train gets a `problem`, so that roles can be put right."""
    options = load_options(given, *INSPECT_OPTIONS)
    with service.database.read() as connection:
        model = models.get(connection, name)
    table = required_table(upload, options)
    every = max(1, -(-table.size // _SAMPLES))
    samples = [
        {"column": column, "cells": list(map(_excerpt, table.values(column, every)))}
        for column in table.names
    ]
    report: Json = {"model": name, "rows": table.size, "samples": samples, "problem": None}
    report |= {"columns": None, "left_out": {}, "notes": table.notes, "options": {}}
    try:
        batch = read_batch(service, model, Upload(lambda _: table), options)
        assert batch is not None
        report |= batch.reading["report"] | {"options": batch.reading["options"]}
        recipe = recipe_with(model, [], replaces=not options["append"])
        with service.database.read() as connection:
            parts = rows_with(connection, model, recipe, batch)
        check_rows(service, model.kind, recipe, parts)
    except (Conflict, Invalid, TooLarge) as error:
        report["problem"] = str(error)
    return report


def _excerpt(cell: object) -> str | None:
    return None if cell is None else str(cell)[:_EXCERPT]
