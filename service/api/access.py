"""Who may call: this machine alone until a key is set, then whoever has the key."""

import hmac
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import request

from service.api.http import service
from service.errors import Forbidden, Unauthorized

#: Blueprints that hold no user's data and change nothing.
OPEN_BLUEPRINTS = {"probes", "swagger_ui"}
_PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP")
_SET_A_KEY = "Set WEIGHTD_API_KEY and send it as `Authorization: Bearer KEY`."


def guard() -> None:
    if request.blueprint in OPEN_BLUEPRINTS:
        return
    if key := service().config.api_key:
        _require_key(key)
    else:
        _require_local_caller()


def _require_key(key: str) -> None:
    scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("This call needs a key. Send `Authorization: Bearer KEY`.")
    if not hmac.compare_digest(sent.strip().encode("latin-1"), key.encode()):
        raise Unauthorized("The key is not valid.")


def _require_local_caller() -> None:
    environ = request.environ
    if not is_loopback(environ.get("REMOTE_ADDR", "")) or any(map(environ.get, _PROXY_HEADERS)):
        raise Forbidden(f"Without a key, only this machine is served. {_SET_A_KEY}")
    # A page can point a name of its own at 127.0.0.1, and then counts as the same origin.
    if not _names_loopback(host := environ.get("HTTP_HOST", "")):
        raise Forbidden(f"Without a key, the Host must be localhost or 127.0.0.1. {_SET_A_KEY}")
    own = f"{environ['wsgi.url_scheme']}://{host}"
    site = environ.get("HTTP_SEC_FETCH_SITE", "none")
    if environ.get("HTTP_ORIGIN", own) != own or site not in ("none", "same-origin"):
        raise Forbidden(f"Without a key, calls from other web pages are refused. {_SET_A_KEY}")


@lru_cache(maxsize=256)
def is_loopback(address: str) -> bool:
    try:
        return address == "localhost" or ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=256)
def _names_loopback(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
