"""Reading requests and writing replies."""

from functools import lru_cache
from hashlib import sha256
from typing import Any

import orjson
from flask import Response, current_app, request
from marshmallow import Schema
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.http import parse_options_header

from weightd.actions.context import Service
from weightd.actions.retries import Retry
from weightd.errors import Invalid, TooLarge, Unreadable, UnsupportedFormat, quoted
from weightd.formats.csv_output import write_csv
from weightd.formats.json_text import parse_json
from weightd.formats.reader import Body, Upload, decode, open_body, unpacked
from weightd.schema import Json, load

FILE_TYPE, JSON_LINES = "application/octet-stream", "application/x-ndjson"
_WHOLE_LINE = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE


def service() -> Service:
    current: Service = current_app.extensions["weightd"]
    return current


def reply(document: Any, status: int = 200, **headers: str) -> Response:
    body = orjson.dumps(document, option=_WHOLE_LINE)
    return Response(body, status, headers or None, content_type="application/json")


def json_of(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def json_lines(rows: list[Json]) -> bytes:
    return b"".join([orjson.dumps(row, option=_WHOLE_LINE) for row in rows])


def reply_with_run(document: Json, run: Json | None) -> Response:
    """202 while the run that a call needed is still open."""
    if run is None:
        return reply(document)
    status = 202 if run["state"] in ("queued", "running") else 200
    return reply(document, status, Location=f"/v1/runs/{run['id']}")


def csv_reply(rows: list[Json], first: tuple[str, ...] = ()) -> Response:
    return Response(write_csv(rows, first), mimetype="text/csv")


def download(content: bytes, file_name: str) -> Response:
    saved_as = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(content, headers=saved_as, content_type=FILE_TYPE)


def query(schema: Schema) -> Json:
    return load(schema, _query_options(), "option")


def json_body(schema: Schema, body: Body | None = None) -> Json:
    return load(schema, _document(body or read_body()), "field")


def options_anywhere(schema: Schema) -> Json:
    """For a call without data: options from the query string and from an optional JSON body."""
    body = read_body()
    document = _document(body) if body.content else {}
    return load(schema, _with_query(document) if isinstance(document, dict) else document, "option")


def _with_query(options: Json) -> Json:
    """Neither side may silently win: one of them could be `dry_run`."""
    queried = _query_options()
    for name in queried.keys() & options.keys():
        if str(queried[name]).lower() != str(options[name]).lower():
            raise Invalid(f"The query string and the body differ in the option {quoted(name)}.")
    return queried | options


def _document(body: Body) -> Any:
    """Read as JSON under any Content-Type, since plain `curl -d` calls it a form."""
    config = service().config
    return parse_json(decode(unpacked(body.content, config), body.charset or "utf-8")[0], config)


def upload(body: Body | None = None) -> tuple[Upload, Json]:
    """The call's data, and its options from the query string and the body, not yet checked."""
    body = body or read_body()
    encoding = body.fields.get("encoding") or (
        request.query_string and request.args.get("encoding")
    )
    opened = open_body(body, service().config, encoding)
    return opened, _with_query(body.fields | opened.options)


def retryable_upload(name: str) -> tuple[Upload, Json, Retry | None]:
    """`upload`, and its `retry_of`."""
    opened, options = upload(body := read_body())
    return opened, options, retry_of(name, options, body.content)


def retry_of(name: str, options: Json, content: bytes | Json = b"") -> Retry | None:
    """What recognizes a repeat of this request to a model, if it has an Idempotency-Key."""
    if not (key := request.headers.get("Idempotency-Key")):
        return None
    asked = repr((request.endpoint, sorted(item for item in options.items() if item[0] != "wait")))
    fingerprint = sha256(asked.encode())
    fingerprint.update(content if isinstance(content, bytes) else json_of(content))
    return Retry(name, sha256(key.encode()).hexdigest(), fingerprint.hexdigest())


def read_body() -> Body:
    """The body, or the one file in a multipart form."""
    config, environ = service().config, request.environ
    declared = int(environ.get("CONTENT_LENGTH") or 0)
    config.require("max_body_bytes", declared, "The body's size in bytes")
    encoding = environ.get("HTTP_CONTENT_ENCODING", "")
    if encoding not in ("", "identity", "gzip"):
        raise UnsupportedFormat(f"The Content-Encoding {quoted(encoding)} is not gzip.")
    # One byte more than is allowed: Flask cuts a chunked body at this length without a word.
    request.max_content_length = config.max_body_bytes + 1
    media_type, charset = _type_and_charset(environ.get("CONTENT_TYPE", ""))
    if media_type == "multipart/form-data":
        return _read_form(config.max_body_bytes)
    # gunicorn and Flask take a connection that broke off for the body's end.
    if len(content := request.get_data(cache=False)) < declared:
        raise Unreadable(f"The body ended after {len(content):,} of its {declared:,} bytes.")
    config.require("max_body_bytes", len(content), "The body's size in bytes so far")
    return Body(content, media_type, charset)


def _read_form(most: int) -> Body:
    try:
        files = [file for _, file in request.files.items(multi=True)]
    except RequestEntityTooLarge:
        raise TooLarge(
            f"The form is past the limit of {most:,} bytes (WEIGHTD_MAX_BODY_BYTES), "
            "or has a large part that is no file."
        ) from None
    if len(files) != 1:
        raise Invalid(f"A form must hold one file, as in `curl -F file=@NAME`; not {len(files)}.")
    if not (content := files[0].read()):
        raise Invalid("The data has no rows: the file is empty.")
    return Body(content, *_type_and_charset(files[0].content_type or ""), request.form.to_dict())


@lru_cache(maxsize=64)
def _type_and_charset(header: str) -> tuple[str, str | None]:
    media_type, parameters = parse_options_header(header)
    return media_type.lower(), parameters.get("charset")


def _query_options() -> Json:
    if not request.query_string:
        return {}
    return {key: values if len(values) > 1 else values[0] for key, values in request.args.lists()}
