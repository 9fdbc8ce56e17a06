"""The dashboard's static files. They hold no data: the page reads the public API."""

from pathlib import Path

from flask import Blueprint, Response, send_from_directory

from weightd.api.access import OPEN, needs

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)

pages = Blueprint("dashboard", __name__)


@pages.get("/")
@pages.get("/dashboard/<path:file>")
@needs(OPEN)
def static_file(file: str = "index.html") -> Response:
    response = send_from_directory(Path(__file__).with_name("static"), file)
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
