"""Letting the pages of configured origins read replies."""

from flask import Flask, Response, request

_EXPOSED = (
    "Location, Retry-After, Content-Disposition, X-Request-ID, "
    "History-Total, History-Sampled, History-Cursor, "
    "Results-Version, Results-Updates, Results-Rows"
)


def register(app: Flask, origins: frozenset[str]) -> None:
    """Without origins, nothing is added to a request."""

    def allow(response: Response) -> Response:
        response.vary.add("Origin")
        if (origin := request.origin) in origins:
            headers = response.headers
            headers["Access-Control-Allow-Origin"] = origin
            headers["Access-Control-Expose-Headers"] = _EXPOSED
            if request.method == "OPTIONS":
                asked = request.headers.get("Access-Control-Request-Headers", "")
                headers["Access-Control-Allow-Headers"] = asked
                headers["Access-Control-Allow-Methods"] = headers.get("Allow", "")
                headers["Access-Control-Max-Age"] = "600"
        return response

    if origins:
        app.after_request(allow)
