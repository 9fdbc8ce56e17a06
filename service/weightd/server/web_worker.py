"""gunicorn's threaded worker, with three changes for which gunicorn has no hook.

They use its private parts, so pyproject.toml pins its minor version, and each has a test in
tests/processes/test_limits.py.
"""

import select
import socket
from typing import Any

import orjson
from gunicorn import util
from gunicorn.workers.gthread import ThreadWorker

from weightd.api.problems import PROBLEM_TYPE, problem_document
from weightd.server.heap import Trimmer

_NEXT_REQUEST_MS = 20


class Worker(ThreadWorker):  # type: ignore[misc]
    def init_process(self) -> None:
        # gunicorn refuses overlong and malformed requests itself, in HTML.
        util.write_error = _write_problem
        self._threads, self._trimmer = self.cfg.threads, Trimmer()
        super().init_process()

    def notify(self) -> None:
        """Runs in each round of the main loop."""
        super().notify()
        self._trimmer.trim_if_due()

    def handle(self, conn: Any) -> Any:
        while (outcome := super().handle(conn)) is True and self._asks_again(conn):
            pass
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


def _write_problem(client: socket.socket, status: int, reason: str, detail: str) -> None:
    body = orjson.dumps(problem_document(status, detail or reason))
    head = f"HTTP/1.1 {status} {reason}\r\nConnection: close\r\nContent-Type: {PROBLEM_TYPE}\r\n"
    util.write_nonblock(client, f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
