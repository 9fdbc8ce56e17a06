"""The log: JSON lines on standard error, or plain ones on a terminal.

No line holds a key, a query string or users' data. An exception's message can quote any of these,
so an exception is logged by its type and its frames.
"""

import logging
import os
import random
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import orjson

from weightd.rights import RIGHTS

log = logging.getLogger(__name__)

_STDERR = 2
_ON_TERMINAL = os.isatty(_STDERR)
_JSON_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
_USABLE_ID = re.compile(r"[A-Za-z0-9._:=/+-]{1,128}")
_PROBES = re.compile(r"/healthz|/readyz|/v2/health/\w+")
_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def start_logging() -> None:
    """Take over everything that Python and the libraries would print."""
    logging.basicConfig(handlers=[_Handler()], force=True)
    logging.getLogger("weightd").setLevel(logging.INFO)
    sys.excepthook = lambda kind, error, frames: log_crash(error)
    threading.excepthook = lambda crash: log_crash(crash.exc_value)
    warnings.showwarning = _log_warning


def log_crash(error: BaseException | None) -> None:
    log.critical("An error was not handled.", exc_info=error)


def with_request_log(app: WSGIApplication, access_lines: bool) -> WSGIApplication:
    """Give each request an id, which its reply and its lines carry, and log its outcome."""

    def logged(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.perf_counter()
        request_id = environ.get("HTTP_X_REQUEST_ID")
        if not (request_id and _USABLE_ID.fullmatch(request_id)):
            request_id = random.randbytes(8).hex()

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            headers.append(("X-Request-Id", request_id))
            if access_lines:
                _log_request(environ, int(status[:3]), time.perf_counter() - started)
            return start_response(status, headers, *error)

        token = _request_id.set(request_id)
        try:
            return app(environ, start)
        finally:
            _request_id.reset(token)

    return logged


def _log_request(environ: WSGIEnvironment, status: int, seconds: float) -> None:
    """Bypasses `logging`, which costs several times as much. A path could hold anything."""
    request, rights = environ["werkzeug.request"], environ.get(RIGHTS)
    route = request.url_rule and request.url_rule.rule
    if status == 200 and rights is None and _PROBES.fullmatch(route or ""):
        return
    fields = {
        "method": request.method,
        "route": route,
        "model": request.view_args.get("name") if route else None,
        "status": status,
        "ms": int(seconds * 1e5) / 100,
        "key_id": rights and rights.key_id,
        "peer": environ.get("REMOTE_ADDR"),
    }
    _write("info", "request", fields)


def _write(level: str, message: str, fields: dict[str, Any]) -> None:
    now, request_id = datetime.now(UTC), _request_id.get()
    line = {"time": now, "level": level, "message": message, "request_id": request_id, **fields}
    text = _plain(line) if _ON_TERMINAL else orjson.dumps(line, option=_JSON_LINE)
    # One write keeps the processes' lines apart. A full disk must not fail the request.
    with suppress(OSError):
        os.write(_STDERR, text)


def _plain(line: dict[str, Any]) -> bytes:
    head = f"{line.pop('time').astimezone():%H:%M:%S} {line.pop('level')} {line.pop('message')}"
    trace = line.pop("exception", ())
    pairs = (f"{name}={value}" for name, value in line.items() if value is not None)
    return ("\n  ".join([" ".join([head, *pairs]), *trace]) + "\n").encode()


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, Any] = {"logger": record.name, "pid": record.process}
        if record.exc_info and (error := record.exc_info[1]):
            fields["exception"] = _trace(error)
        _write(record.levelname.lower(), _message(record), fields)


def _message(record: logging.LogRecord) -> str:
    message = str(_safe(record.msg))
    if not record.name.startswith("weightd."):
        # gunicorn quotes the offending line or header, and the URL of a request that crashed.
        if message.startswith("Invalid request from"):
            return message.partition(": ")[0]
        if record.exc_info:
            return message.replace(" %s", "")
    if record.args and isinstance(record.args, tuple):
        with suppress(TypeError, ValueError):
            return message % tuple(map(_safe, record.args))
    return message


def _safe(value: object) -> object:
    """An exception's type, and what is known to quote no data. Other values stay as they are."""
    if not isinstance(value, BaseException):
        return value
    error = getattr(value, "orig", None) or value
    kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    detail = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
    if isinstance(error, OSError) and error.errno:
        detail = os.strerror(error.errno)
    elif isinstance(error, ImportError):
        detail = error.msg
    elif kind == "psycopg.OperationalError" and not detail:
        # Without a state it is about the connection, not about a statement.
        detail = str(error).partition("\n")[0]
    return f"{kind}: {detail}" if detail else kind


def _trace(error: BaseException | None) -> list[str]:
    """The error and its causes, each with its frames from the innermost outwards."""
    lines: list[str] = []
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        lines.append(str(_safe(error)))
        for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
            lines.append(f"at {frame.f_code.co_filename}:{number} in {frame.f_code.co_name}")
        error = error.__cause__ or error.__context__
    return lines


def _log_warning(
    message: object,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: object = None,
) -> None:
    log.warning("%s at %s:%d", category.__name__, filename, lineno)
