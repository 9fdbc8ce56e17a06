"""`answer` in the shapes of the Open Inference Protocol and of Hugging Face."""

from itertools import chain
from typing import Literal

import numpy as np

from weightd.actions.context import Service
from weightd.actions.serving.answers import Question, blocks_of_results, version_in
from weightd.core.dataset import Dataset
from weightd.core.labels import written
from weightd.core.network import Network
from weightd.errors import Invalid, quoted, suggestion
from weightd.formats.reader import Upload, open_document
from weightd.formats.tensors import describe_inputs, read_tensors, write_tensor
from weightd.rights import Rights
from weightd.runtime.cache import Loaded
from weightd.schema import Json

#: What clients say about transport and scheduling. It has no bearing on an answer.
_TRANSPORT = {"binary_data_output", "content_type", "headers", "priority", "timeout"}


def require_ready(service: Service, name: str, number: int | None) -> None:
    service.cache.current(name, number)


def _results(service: Service, loaded: Loaded, question: Question) -> list[Json]:
    return list(chain.from_iterable(blocks_of_results(service, loaded, question)))


def describe(service: Service, name: str, number: int | None) -> Json:
    """The outputs are those of a made-up row, because they depend on what the model learned."""
    with service.cache.reading(name, number) as loaded:
        network = loaded.network
        columns = network.features.columns
        texts = [[""] for _ in columns.texts]
        numbers = np.zeros((1, len(columns.numbers)))
        row = Dataset(columns, numbers, texts, [[None] for _ in columns.categories])
        results = network.results(row)
    outputs = [
        {"name": tensor["name"], "datatype": tensor["datatype"]}
        | {"shape": [-1, *tensor["shape"][1:]]}
        for tensor in _outputs(network, results, [])
    ]
    head = {"name": name, "versions": [str(loaded.head.number)], "platform": network.name}
    return head | {"inputs": describe_inputs(columns), "outputs": outputs}


def infer(
    service: Service, name: str, number: int | None, request: Json, binary: bytes, rights: Rights
) -> Json:
    options = {key: value for key, value in request["parameters"].items() if key not in _TRANSPORT}
    wanted = list(dict.fromkeys(output["name"] for output in request["outputs"]))
    call: Literal["predict", "winner"] = "winner" if "unit" in wanted else "predict"
    with service.cache.reading(name, number or version_in(options)) as loaded:
        network = loaded.network
        table = read_tensors(request["inputs"], binary, network.features.columns, service.config)
        results = _results(
            service, loaded, Question(call, Upload(lambda _: table), options, rights)
        )
    reply = {"model_name": name, "model_version": str(loaded.head.number)}
    reply |= {"id": request["id"]} if "id" in request else {}
    return reply | {"outputs": _outputs(network, results, wanted)}


def _outputs(network: Network, results: list[Json], wanted: list[str]) -> list[Json]:
    given = dict.fromkeys(key for result in results for key in result)
    # Only some rows have a reason, and the outputs must not depend on the rows.
    available = [*(key for key in given if key != "reason"), "reason"]
    for name in wanted:
        if name not in available:
            raise Invalid(f"There is no output {quoted(name)}. {suggestion(name, available)}")
    declared = network.Result._declared_fields
    return [write_tensor(name, declared.get(name), results) for name in wanted or available]


def classify(
    service: Service, name: str, texts: list[str], parameters: Json, rights: Rights
) -> list[list[Json]]:
    """Each text's likeliest labels. A text that the model cannot answer gets an empty list."""
    upload = open_document({"texts": texts}, service.config)
    with service.cache.reading(name, version_in(parameters)) as loaded:
        options = _classifying(name, loaded.network, parameters)
        results = _results(service, loaded, Question("predict", upload, options, rights))
    return list(map(_candidates, results))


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
    return [
        {"label": written(found["label"]), "score": found.get("probability", found.get("share"))}
        for found in result.get("top", [result])
    ]
