"""Predicting, finding winning units and evaluating."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.documents import envelope
from weightd.actions.metrics import count_answers
from weightd.actions.versions.comparing import evaluate_on_test
from weightd.core.network import Network
from weightd.engine.answering import Call, evaluation, result_blocks
from weightd.engine.options import load_options, required_table
from weightd.errors import Forbidden
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.rights import Rights
from weightd.runtime.cache import Loaded
from weightd.schema import Json, choice, load, whole

_FEW_ROWS = 8


class VersionOption(Schema):
    version = whole(None, "The version to use. The active one if absent.", low=1)


class FormatOption(Schema):
    format = choice("json", "The reply's format. `jsonl` is streamed.", "json", "csv", "jsonl")


EVALUATE_OPTIONS = (VersionOption, RoleOptions, FileOptions)
ANSWER_OPTIONS = (FormatOption, *EVALUATE_OPTIONS)


class Question(NamedTuple):
    call: Call
    upload: Upload
    #: The options, not yet checked.
    given: Json
    rights: Rights


def answer(
    service: Service, name: str, question: Question, write: Callable[[list[Json]], Any]
) -> Json:
    """`results` has what `write` makes of each block of results."""
    with service.cache.reading(name, version_in(question.given)) as loaded:
        return envelope(name, loaded) | {
            "results": list(map(write, blocks_of_results(service, loaded, question)))
        }


@contextmanager
def streamed(
    service: Service, name: str, question: Question
) -> Iterator[tuple[Json, Iterator[list[Json]]]]:
    """The envelope with the number of `rows`, and blocks that are made as they are asked for."""
    with service.cache.reading(name, version_in(question.given)) as loaded:
        rows, blocks = _answered(service, loaded, question)
        # The first block raises whatever is wrong with the rows, while a status can still say so.
        yield envelope(name, loaded) | {"rows": rows}, chain([next(blocks)], blocks)


def blocks_of_results(service: Service, loaded: Loaded, question: Question) -> Iterator[list[Json]]:
    """One result for each row, in order."""
    return _answered(service, loaded, question)[1]


def _answered(
    service: Service, loaded: Loaded, question: Question
) -> tuple[int, Iterator[list[Json]]]:
    network, (call, upload, given, rights) = loaded.network, question
    options = load_options(given, network.Options.schema, *ANSWER_OPTIONS)
    own = network.Options.pick(options) if given else network.Options.defaults()
    if given and not rights.includes("read"):
        _refuse_revealing(network, options)
    table = required_table(upload, options)
    blocks = result_blocks(network, call, table, options, own, service.config)
    if table.size <= _FEW_ROWS and network.features.encoder is None:
        with loaded.small_request_lock:
            blocks = iter(list(blocks))
    return table.size, map(partial(count_answers, service, loaded.head.model_id), blocks)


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
        return envelope(name, loaded) | evaluation(loaded.network, table, options, service.config)


def version_in(given: Json) -> int | None:
    """Read before the other options, which depend on the kind."""
    if "version" not in given:
        return None
    number: int | None = load(VersionOption(), {"version": given["version"]}, "option")["version"]
    return number
