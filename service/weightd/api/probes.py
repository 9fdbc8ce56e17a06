"""Liveness and readiness."""

from flask import Response

from weightd.api.http import reply, service
from weightd.api.replies import Status
from weightd.api.routing import Routes

routes = Routes("probes", __name__, description="For orchestrators. They need no key.")


@routes.call("GET", "/healthz", {200: Status}, scope="open")
def liveness() -> Response:
    """Whether the process answers"""
    return reply({"status": "ok"})


@routes.call("GET", "/readyz", {200: Status}, scope="open")
def readiness() -> Response:
    """Whether the database answers too"""
    service().database.ping()
    return reply({"status": "ready"})
