"""Predicting, finding winning units and evaluating."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, Literal, NamedTuple

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.data import load_options, required_table, with_ids
from weightd.actions.documents import envelope
from weightd.actions.metrics import count_answers
from weightd.actions.versions.comparing import evaluate_on_test
from weightd.core.network import Network
from weightd.errors import Forbidden
from weightd.formats.matching import match_columns
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.rights import Rights
from weightd.runtime.cache import Loaded
from weightd.schema import Json, choice, load, whole

_FEW_ROWS, _BLOCK_ROWS = 8, 32_768


class VersionOption(Schema):
    version = whole(None, "The version to use. The active one if absent.", low=1)


class FormatOption(Schema):
    format = choice("json", "The reply's format.", "json", "csv")


EVALUATE_OPTIONS = (VersionOption, RoleOptions, FileOptions)
ANSWER_OPTIONS = (FormatOption, *EVALUATE_OPTIONS)


class Question(NamedTuple):
    call: Literal["predict", "winner"]
    upload: Upload
    #: The options, not yet checked.
    given: Json
    rights: Rights


def answer(
    service: Service, name: str, question: Question, write: Callable[[list[Json]], Any]
) -> Json:
    """`results` has what `write` makes of each block of results.

    Collecting or writing millions of results at once would hold the GIL for seconds.
    """
    with service.cache.reading(name, version_in(question.given)) as loaded:
        return envelope(name, loaded) | {
            "results": list(map(write, blocks_of_results(service, loaded, question)))
        }


def blocks_of_results(service: Service, loaded: Loaded, question: Question) -> Iterator[list[Json]]:
    """One result for each row, in order."""
    network, (call, upload, given, rights) = loaded.network, question
    options = load_options(given, network.Options.schema, *ANSWER_OPTIONS)
    own_options = network.Options.pick(options) if given else network.Options.defaults()
    if given and not rights.includes("read"):
        _refuse_revealing(network, options)
    table = required_table(upload, options)
    network.require_answerable(table.size, own_options)
    short = table.size <= _FEW_ROWS and network.features.encoder is None
    with loaded.turn if short else nullcontext():
        data = match_columns(
            table, network.features.columns, options, service.config, answers=False
        )
        for start in range(0, len(data), _BLOCK_ROWS):
            rows = (
                data if len(data) <= _BLOCK_ROWS else data.take(slice(start, start + _BLOCK_ROWS))
            )
            results = getattr(network, call)(rows, own_options)
            count_answers(service, loaded.head.model_id, results)
            yield with_ids(results, rows)


def _refuse_revealing(network: Network, options: Json) -> None:
    for name, field in network.Options.schema._declared_fields.items():
        if options[name] and (scope := field.metadata.get("x-scope")):
            raise Forbidden(
                f"The option {name!r} gives stored values, so it needs a key of scope {scope!r}."
            )


def evaluate(service: Service, name: str, upload: Upload, given: Json, rights: Rights) -> Json:
    """Without data, on the test set."""
    options = load_options(given, *EVALUATE_OPTIONS)
    if (table := upload.table(options)) is None:
        return evaluate_on_test(service, name, options["version"], rights.includes("write"))
    with service.cache.reading(name, options["version"]) as loaded:
        network = loaded.network
        data = match_columns(table, network.features.columns, options, service.config)
        if data.labels is not None and not data.columns.multi_label:
            service.config.require("max_labels", len(set(data.labels)), "The number of labels")
        return envelope(name, loaded) | {"rows": len(data)} | network.evaluate(data)


def version_in(given: Json) -> int | None:
    """Read before the other options, which depend on the kind."""
    if "version" not in given:
        return None
    number: int | None = load(VersionOption(), {"version": given["version"]}, "option")["version"]
    return number
