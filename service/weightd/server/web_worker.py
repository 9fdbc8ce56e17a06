"""gunicorn's threaded worker, with changes for which gunicorn has no hook.

They use its private parts, so pyproject.toml pins its minor version, and each has a test in
tests/processes/test_limits.py.
"""

import select
import socket
import time
from contextlib import suppress
from typing import Any

import orjson
from gunicorn import util
from gunicorn.workers.gthread import ThreadWorker

from weightd.api.problems import PROBLEM_TYPE, problem_document
from weightd.api.uploads import SMALL_BYTES
from weightd.server.heap import Trimmer

_NEXT_REQUEST_MS = 20


class Worker(ThreadWorker):  # type: ignore[misc]
    def init_process(self) -> None:
        # gunicorn refuses overlong and malformed requests itself, in HTML.
        util.write_error = _write_problem
        self._threads, self._trimmer = self.cfg.threads, Trimmer()
        self._patience = 2 * self.app.config.client_seconds or float("inf")
        # When each thread began to read its request, and that request once its head is there.
        self._reading: dict[Any, list[Any]] = {}
        super().init_process()

    def notify(self) -> None:
        """Runs in each round of the main loop."""
        super().notify()
        self._trimmer.trim_if_due()
        overdue = time.monotonic() - self._patience
        for conn, (since, request) in self._reading.copy().items():
            if since < overdue and self.alive:
                with suppress(OSError):
                    if _trickles(request, conn.sock):
                        conn.sock.shutdown(socket.SHUT_RDWR)

    def handle_request(self, req: Any, conn: Any) -> Any:
        self._reading[conn][1] = req
        # A client that stopped reading is no error of ours.
        with suppress(BlockingIOError):
            return super().handle_request(req, conn)
        return False

    def handle(self, conn: Any) -> Any:
        while True:
            self._reading[conn] = [time.monotonic(), None]
            outcome = super().handle(conn)
            del self._reading[conn]
            if outcome is not True or not self._asks_again(conn):
                break
        if not outcome:
            # gunicorn lingers over a closing connection on its main thread, which stops all others.
            util.close_graceful(conn.sock, timeout=0.25)
            conn.close = lambda graceful=False: None
        return outcome

    def _asks_again(self, conn: Any) -> bool:
        """While there are threads to spare, a busy client keeps its own and skips the main loop."""
        if not self.alive or self.nr_conns > self._threads:
            return False
        if conn.parser.unreader.buf.getvalue():
            return True
        readable = select.poll()
        readable.register(conn.sock, select.POLLIN)
        return bool(readable.poll(_NEXT_REQUEST_MS))


def _trickles(request: Any, client: socket.socket) -> bool:
    """Whether its head or a small body is incomplete. Large bodies have few threads to share."""
    if request is None:
        return True
    small = int(dict(request.headers).get("CONTENT-LENGTH", 0)) <= SMALL_BYTES
    if not (small and (unread := getattr(request.body.reader, "length", 0))):
        return False
    # A call that waits for a run may never read the body that it has received.
    received = len(request.unreader.buf.getvalue())
    with suppress(BlockingIOError):
        received += len(client.recv(unread, socket.MSG_PEEK | socket.MSG_DONTWAIT))
    return bool(received < unread)


def _write_problem(client: socket.socket, status: int, reason: str, detail: str) -> None:
    body = orjson.dumps(problem_document(status, detail or reason))
    head = f"HTTP/1.1 {status} {reason}\r\nConnection: close\r\nContent-Type: {PROBLEM_TYPE}\r\n"
    util.write_nonblock(client, f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
