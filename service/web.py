"""The Flask application under gunicorn."""

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from threadpoolctl import threadpool_limits

from service.app import create_app
from service.config import Config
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


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: Config, host: str, port: int, workers: int) -> None:
        self._config = config
        self._options = gunicorn_options(config, host, port, workers) | {"logger_class": _SharedLog}
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        # Requests already run side by side; BLAS threads would only spin against them.
        threadpool_limits(1)
        return create_app(self._config)
