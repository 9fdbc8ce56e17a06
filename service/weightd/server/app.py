"""The Flask application."""

from importlib.metadata import version

from flask import Flask

from weightd.actions.context import Service
from weightd.api import access, cors, problems
from weightd.api.metrics import RequestMeter
from weightd.api.openapi import register_routes
from weightd.api.uploads import with_metered_uploads
from weightd.config import Config
from weightd.dashboard import pages
from weightd.server.logs import with_request_log


def create_app(config: Config) -> Flask:
    """Opens no connection, so that gunicorn can fork afterwards."""
    app = Flask(__name__, static_folder=None)
    app.extensions["weightd"] = Service(config)
    app.before_request(access.guard)
    problems.register(app)
    cors.register(app, config.origins)
    register_routes(app, version("weightd"))
    app.register_blueprint(pages)
    metered = with_metered_uploads(RequestMeter(app), config)
    app.wsgi_app = with_request_log(metered, bool(config.access_log))  # type: ignore[method-assign, assignment]
    return app
