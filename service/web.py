"""The Flask application under gunicorn."""

import socket
import struct
from typing import Any

import orjson
from flask import Flask
from gunicorn import util
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker
from threadpoolctl import threadpool_limits

from service.api.problems import PROBLEM_TYPE, problem_document
from service.app import create_app
from service.config import Config
from service.heap import Trimmer
from service.schema import Json


def gunicorn_options(config: Config, host: str, port: int, workers: int) -> Json:
    return {
        "bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
        "workers": workers,
        "worker_class": "gthread",
        "threads": max(2, config.threads),
        "keepalive": 75,
        "preload_app": True,
        "control_socket_disable": True,
    }


class _SharedLog(Logger):  # type: ignore[misc]
    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True


def _write_problem(client: socket.socket, status: int, reason: str, detail: str) -> None:
    body = orjson.dumps(problem_document(status, detail or reason))
    head = f"HTTP/1.1 {status} {reason}\r\nConnection: close\r\nContent-Type: {PROBLEM_TYPE}\r\n"
    util.write_nonblock(client, f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)


class _Worker(ThreadWorker):  # type: ignore[misc]
    _trimmer = Trimmer()

    def notify(self) -> None:
        super().notify()
        self._trimmer.trim_if_due()

    def init_process(self) -> None:
        # gunicorn refuses overlong and malformed requests itself, in HTML, and has no hook for it.
        util.write_error = _write_problem
        super().init_process()

    def handle(self, conn: Any) -> Any:
        """gunicorn lingers over a closing connection on its main thread, which stops all others."""
        if not (outcome := super().handle(conn)):
            util.close_graceful(conn.sock, timeout=0.25)
            conn.close = lambda graceful=False: None
        return outcome


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: Config, host: str, port: int, workers: int) -> None:
        self._config = config
        self._options = gunicorn_options(config, host, port, workers) | {"logger_class": _SharedLog}
        self._options |= {"worker_class": _Worker, "when_ready": self._limit_stalls}
        super().__init__()

    def _limit_stalls(self, arbiter: Any) -> None:
        """Connections inherit the listener's timeouts, so no request pays for setting them."""
        timeval = struct.pack("ll", *divmod(round(self._config.client_seconds * 1e6), 10**6))
        for listener in arbiter.LISTENERS:
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                listener.setsockopt(socket.SOL_SOCKET, option, timeval)

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        # Requests already run side by side; BLAS threads would only spin against them.
        threadpool_limits(1)
        return create_app(self._config)
