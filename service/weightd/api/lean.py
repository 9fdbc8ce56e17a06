"""Flask without the work that this service never needs, a fifth of a short prediction's time."""

from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIEnvironment

from flask import Flask, Request, Response
from werkzeug.routing import MapAdapter, Rule

_ROUTED_BY = ("REQUEST_METHOD", "PATH_INFO", "SCRIPT_NAME", "HTTP_HOST", "wsgi.url_scheme")
_REMEMBERED_ROUTES = 512


class Reply(Response):
    """A body of bytes with plain headers, which go out as they are unless the body must not."""

    def get_wsgi_response(self, environ: WSGIEnvironment) -> Any:
        if self.status_code != 200 or environ["REQUEST_METHOD"] == "HEAD":
            return super().get_wsgi_response(environ)
        return self.response, self.status, self.headers.to_wsgi_list()


class _Route:
    """A URL adapter that matches its path only once."""

    def __init__(self, adapter: MapAdapter) -> None:
        self._adapter = adapter
        self.found: tuple[Rule, Any] | None = None

    def match(self, return_rule: bool) -> tuple[Rule, dict[str, Any]]:
        self.found = self.found or self._adapter.match(return_rule=True)
        return self.found[0], dict(self.found[1])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)


class LeanFlask(Flask):
    def __init__(self, name: str) -> None:
        super().__init__(name, static_folder=None)
        self._routes: dict[tuple[Any, ...], _Route] = {}

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func

    def create_url_adapter(self, request: Request | None) -> Any:
        key = tuple(map(request.environ.get, _ROUTED_BY)) if request else ()
        if (route := self._routes.get(key)) is not None and route.found:
            return route
        if (adapter := super().create_url_adapter(request)) is None:
            return None
        if len(self._routes) >= _REMEMBERED_ROUTES:
            self._routes.clear()
        route = self._routes[key] = _Route(adapter)
        return route
