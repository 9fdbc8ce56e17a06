"""Routes for the clients of other servers: Open Inference Protocol v2 and Hugging Face."""

from contextlib import ExitStack
from importlib.metadata import version as package_version
from typing import Any, ClassVar

from flask import Response, request
from marshmallow import EXCLUDE, Schema, fields, validate

from weightd.actions.serving import protocols
from weightd.api.access import rights
from weightd.api.http import json_body, read_body, reply, service
from weightd.api.problems import PROTOCOLS
from weightd.api.replies import Open
from weightd.api.routing import Routes
from weightd.api.streaming import json_list, reply_in_pieces
from weightd.errors import Unreadable
from weightd.formats.reader import Body, unpacked
from weightd.formats.tensors import NUMBER_TYPES
from weightd.schema import Json, Whole, described

_JSON_LENGTH = "Inference-Header-Content-Length"
_MODEL, _VERSION = "/v2/models/<name:name>", "/v2/models/<name:name>/versions/<id:number>"


class Lenient(Schema):
    """Clients send fields of their own, and null for those that they leave out."""

    class Meta:
        unknown = EXCLUDE


class Named(Lenient):
    name = fields.String(required=True)


class Transport(Open):
    binary_data_size = Whole(validate=validate.Range(0))


class Tensor(Named):
    datatype = fields.String(required=True, validate=validate.OneOf(["BYTES", *NUMBER_TYPES]))
    shape = fields.List(
        Whole(validate=validate.Range(1, 2**31)), required=True, validate=validate.Length(1, 2)
    )
    parameters = fields.Nested(Transport, load_default=dict, allow_none=True)
    data = fields.Raw(**described("Flat or nested. Absent from a binary tensor."))


class Inference(Lenient):
    id = fields.String(allow_none=True)
    parameters = fields.Dict(
        **described("The options of `predict`.", load_default=dict, allow_none=True)
    )
    inputs = fields.List(fields.Nested(Tensor), required=True, validate=validate.Length(min=1))
    outputs = fields.List(fields.Nested(Named), load_default=list, allow_none=True)


class Inferred(Open):
    model_name = fields.String(required=True)
    model_version = fields.String(required=True)
    outputs = fields.List(fields.Dict(), required=True)


class Classification(Lenient):
    inputs = fields.Raw(**described("A text, or a list of texts.", required=True))
    parameters = fields.Dict(**described("`top_k`, and options of `predict`.", allow_none=True))


class Refusal(Open):
    error = fields.String(required=True)


class _Routes(Routes):
    refusal: ClassVar[Json] = {"application/json": {"schema": Refusal}}


routes = _Routes(PROTOCOLS, __name__, description="For the clients of other servers.")
_INFERENCE = Inference()


@routes.call("GET", "/v2/health/live", {200: Open}, scope="open")
def v2_live() -> Response:
    """Whether the process answers"""
    return reply({"live": True})


@routes.call("GET", "/v2/health/ready", {200: Open}, scope="open")
def v2_ready() -> Response:
    """Whether the database answers too"""
    service().database.ping()
    # The specification shows `live`, and KServe's client reads `ready`.
    return reply({"live": True, "ready": True})


@routes.call("GET", "/v2", {200: Open}, scope="predict", checks_models=True)
def v2_server() -> Response:
    """Read the server's name and version"""
    return reply({"name": "weightd", "version": package_version("weightd"), "extensions": []})


def v2_model(name: str, number: int | None = None) -> Response:
    """List a model's inputs and outputs"""
    return reply(protocols.describe(service(), name, number))


def v2_model_ready(name: str, number: int | None = None) -> Response:
    """Whether a model can answer"""
    protocols.require_ready(service(), name, number)
    return reply({"name": name, "ready": True})


def v2_infer(name: str, number: int | None = None) -> Response:
    """Answer each row of the tensors, which come as JSON or in binary"""
    content = unpacked(read_body().content, service().config)
    length = request.headers.get(_JSON_LENGTH, len(content), type=int)
    if not 0 <= length <= len(content):
        raise Unreadable(f"{_JSON_LENGTH} is {length}, but the body has {len(content):,} bytes.")
    inference = json_body(_INFERENCE, Body(content[:length]))
    return reply(protocols.infer(service(), name, number, inference, content[length:], rights()))


def _for_model_and_version(view: Any, method: str, ending: str, shape: Any, **more: Any) -> None:
    def of_version(name: str, number: int) -> Any:
        return view(name, number)

    of_version.__name__, of_version.__doc__ = f"{view.__name__}_of_version", view.__doc__
    for rule, function in ((_MODEL, view), (_VERSION, of_version)):
        routes.call(method, rule + ending, {200: shape}, scope="predict", **more)(function)


_for_model_and_version(v2_model, "GET", "", Open)
_for_model_and_version(v2_model_ready, "GET", "/ready", Open)
_for_model_and_version(v2_infer, "POST", "/infer", Inferred, reads=Inference)


@routes.call(
    "POST",
    "/v1/models/<name:name>/hf",
    {200: None},
    scope="predict",
    body=Classification,
    also_returns="application/json",
)
def classify(name: str, body: Json) -> Response:
    """Classify texts as Hugging Face does: a list of `label` and `score` for each"""
    texts = body["inputs"] if isinstance(body["inputs"], list) else [body["inputs"]]
    asked = protocols.classify(service(), name, texts, body.get("parameters") or {}, rights())
    with ExitStack() as stack:
        pieces = json_list(b"[", stack.enter_context(asked), b"]\n")
        return reply_in_pieces(pieces, stack, "application/json")
