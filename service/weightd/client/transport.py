"""HTTP for the client. No redirect or proxy is followed, so a key goes nowhere else."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import quote, urlencode
from uuid import uuid4

import orjson
import urllib3

from weightd.errors import Invalid, RunFailed, Unavailable, WeightdError, error_for_status
from weightd.formats.python_data import plain

DEFAULT_URL = "http://127.0.0.1:8000"
_KEPT_CONNECTIONS, _CONNECT_SECONDS, _BLOCK_BYTES = 32, 10, 2**20


class Body(NamedTuple):
    """A file must be seekable, because a retry sends it again."""

    content: bytes | IO[bytes]
    media_type: str = "application/octet-stream"


class Transport:
    def __init__(self, url: str, key: str, timeout: float, retries: int) -> None:
        self.url, self._timeout = url.rstrip("/"), timeout
        self._prefix = _checked(self.url).path or ""
        if not key.isprintable():
            raise Invalid("The API key holds a control character.")
        self._headers = {"Authorization": f"Bearer {key}".encode().decode("latin-1")} if key else {}
        self._retry = urllib3.Retry(
            retries,
            allowed_methods=None,
            status_forcelist=(502, 503, 504),
            backoff_factor=0.5,
            backoff_jitter=0.25,
            raise_on_status=False,
        )
        self._was_reached = False
        # By process, because a forked child must not share its parent's sockets.
        self._pools: dict[int, urllib3.HTTPConnectionPool] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pools": {}}

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def send(
        self,
        method: str,
        path: str,
        body: Body | None,
        options: Mapping[str, Any],
        streamed: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """Any call can be repeated: its Idempotency-Key makes the service act only once."""
        given = {name: _in_query(value) for name, value in options.items() if value is not None}
        headers = dict(self._headers)
        if method != "GET":
            headers["Idempotency-Key"] = quote(str(given.pop("idempotency_key", uuid4().hex)))
        if body is not None:
            headers["Content-Type"] = body.media_type
            if not isinstance(file := body.content, bytes):
                headers["Content-Length"] = str(file.seek(0, os.SEEK_END))
                file.seek(0)
        query = f"?{urlencode(given, doseq=True)}" if given else ""
        with self._reporting_failure():
            response = self._pool().urlopen(
                method,
                f"{self._prefix}{path}{query}",
                body and body.content,
                headers,
                # A service that never answered is more likely absent than restarting.
                self._retry if self._was_reached else self._retry.new(connect=0, other=0),
                redirect=False,
                preload_content=not streamed,
            )
            self._was_reached = True
            if response.status >= 300:
                raise _refusal(response)
            # http.client takes a reply that breaks off in its headers for one without a body.
            framed = (
                response.status == 204 or response.chunked or "Content-Length" in response.headers
            )
            if not (framed or response.data):
                raise urllib3.exceptions.ProtocolError("the reply was cut short")
        return response

    def lines(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        """Of a streamed reply. One that breaks off raises, and never just ends."""
        with response, self._reporting_failure():
            yield from response

    def _pool(self) -> urllib3.HTTPConnectionPool:
        if (process := os.getpid()) not in self._pools:
            self._pools[process] = urllib3.connection_from_url(
                self.url,
                maxsize=_KEPT_CONNECTIONS,
                timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=self._timeout),
                blocksize=_BLOCK_BYTES,
            )
        return self._pools[process]

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            advice = "" if self._was_reached else " Start `weightd serve`, or set WEIGHTD_URL."
            raise Unavailable(
                f"No answer from {self.url}: {cause.__cause__ or cause}.{advice}"
            ) from error


def _checked(url: str) -> urllib3.util.Url:
    with suppress(urllib3.exceptions.LocationParseError):
        parts = urllib3.util.parse_url(url)
        if parts.scheme in ("http", "https") and parts.host and not (parts.auth or parts.query):
            return parts
    raise Invalid(f"The service's URL must look like {DEFAULT_URL}.")


def _in_query(value: Any) -> Any:
    if isinstance(value, list | tuple) and not any(isinstance(item, Mapping) for item in value):
        return value
    return (
        orjson.dumps(plain(value)).decode() if isinstance(value, Mapping | list | bool) else value
    )


def _refusal(response: urllib3.BaseHTTPResponse) -> WeightdError:
    message = f"The server answered {response.status} {response.reason}."
    with suppress(ValueError, KeyError, AttributeError):
        problem = orjson.loads(response.data)
        message = str(problem.get("detail") or problem["error"])
        if "run" in problem:
            return RunFailed(message, response.status, problem["run"])
    return error_for_status(response.status, message)
