"""The Flask application under gunicorn."""

import socket
import struct
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from threadpoolctl import threadpool_limits

from weightd.actions.serving.traffic import write_traffic
from weightd.config import Config
from weightd.schema import Json
from weightd.server.app import create_app
from weightd.server.web_worker import Worker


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


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: Config, host: str, port: int, workers: int) -> None:
        self.config = config
        self._options = gunicorn_options(config, host, port, workers) | {"logger_class": _SharedLog}
        self._options |= {"worker_class": Worker, "when_ready": self._limit_stalls}
        self._options["worker_exit"] = self._save_counts
        super().__init__()

    def _limit_stalls(self, arbiter: Any) -> None:
        """Connections inherit the listener's timeouts, so no request pays for setting them."""
        timeval = struct.pack("ll", *divmod(round(self.config.client_seconds * 1e6), 10**6))
        for listener in arbiter.LISTENERS:
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                listener.setsockopt(socket.SOL_SOCKET, option, timeval)

    def _save_counts(self, arbiter: Any, worker: Any) -> None:
        write_traffic(self.wsgi().extensions["weightd"])

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        # Requests already run side by side; BLAS threads would only spin against them.
        threadpool_limits(1)
        return create_app(self.config)
