"""Calls to a running service. No redirect or proxy is used, so a key goes nowhere else."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, InvalidURL
from typing import IO, Any
from urllib.parse import quote, urlencode, urlsplit
from uuid import uuid4

import click

from weightd.cli.terminal import printable

DEFAULT_URL = "http://127.0.0.1:8000"
REFUSED, UNAVAILABLE, DENIED, NOT_FOUND, RUN_FAILED, INTERRUPTED = 1, 3, 4, 5, 6, 130
_EXIT_CODES = {401: DENIED, 403: DENIED, 404: NOT_FOUND}
_SCHEMES: dict[str, type[HTTPConnection]] = {"http": HTTPConnection, "https": HTTPSConnection}
_PAUSES = (0.5, 2, 5)
_SILENCE_SECONDS = 600
_BLOCK = 2**20


class Failure(click.ClickException):
    def __init__(self, message: str, exit_code: int = REFUSED) -> None:
        super().__init__(printable(message))
        self.exit_code = exit_code  # type: ignore[misc]


def model_path(name: str) -> str:
    return f"/v1/models/{quote(name, safe='', errors='replace')}"


class Client:
    def __init__(self) -> None:
        self._url = os.environ.get("WEIGHTD_URL") or DEFAULT_URL
        key = os.environ.get("WEIGHTD_API_KEY", "").strip()
        if not key.isprintable():
            raise click.UsageError("WEIGHTD_API_KEY holds a control character.")
        self._headers = {"Authorization": f"Bearer {key}".encode()} if key else {}
        self._was_reached = False

    def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """`body` is a file or a JSON value. Returns the reply's JSON."""
        content = b"".join(self.stream(method, path, body, options))
        try:
            return json.loads(content or b"null")
        except ValueError:
            raise Failure("The reply is not JSON. Is WEIGHTD_URL right?", UNAVAILABLE) from None

    def stream(self, method: str, path: str, body: Any, options: dict[str, Any]) -> Iterator[bytes]:
        given = {key: value for key, value in options.items() if value is not None}
        target = f"{path}?{urlencode(given, doseq=True)}" if given else path
        try:
            with self._response(method, target, body) as response:
                if response.status >= 300:
                    raise _refusal(response)
                while block := response.read(_BLOCK):
                    yield block
                if response.length:
                    raise ConnectionError("the reply was cut short")
        except (OSError, HTTPException) as error:
            advice = "Start `weightd serve`, or set WEIGHTD_URL."
            raise Failure(f"No answer from {self._url}: {error}. {advice}", UNAVAILABLE) from None

    @contextmanager
    def _response(self, method: str, target: str, body: Any) -> Iterator[HTTPResponse]:
        """Tries again where a repeat does no harm. `train` recognizes one by its key."""
        headers = self._headers | {"Idempotency-Key": uuid4().hex.encode()}
        repeatable = method == "GET" or urlsplit(target).path.endswith(("/train", "/predict"))
        for pause in (*_PAUSES, None):
            connection, prefix = self._connection()
            with closing(connection):
                try:
                    connection.connect()
                    self._was_reached = True
                    response = _send(connection, method, prefix + target, headers, body)
                except ConnectionError:
                    if not (pause and repeatable and self._was_reached):
                        raise
                else:
                    if not (pause and repeatable and response.status in (502, 503, 504)):
                        yield response
                        return
            time.sleep(pause or 0)

    def _connection(self) -> tuple[HTTPConnection, str]:
        with suppress(ValueError, KeyError, InvalidURL):
            url = urlsplit(self._url)
            kind = _SCHEMES[url.scheme]
            if url.hostname and not url.username:
                port = url.port or kind.default_port
                connection = kind(url.hostname, port, timeout=_SILENCE_SECONDS, blocksize=_BLOCK)
                return connection, url.path.rstrip("/")
        raise click.UsageError(f"WEIGHTD_URL must look like {DEFAULT_URL}.")


def _send(
    connection: HTTPConnection, method: str, target: str, headers: dict[str, bytes], body: Any
) -> HTTPResponse:
    content: IO[bytes] | bytes | None = None
    if hasattr(body, "read"):
        content = body
        headers = headers | {"Content-Length": b"%d" % body.seek(0, os.SEEK_END)}
        body.seek(0)
    elif body is not None:
        content = json.dumps(body).encode()
        headers = headers | {"Content-Type": b"application/json"}
    # A server that refuses a large body hangs up early, and has still said why.
    with suppress(BrokenPipeError, ConnectionResetError):
        connection.request(method, target, content, headers)
    return connection.getresponse()


def _refusal(response: HTTPResponse) -> Failure:
    message = f"The server answered {response.status} {response.reason}."
    with suppress(ValueError, KeyError, AttributeError):
        problem = json.loads(response.read())
        message = str(problem.get("detail") or problem["error"])
    otherwise = UNAVAILABLE if response.status >= 500 else REFUSED
    return Failure(message, _EXIT_CODES.get(response.status, otherwise))
