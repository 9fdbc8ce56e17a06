"""Every error as an RFC 9457 problem document."""

import logging
from http import HTTPStatus

from flask import Flask, Response, request
from werkzeug.exceptions import ClientDisconnected, HTTPException, MethodNotAllowed, NotFound

from weightd.api.http import reply
from weightd.errors import RunFailed, Unavailable, WeightdError, quoted

log = logging.getLogger(__name__)

PROBLEM_TYPE = "application/problem+json"
#: The blueprint whose clients expect `{"error": …}` instead.
PROTOCOLS = "protocols"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


def register(app: Flask) -> None:
    app.register_error_handler(WeightdError, _refused)
    app.register_error_handler(HTTPException, _not_routed)
    app.register_error_handler(Exception, _crashed)


def problem_document(status: int, detail: str) -> dict[str, object]:
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail}


def _problem(status: int, detail: str, **more: object) -> Response:
    if request.blueprint == PROTOCOLS or request.path.startswith("/v2/"):
        return reply({"error": detail}, status, **_HEADERS.get(status, {}))
    document = problem_document(status, detail) | more
    response = reply(document, status, **_HEADERS.get(status, {}))
    response.content_type = PROBLEM_TYPE
    return response


def _refused(error: WeightdError) -> Response:
    if isinstance(error, RunFailed):
        response = _problem(error.status, str(error), run=error.run)
        response.location = f"/v1/runs/{error.run['id']}"
        return response
    if isinstance(error, Unavailable) and error.__cause__:
        log.warning("The database failed: %s", getattr(error.__cause__, "orig", error.__cause__))
    return _problem(error.status, str(error))


def _not_routed(error: HTTPException) -> Response:
    if isinstance(error, NotFound):
        return _problem(404, f"There is nothing at {quoted(request.path)}. See /docs.")
    if isinstance(error, MethodNotAllowed):
        allowed = ", ".join(sorted(error.valid_methods or ()))
        response = _problem(405, f"{quoted(request.path)} takes {allowed}, not {request.method}.")
        response.headers["Allow"] = allowed
        return response
    if isinstance(error, ClientDisconnected):
        if isinstance(error.__context__, BlockingIOError):
            return _problem(408, "The body stopped arriving (WEIGHTD_CLIENT_SECONDS).")
        return _problem(400, "The body ended early, or its chunks are malformed.")
    return _problem(error.code or 500, error.description or error.name)


def _crashed(error: Exception) -> Response:
    if isinstance(error, MemoryError):
        return _problem(413, "The server lacks the memory for this request. Send less at once.")
    log.error("%s %s failed.", request.method, request.url_rule, exc_info=error)
    return _problem(500, "An internal error. The server's log has the details.")
