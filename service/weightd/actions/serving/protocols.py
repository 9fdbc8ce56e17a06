"""`answer` in the shapes of the Open Inference Protocol and of Hugging Face."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Literal

import numpy as np

from weightd.actions.context import Service
from weightd.actions.serving.answers import ANSWER_OPTIONS, Question, answered, version_in
from weightd.core.dataset import Dataset
from weightd.core.labels import written
from weightd.core.network import Network
from weightd.engine.answering import occasional_fields
from weightd.engine.options import kind_options, option_names
from weightd.errors import Invalid, quoted, suggestion
from weightd.formats.reader import Upload, open_document
from weightd.formats.tensors import TensorWriter, describe_inputs, read_tensors
from weightd.limits import Limits
from weightd.memory import reserve
from weightd.rights import Rights
from weightd.schema import Json


def require_ready(service: Service, name: str, number: int | None) -> None:
    service.cache.current(name, number)


def describe(service: Service, name: str, number: int | None) -> Json:
    """The outputs are those of a made-up row, because they depend on what the model learned."""
    with service.cache.reading(name, number) as loaded:
        network = loaded.network
        columns = network.features.columns
        texts = [[""] for _ in columns.texts]
        numbers = np.zeros((1, len(columns.numbers)))
        row = Dataset(columns, numbers, texts, [[None] for _ in columns.categories])
        own = kind_options(network, loaded.head.defaults, {})
        results, occasional = network.results(row, own), occasional_fields(network, own)
    outputs = [
        {"name": tensor["name"], "datatype": tensor["datatype"]}
        | {"shape": [-1, *tensor["shape"][1:]]}
        for tensor in _outputs(network, iter([results]), 1, [], occasional, service.config)
    ]
    head = {"name": name, "versions": [str(loaded.head.number)], "platform": network.name}
    return head | {"inputs": describe_inputs(columns), "outputs": outputs}


def infer(
    service: Service, name: str, number: int | None, request: Json, binary: bytes, rights: Rights
) -> Json:
    parameters = request["parameters"] or {}
    wanted = list(dict.fromkeys(output["name"] for output in request["outputs"] or ()))
    call: Literal["predict", "winner"] = "winner" if "unit" in wanted else "predict"
    with service.cache.reading(name, number or version_in(parameters)) as loaded:
        network = loaded.network
        table = read_tensors(request["inputs"], binary, network.features.columns, service.config)
        question = Question(call, Upload(lambda _: table), _known(network, parameters), rights)
        with answered(service, loaded, question) as (_, blocks, occasional):
            outputs = _outputs(network, blocks, table.size, wanted, occasional, service.config)
    reply = {"model_name": name, "model_version": str(loaded.head.number)}
    reply |= {} if request.get("id") is None else {"id": request["id"]}
    return reply | {"outputs": outputs}


def _known(network: Network, parameters: Json) -> Json:
    """Both protocols let clients send parameters that a server does not know."""
    names = option_names(network.Options.schema, *ANSWER_OPTIONS)
    return {key: value for key, value in parameters.items() if key in names and value is not None}


def _outputs(
    network: Network,
    blocks: Iterator[list[Json]],
    rows: int,
    wanted: list[str],
    occasional: list[str],
    limits: Limits,
) -> list[Json]:
    """A tensor holds one field of all rows, so this reply is held whole, though as JSON text."""
    first = next(blocks)
    # The outputs must not depend on the rows.
    usual = dict.fromkeys(key for result in first for key in result if key not in occasional)
    available = [name for name in (*usual, *occasional) if name != "unknown_values"]
    for name in wanted:
        if name not in available:
            raise Invalid(f"There is no output {quoted(name)}. {suggestion(name, available)}")
    declared = network.Result._declared_fields
    writers = [TensorWriter(name, declared.get(name)) for name in wanted or available]
    size = done = 0
    for block in chain([first], blocks):
        added = sum(writer.add(block) for writer in writers)
        size, done = size + added, done + len(block)
        expected = size * rows // done
        limits.require("max_body_bytes", expected, "The expected size of the reply in bytes")
        reserve(3 * added)
    return [writer.tensor() for writer in writers]


@contextmanager
def classify(
    service: Service, name: str, texts: list[str], parameters: Json, rights: Rights
) -> Iterator[Iterator[list[list[Json]]]]:
    """Blocks of each text's likeliest labels. A text that gets no answer has an empty list."""
    upload = open_document({"texts": texts}, service.config)
    with service.cache.reading(name, version_in(parameters)) as loaded:
        options = _known(loaded.network, _classifying(name, loaded.network, parameters))
        with answered(service, loaded, Question("predict", upload, options, rights)) as answers:
            yield (list(map(_candidates, block)) for block in answers.blocks)


def _classifying(name: str, network: Network, parameters: Json) -> Json:
    """The options of `predict` that stand for Hugging Face's parameters."""
    if not network.labels:
        raise Invalid(f"The model {name!r} has no labels, so it cannot classify. Call predict.")
    options = dict(parameters)
    function = "sigmoid" if network.features.columns.multi_label else "softmax"
    if (asked := options.pop("function_to_apply", None)) not in (None, function):
        raise Invalid(f"This model's function_to_apply is {function!r}, not {quoted(asked)}.")
    most = options.pop("top_k", None)
    results = network.Result._declared_fields
    if not results.keys() & {"probability", "share"}:
        raise Invalid(f"A {network.name} model gives its labels no probability. Call predict.")
    if "top" in results:
        options["top_k"] = len(network.labels) if most is None else most
    return options


def _candidates(result: Json) -> list[Json]:
    if "reason" in result or result.get("label", "") is None:
        return []
    top = result.get("top", [result])
    if "label" in result and top and top[0]["label"] != result["label"]:
        # A threshold chose the label, and clients take the first for the answer.
        top = [result, *(it for it in top if it["label"] != result["label"])][: len(top)]
    return [
        {"label": written(found["label"]), "score": found.get("probability", found.get("share"))}
        for found in top
    ]
