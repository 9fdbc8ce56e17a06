"""Predicting, finding winning units and evaluating."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.documents import envelope
from weightd.actions.metrics import count_answers
from weightd.actions.serving.traffic import observe
from weightd.actions.versions.comparing import evaluate_on_test
from weightd.core.network import Network
from weightd.engine.answering import SERVED_ROWS, Call, evaluation, occasional_fields, result_blocks
from weightd.engine.faults import FaultOptions
from weightd.engine.options import (
    asked_for,
    deciding_options,
    kind_options,
    load_options,
    required_table,
)
from weightd.errors import Forbidden, Invalid
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.formats.table import Table
from weightd.rights import Rights
from weightd.runtime.cache import Loaded
from weightd.runtime.gil import yielding_to_short_calls
from weightd.schema import Json, choice, flag, load, whole

_FEW_ROWS = 8


class VersionOption(Schema):
    version = whole(None, "The version to use. The active one if absent.", low=1)


class FormatOption(Schema):
    format = choice("json", "The reply's format.", "json", "csv", "jsonl")
    traffic = flag(True, "Whether the rows count as traffic, and may be captured.")


EVALUATE_OPTIONS = (VersionOption, FaultOptions, RoleOptions, FileOptions)
ANSWER_OPTIONS = (FormatOption, VersionOption, RoleOptions, FileOptions)


class Question(NamedTuple):
    call: Call
    upload: Upload
    #: The options, not yet checked.
    given: Json
    rights: Rights


class Answers(NamedTuple):
    table: Table
    #: One result for each row, in blocks that are made as they are asked for.
    blocks: Iterator[list[Json]]
    #: The fields that only some results have.
    occasional: list[str]


@contextmanager
def answered(service: Service, loaded: Loaded, question: Question) -> Iterator[Answers]:
    network, (call, upload, given, rights) = loaded.network, question
    options = load_options(given, network.Options.schema, *ANSWER_OPTIONS)
    if given and not rights.includes("read"):
        _refuse_revealing(network, options)
    table = required_table(upload, options)
    own = kind_options(network, loaded.head.defaults, asked_for(options, given), table.warnings)
    watch = partial(observe, service, loaded) if options["traffic"] else None
    blocks = result_blocks(network, call, table, options, own, service.config, SERVED_ROWS, watch)
    if table.size <= _FEW_ROWS and network.features.encoder is None:
        with loaded.small_request_lock:
            blocks = iter(list(blocks))
    if watch:
        blocks = map(partial(count_answers, service, loaded.head.model_id), blocks)
    with yielding_to_short_calls(table.size):
        yield Answers(table, blocks, occasional_fields(network, own))


def _refuse_revealing(network: Network, options: Json) -> None:
    for name, field in network.Options.schema._declared_fields.items():
        if options[name] and (scope := field.metadata.get("x-scope")):
            raise Forbidden(
                f"The option {name!r} gives stored values, so it needs a key of scope {scope!r}."
            )


def evaluate(service: Service, name: str, upload: Upload, given: Json, rights: Rights) -> Json:
    """Without data, on the test set."""
    with service.cache.reading(name, version_in(given)) as loaded:
        network = loaded.network
        options = load_options(given, deciding_options(type(network)), *EVALUATE_OPTIONS)
        table = upload.table(options)
        warnings = [] if table is None else table.warnings
        own = kind_options(network, loaded.head.defaults, asked_for(options, given), warnings)
        if table is None:
            for key in options.keys() & FaultOptions().fields:
                raise Invalid(f"`{key}` goes with rows in the request, and there are none.")
            metrics = evaluate_on_test(service, name, loaded, own, rights.includes("write"))
            return metrics | ({"warnings": warnings} if warnings else {})
        with yielding_to_short_calls(table.size):
            metrics = evaluation(network, table, options, own, service.config, SERVED_ROWS)
        return envelope(name, loaded) | metrics


def version_in(given: Json) -> int | None:
    """Read before the other options, which depend on the kind."""
    if "version" not in given:
        return None
    number: int | None = load(VersionOption(), {"version": given["version"]}, "option")["version"]
    return number
