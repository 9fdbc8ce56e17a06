"""The Flask application."""

from importlib.metadata import version

from flask import Flask

from service.actions.context import Service
from service.api import access, cors, problems
from service.api.lean import LeanFlask
from service.api.metrics import RequestMeter
from service.api.openapi import register_routes
from service.api.uploads import with_metered_uploads
from service.config import Config
from service.dashboard import pages
from service.logs import with_request_log


def create_app(config: Config) -> Flask:
    """Opens no connection, so that gunicorn can fork afterwards."""
    app = LeanFlask(__name__)
    app.extensions["weightd"] = Service(config)
    app.before_request(access.guard)
    problems.register(app)
    cors.register(app, config.origins)
    register_routes(app, version("weightd"))
    app.register_blueprint(pages)
    metered = with_metered_uploads(RequestMeter(app), config)
    app.wsgi_app = with_request_log(metered, bool(config.access_log))  # type: ignore[method-assign, assignment]
    return app
