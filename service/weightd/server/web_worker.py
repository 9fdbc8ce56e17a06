"""gunicorn's threaded worker, made quicker and fairer for clients that keep their connections."""

import mmap
import select
import socket
import time
from typing import Any, ClassVar

import orjson
from gunicorn import util
from gunicorn.workers.gthread import ThreadWorker

from weightd.api.problems import PROBLEM_TYPE, problem_document
from weightd.server.heap import Trimmer

_NEXT_REQUEST_MS = 20
_HEAD_START_SECONDS = 0.001
_SEATS = 1024


class Worker(ThreadWorker):  # type: ignore[misc]
    #: Each worker's number of connections, in memory that they share.
    _connections: ClassVar = memoryview(mmap.mmap(-1, 4 * _SEATS)).cast("i")
    _seat = 0

    @staticmethod
    def take_seat(arbiter: Any, worker: "Worker") -> None:
        """gunicorn's `pre_fork` hook."""
        taken = {other._seat for other in arbiter.WORKERS.values()}
        worker._seat = min(set(range(_SEATS)) - taken, default=0)

    def init_process(self) -> None:
        # gunicorn refuses overlong and malformed requests itself, in HTML, and has no hook for it.
        util.write_error = _write_problem
        self._threads, self._trimmer = self.cfg.threads, Trimmer()
        super().init_process()

    def notify(self) -> None:
        """Runs in each round of the main loop."""
        super().notify()
        self._connections[self._seat] = self.nr_conns
        self._trimmer.trim_if_due()

    def accept(self, listener: socket.socket) -> None:
        """Or the first worker to wake would take a whole burst, and the other cores stay idle."""
        if self.nr_conns > min(self._connections[: self.cfg.workers]) + 1:
            time.sleep(_HEAD_START_SECONDS)
        super().accept(listener)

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
