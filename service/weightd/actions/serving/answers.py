"""Predicting, finding winning units and evaluating."""

from contextlib import nullcontext
from typing import Literal

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.data import load_options, required_table, with_ids
from weightd.actions.documents import envelope
from weightd.actions.metrics import count_answers
from weightd.formats.matching import match_columns
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.schema import Json, choice, load, whole

_FEW_ROWS = 8


class VersionOption(Schema):
    version = whole(None, "The version to use. The active one if absent.", low=1)


class FormatOption(Schema):
    format = choice("json", "The reply's format.", "json", "csv")


EVALUATE_OPTIONS = (VersionOption, RoleOptions, FileOptions)
ANSWER_OPTIONS = (FormatOption, *EVALUATE_OPTIONS)


def answer(
    service: Service, name: str, call: Literal["predict", "winner"], upload: Upload, given: Json
) -> Json:
    """One result for each row, in order. `given` holds the options, not yet checked."""
    with service.cache.reading(name, _version(given)) as loaded:
        network = loaded.network
        options = load_options(given, network.Options, *ANSWER_OPTIONS)
        table = required_table(upload, options)
        columns = network.features.columns
        short = table.size <= _FEW_ROWS and network.features.encoder is None
        with loaded.turn if short else nullcontext():
            data = match_columns(table, columns, options, service.config, answers=False)
            results = getattr(network, call)(data, options)
        count_answers(service, loaded.head.model_id, results)
        return envelope(name, loaded) | {"results": with_ids(results, data)}


def evaluate(service: Service, name: str, upload: Upload, given: Json) -> Json:
    options = load_options(given, *EVALUATE_OPTIONS)
    table = required_table(upload, options)
    with service.cache.reading(name, options["version"]) as loaded:
        network = loaded.network
        data = match_columns(table, network.features.columns, options, service.config)
        if data.labels is not None and not data.columns.multi_label:
            service.config.require("max_labels", len(set(data.labels)), "The number of labels")
        return envelope(name, loaded) | {"rows": len(data)} | network.evaluate(data)


def _version(given: Json) -> int | None:
    """Read before the other options, which depend on the kind."""
    if "version" not in given:
        return None
    number: int | None = load(VersionOption(), {"version": given["version"]}, "option")["version"]
    return number
