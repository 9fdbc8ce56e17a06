"""Reading requests and writing replies."""

from typing import Any

import orjson
from flask import Response, current_app, request
from marshmallow import Schema
from werkzeug.exceptions import RequestEntityTooLarge

from service.actions.context import Service
from service.errors import Invalid, TooLarge, UnsupportedFormat, quoted
from service.formats.csv_output import write_csv
from service.formats.json_text import parse_json
from service.formats.reader import Body, Upload, decode, open_body, unpacked
from service.schema import Json, load


def service() -> Service:
    current: Service = current_app.extensions["weightd"]
    return current


def reply(document: Any, status: int = 200, **headers: str) -> Response:
    body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    return Response(body, status, headers or None, content_type="application/json")


def csv_reply(rows: list[Json], first: tuple[str, ...] = ()) -> Response:
    return Response(write_csv(rows, first), mimetype="text/csv")


def query(schema: Schema) -> Json:
    return load(schema, _query_options(), "option")


def json_body(schema: Schema) -> Json:
    """Read as JSON under any Content-Type, since plain `curl -d` calls it a form."""
    body = read_body()
    text = decode(unpacked(body.content, service().config), body.charset)
    return load(schema, parse_json(text, service().config), "field")


def upload() -> tuple[Upload, Json]:
    """The call's data, and its options from the query string and the body, not yet checked."""
    opened = open_body(read_body(), service().config)
    options = _query_options()
    if request.mimetype == "multipart/form-data":
        options |= request.form.to_dict()
    return opened, options | opened.options


def read_body() -> Body:
    """The body, or the one file in a multipart form."""
    config = service().config
    config.require("max_body_bytes", request.content_length or 0, "The body's size in bytes")
    if (encoding := request.content_encoding) not in (None, "", "identity", "gzip"):
        raise UnsupportedFormat(f"The Content-Encoding {quoted(encoding)} is not gzip.")
    # One byte more than is allowed: Flask cuts a chunked body at this length without a word.
    request.max_content_length = config.max_body_bytes + 1
    if request.mimetype != "multipart/form-data":
        content = request.get_data(cache=False)
        config.require("max_body_bytes", len(content), "The body's size in bytes so far")
        return Body(content, request.mimetype, request.mimetype_params.get("charset"))
    try:
        files = [file for _, file in request.files.items(multi=True)]
    except RequestEntityTooLarge:
        raise TooLarge(
            f"The form is past the limit of {config.max_body_bytes:,} bytes "
            "(WEIGHTD_MAX_BODY_BYTES), or has a large part that is no file."
        ) from None
    if len(files) != 1:
        raise Invalid(f"A form must hold one file, as in `curl -F file=@NAME`; not {len(files)}.")
    return Body(files[0].read(), files[0].mimetype, files[0].mimetype_params.get("charset"))


def _query_options() -> Json:
    if not request.query_string:
        return {}
    return {key: values if len(values) > 1 else values[0] for key, values in request.args.lists()}
