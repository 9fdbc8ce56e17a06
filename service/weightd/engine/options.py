"""A call's options and its data, checked together."""

from collections.abc import Container, Mapping
from functools import cache
from typing import Any

from marshmallow import Schema

from weightd.errors import Invalid, listed
from weightd.formats.json_data import INPUT_KEYS
from weightd.formats.reader import Upload
from weightd.formats.table import Table
from weightd.schema import Json, load, merged


@cache
def _joined(*schemas: type[Schema]) -> tuple[Schema, Json]:
    """One schema of all the options, so that a mistyped name gets the nearest of them."""
    schema = merged(*schemas)()
    return schema, schema.load({})


def load_options(given: Mapping[str, Any], *schemas: type[Schema]) -> Json:
    schema, defaults = _joined(*schemas)
    return load(schema, given, "option", also=INPUT_KEYS) if given else defaults


def option_names(*schemas: type[Schema]) -> Container[str]:
    return _joined(*schemas)[0].fields


def required_table(upload: Upload, options: Json) -> Table:
    if (table := upload.table(options)) is None:
        raise Invalid(
            "There is no data: the file or the request is empty. Send a file with rows, or JSON "
            f"with one of {listed(INPUT_KEYS)}."
        )
    return table
