"""The kinds of model, described by their own declarations."""

from functools import cache

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from flask import Response
from marshmallow import Schema

from weightd.api.http import reply
from weightd.api.replies import Kinds
from weightd.api.routing import Routes
from weightd.core.features.settings import InputSettings
from weightd.core.kinds import KINDS
from weightd.schema import Json

routes = Routes("kinds", __name__, description="What can be trained, and with which parameters.")


@cache
def json_schema(schema: type[Schema]) -> Json:
    """Self-contained: nested schemas stand in place."""
    plugin = MarshmallowPlugin(schema_name_resolver=lambda nested: None)  # type: ignore[arg-type, return-value]
    spec = APISpec("", "", "3.1.0", [plugin])
    spec.components.schema("it", schema=schema)
    document: Json = spec.to_dict()["components"]["schemas"]["it"]
    return document


@routes.call("GET", "/v1/kinds", {200: Kinds}, checks_models=True)
def list_kinds() -> Response:
    """Each kind with its parameters' JSON Schema"""
    described = [
        {
            "name": name,
            "summary": kind.summary,
            "calls": kind.optional_calls(),
            "params": json_schema(kind.Params.schema),
            "options": json_schema(kind.Options.schema),
            "result": json_schema(kind.Result),
        }
        for name, kind in KINDS.items()
    ]
    return reply({"kinds": described, "input": json_schema(InputSettings.schema)})
