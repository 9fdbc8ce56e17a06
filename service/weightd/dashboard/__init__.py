"""The dashboard's static files. They hold no data: the page reads the public API."""

import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from flask import Blueprint, Response, send_from_directory

from weightd.api.access import OPEN, needs

_FOLDER = Path(__file__).with_name("static")
# An import map can only be inline, so the policy names its hash.
(_IMPORT_MAP,) = re.findall(rb'importmap">(.*?)<', (_FOLDER / "index.html").read_bytes())
_POLICY = (
    f"script-src 'self' 'sha256-{b64encode(sha256(_IMPORT_MAP).digest()).decode()}'; "
    "default-src 'none'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)

pages = Blueprint("dashboard", __name__)


@pages.get("/")
@pages.get("/dashboard/<path:file>")
@needs(OPEN)
def static_file(file: str = "index.html") -> Response:
    response = send_from_directory(_FOLDER, file)
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
