"""Declaring a route once, for Flask and for the OpenAPI document."""

from collections.abc import Callable, Mapping
from functools import wraps
from http import HTTPStatus
from typing import Any, ClassVar

import flask_smorest
from flask import Response
from marshmallow import Schema

from weightd.api.access import OPEN, needs
from weightd.api.http import FILE_TYPE, json_body, options_anywhere, query
from weightd.api.problems import PROBLEM_TYPE
from weightd.api.replies import Problem
from weightd.api.requests import NoOptions
from weightd.formats.reader import MEDIA_TYPES
from weightd.schema import Json, merged

View = Callable[..., Response]

_FILE = {"type": "string", "format": "binary"}
_DATA_BODY = {
    "content": {media_type: {"schema": _FILE} for media_type in MEDIA_TYPES}
    | {
        "application/json": {"schema": {"$ref": "#/components/schemas/Data"}},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
    }
}


class Routes(flask_smorest.Blueprint):  # type: ignore[misc]
    #: The content of an error, for the OpenAPI document.
    refusal: ClassVar[Json] = {PROBLEM_TYPE: {"schema": Problem}}

    def call(
        self,
        method: str,
        rule: str,
        replies: Mapping[int, type[Schema] | None],
        *,
        scope: str | None = None,
        checks_models: bool = False,
        options: type[Schema] = NoOptions,
        body: type[Schema] | None = None,
        anywhere: type[Schema] | None = None,
        reads: type[Schema] | None = None,
        takes_file: bool = False,
        data_options: tuple[type[Schema], ...] = (),
        also_returns: str = "",
    ) -> Callable[[View], View]:
        """The view gets `options` and `body`, checked, if it declares them.

        `scope` is the right that a caller needs: `read` for GET and else `write`, unless given.
        `open` needs no key. `access.needs` explains `checks_models`.
        Options that may stand in the query string or in a JSON body are declared by `anywhere`.
        `reads` documents a JSON body that the view reads itself.
        `also_returns` has the media types of replies that are files, between spaces.
        A view with `data_options` reads data, and leaves the checking to its use case.
        """
        scope = scope or ("read" if method == "GET" else "write")
        schemas = data_options or (NoOptions if anywhere else options,)
        operation: Json = {
            "parameters": [{"in": "query", "schema": merged(*schemas)}],
            "responses": {status: _reply(status, s, also_returns) for status, s in replies.items()}
            | {"default": {"description": "A refusal", "content": self.refusal}},
        }
        operation["x-scope"] = scope
        if scope == OPEN:
            operation["security"] = []
        if document := body or reads or anywhere:
            content = {"application/json": {"schema": document}}
            operation["requestBody"] = {"required": not anywhere, "content": content}
        elif takes_file:
            operation["requestBody"] = {"required": True, "content": {FILE_TYPE: {"schema": _FILE}}}
        elif data_options:
            operation["requestBody"] = _DATA_BODY
        options_schema, body_schema = options(), body() if body else None

        def register(view: View) -> View:
            @wraps(view)
            def checked(**arguments: Any) -> Response:
                if anywhere:
                    arguments["options"] = options_anywhere(anywhere())
                elif not data_options and (given := query(options_schema)):
                    arguments["options"] = given
                if body_schema:
                    arguments["body"] = json_body(body_schema)
                return view(**arguments)

            documented = self.doc(operationId=view.__name__, **operation)(checked)
            needs(scope, checks_models=checks_models)(documented)
            self.add_url_rule(rule, view_func=documented, methods=[method])
            return view

        return register


def _reply(status: int, schema: type[Schema] | None, also: str) -> Json:
    content: Json = {"application/json": {"schema": schema}} if schema else {}
    content |= {media_type: {"schema": _FILE} for media_type in also.split()}
    return {"description": HTTPStatus(status).phrase} | ({"content": content} if content else {})
