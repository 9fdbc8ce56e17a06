"""Times are kept as seconds since 1970, and shown in ISO 8601."""

from datetime import UTC, datetime


def iso_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str) -> float:
    """ISO 8601, in UTC unless it says otherwise, or milliseconds since 1970."""
    if text.isdigit():
        return int(text) / 1000
    # A query string turns the + of an offset into a space.
    moment = datetime.fromisoformat(text.replace(" ", "+") if "T" in text else text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
