"""Large bodies, which must take neither all of a process's threads nor all of its memory."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import request
from werkzeug.wsgi import ClosingIterator

from weightd import memory
from weightd.config import Config
from weightd.errors import Unavailable

#: A body of this size arrives in a few packets, and its request pays for no bookkeeping.
SMALL_BYTES = 64 * 1024
_METERED = "weightd.upload"
_BUSY = "Too many large uploads are under way (WEIGHTD_{}). Try again."


class UploadBudget:
    """Counts bytes as they arrive, so a stalled upload holds only what it has sent.

    With the budget spent, uploads pause. One may overdraw it, or all would wait for each other.
    """

    def __init__(self, config: Config) -> None:
        self._budget, self._timeout = config.upload_mb * 2**20, config.client_seconds or None
        # What waiting clients leave, less a few threads that stay free for short requests.
        self._places = max(1, config.threads * 3 // 16)
        self._held: dict[object, int] = {}
        self._overdrawing: object = None
        self._changed = threading.Condition()

    def charge(self, upload: object, size: int) -> None:
        with self._changed:
            if upload not in self._held and len(self._held) >= self._places:
                raise Unavailable(_BUSY.format("THREADS"))
            self._held.setdefault(upload, 0)
            if not self._changed.wait_for(lambda: self._admits(upload, size), self._timeout):
                raise Unavailable(_BUSY.format("UPLOAD_MB"))
            self._held[upload] += size

    def _admits(self, upload: object, size: int) -> bool:
        if not size or sum(self._held.values()) + size <= self._budget:
            return True
        self._overdrawing = self._overdrawing or upload
        return self._overdrawing is upload

    def release(self, upload: object) -> None:
        with self._changed:
            self._held.pop(upload, None)
            if self._overdrawing is upload:
                self._overdrawing = None
            self._changed.notify_all()


class _Metered:
    def __init__(self, body: Any, budget: UploadBudget) -> None:
        self._body, self._budget, self.charged = body, budget, False

    def reserve(self, size: int) -> None:
        if size > SMALL_BYTES:
            self.charged = True
            self._budget.charge(self, size)

    def read(self, size: int) -> bytes:
        self.charged = True
        try:
            # A place is taken before the first read, which may stall.
            self._budget.charge(self, 0)
            piece: bytes = self._body.read(size)
            self._budget.charge(self, len(piece))
        except Unavailable:
            # Without this flag, gunicorn keeps the thread to read the rest of the body.
            self._body.failed = True
            raise
        return piece

    def close(self) -> None:
        self._budget.release(self)


def with_metered_uploads(app: WSGIApplication, config: Config) -> WSGIApplication:
    budget = UploadBudget(config)

    def metered(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        body = environ[_METERED] = _Metered(environ["wsgi.input"], budget)
        if (
            int(environ.get("CONTENT_LENGTH") or 0) > SMALL_BYTES
            or "HTTP_TRANSFER_ENCODING" in environ
        ):
            environ["wsgi.input"] = body
        token = memory.charge.set(body.reserve)
        try:
            reply = app(environ, start_response)
        except BaseException:
            body.close()
            raise
        finally:
            memory.charge.reset(token)
        if not body.charged:
            return reply
        closers = [getattr(reply, "close", body.close), body.close]
        return ClosingIterator(_released_before_last(reply, body), closers)

    return metered


def _released_before_last(pieces: Iterable[bytes], body: _Metered) -> Iterator[bytes]:
    """A streamed reply needs its rows to the end, but a client that has it may upload at once."""
    latest = None
    for piece in pieces:
        if latest is not None:
            yield latest
        latest = piece
    body.close()
    yield latest or b""


def release_upload() -> None:
    """For a call that is done with its body, but goes on to wait."""
    request.environ[_METERED].close()
