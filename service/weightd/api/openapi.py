"""Putting the routes together, with their OpenAPI document and its offline browser."""

from typing import Any

from flask import Flask
from flask_smorest import Api
from flask_swagger_ui import get_swaggerui_blueprint
from werkzeug.routing import BaseConverter, IntegerConverter, Map

from weightd.api import (
    answers,
    inspection,
    kinds,
    labelling,
    learning,
    metrics,
    models,
    probes,
    protocols,
    rows,
    runs,
    weights,
)
from weightd.api.access import OPEN, needs
from weightd.api.http import reply
from weightd.api.requests import LARGEST_ID, SCALAR
from weightd.core.kinds import KINDS
from weightd.schema import NAME_PATTERN, Json


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


_TEXT, _NUMBER = {"type": "string"}, {"type": ["number", "null"]}
_LABELS, _TARGETS = {"anyOf": [SCALAR, _array(SCALAR)]}, {"anyOf": [_NUMBER, _array(_NUMBER)]}
_DATA = {
    "type": "object",
    "description": "One of text, texts, vector, vectors or rows. Options may stand beside it.",
    "properties": {
        "text": _TEXT,
        "texts": _array(_TEXT),
        "vector": _array(_NUMBER),
        "vectors": _array(_array(_NUMBER)),
        "columns": _array(_TEXT),
        "rows": _array({"type": "object"}),
        "label": _LABELS,
        "labels": _array(_LABELS),
        "target": _TARGETS,
        "targets": _array(_TARGETS),
        "ids": _array(SCALAR),
    },
    "example": {"texts": ["a fine film", "a dull film"], "labels": ["good", "bad"]},
}


class _Name(BaseConverter):
    regex = rf"(?!import$){NAME_PATTERN}"


class _Id(IntegerConverter):
    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, max=LARGEST_ID)


def register_routes(app: Flask, version: str) -> None:
    app.url_map.converters |= {"name": _Name, "id": _Id}
    app.config.update(API_TITLE="weightd", API_VERSION=version, OPENAPI_VERSION="3.1.0")
    api = _Api(app, spec_kwargs={"security": [{"key": []}, {}]})
    api.register_converter(_Name, lambda _: {"type": "string", "pattern": f"^{NAME_PATTERN}$"})
    api.register_converter(_Id, lambda _: {"type": "integer", "minimum": 1, "maximum": LARGEST_ID})
    api.spec.components.security_scheme("key", {"type": "http", "scheme": "bearer"})
    api.spec.components.schema("Data", _DATA)
    for name, kind in KINDS.items():
        result = kinds.json_schema(kind.Result) | {"additionalProperties": True}
        api.spec.components.schema(f"{name}-result", result)
    for module in (
        models,
        inspection,
        runs,
        answers,
        labelling,
        learning,
        rows,
        weights,
        kinds,
        protocols,
        metrics,
        probes,
    ):
        api.register_blueprint(module.routes)
    browser = get_swaggerui_blueprint(
        "/docs", "/openapi.json", config={"app_name": "weightd", "validatorUrl": None}
    )
    app.register_blueprint(browser)
    app.add_url_rule(
        "/docs", view_func=app.view_functions["swagger_ui.show"], endpoint="swagger_ui.show"
    )
    # The same for every installation, so it is as open as the browser that needs it.
    app.add_url_rule("/openapi.json", "swagger_ui.document", lambda: reply(api.spec.to_dict()))
    for endpoint in ("swagger_ui.show", "swagger_ui.document"):
        needs(OPEN)(app.view_functions[endpoint])


class _Api(Api):  # type: ignore[misc]
    DEFAULT_ERROR_RESPONSE_NAME = None

    def _register_error_handlers(self, *args: Any) -> None:
        """`problems` words every error."""
