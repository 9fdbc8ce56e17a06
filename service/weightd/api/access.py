"""Who may call: this machine alone until a key exists, then whoever has a key with the right."""

import hmac
from collections.abc import Callable
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import urlsplit

from flask import current_app, request

from weightd.actions import keys
from weightd.actions.context import Service
from weightd.errors import Forbidden, quoted
from weightd.rights import FULL_RIGHTS, RIGHTS, SCOPES, Rights

View = TypeVar("View", bound=Callable[..., Any])

#: The scope of probes and static files, which hold no user's data and change nothing.
OPEN = "open"
_PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP")
_SET_A_KEY = (
    "Make one with `weightd keys create` or set WEIGHTD_API_KEY, "
    "and send it as `Authorization: Bearer KEY`."
)


def needs(scope: str, *, checks_models: bool = False) -> Callable[[View], View]:
    """Declare a view's scope. A view without one is refused to everybody.

    A key that is limited to some models passes only where the path's `name` is one of them, or
    where the view `checks_models` itself, with `rights` or `require_model`.
    """
    if scope not in (OPEN, *SCOPES):
        raise ValueError(f"There is no scope {scope!r}.")

    def declare(view: View) -> View:
        vars(view).update(scope=scope, checks_models=checks_models)
        return view

    return declare


def rights() -> Rights:
    """Those of the current caller."""
    current: Rights = request.environ[RIGHTS]
    return current


def require_scope(scope: str, granted: Rights | None = None) -> None:
    if not (granted := granted or rights()).includes(scope):
        raise Forbidden(f"This call needs a key of scope {scope!r}, not {granted.scope!r}.")


def require_model(name: str, granted: Rights | None = None) -> None:
    """The reply is the same whether the model exists or not."""
    if not (granted or rights()).covers(name):
        raise Forbidden(f"This key is limited to other models than {quoted(name)}.")


def guard() -> None:
    rule, environ = request.url_rule, request.environ
    view = rule and current_app.view_functions[rule.endpoint]
    scope = getattr(view, "scope", None)
    # Browsers send no key with a preflight, and Flask answers it without calling the view.
    if scope == OPEN or (
        request.method == "OPTIONS" and getattr(rule, "provide_automatic_options", False)
    ):
        return
    granted = environ[RIGHTS] = _identify(current_app.extensions["weightd"], environ)
    if view is None:
        return
    if scope is None:
        raise Forbidden("This route declares no scope, so nobody may call it.")
    require_scope(scope, granted)
    if (name := (request.view_args or {}).get("name")) is not None:
        require_model(name, granted)
    elif granted.models is not None and not vars(view)["checks_models"]:
        raise Forbidden("This call needs a key that is not limited to some models.")


def _identify(service: Service, environ: dict[str, Any]) -> Rights:
    scheme, _, text = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    sent = text.encode("latin-1").strip() if scheme.lower() == "bearer" else b""
    configured = service.config.api_key.encode()
    if configured and hmac.compare_digest(sent, configured):
        return FULL_RIGHTS
    if granted := keys.rights_of(service.database, sent):
        return granted
    if configured:
        raise keys.refusal(sent)
    _require_local_caller(environ, service.config.origins)
    return FULL_RIGHTS


def _require_local_caller(environ: dict[str, Any], origins: frozenset[str]) -> None:
    if not is_loopback(environ.get("REMOTE_ADDR", "")) or any(map(environ.get, _PROXY_HEADERS)):
        raise Forbidden(f"Without a key, only this machine is served. {_SET_A_KEY}")
    # A page can point a name of its own at 127.0.0.1, and then counts as the same origin.
    if not _names_loopback(host := environ.get("HTTP_HOST", "")):
        raise Forbidden(f"Without a key, the Host must be localhost or 127.0.0.1. {_SET_A_KEY}")
    if environ.get("HTTP_ORIGIN") in origins:
        return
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
