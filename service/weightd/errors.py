"""The one family of errors that users see. Each entry point translates it once."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class WeightdError(Exception):
    """A refusal whose message names the cause and the place."""

    status = 500


class Unreadable(WeightdError):
    status = 400


class Unauthorized(WeightdError):
    status = 401


class Forbidden(WeightdError):
    status = 403


class NotFound(WeightdError):
    status = 404


class Conflict(WeightdError):
    status = 409


class TooLarge(WeightdError):
    status = 413


class UnsupportedFormat(WeightdError):
    status = 415


class Invalid(WeightdError):
    status = 422


class Unavailable(WeightdError):
    status = 503


class DiskFull(Unavailable):
    pass


class RunFailed(WeightdError):
    """The run that a call waited for ended without a version."""

    def __init__(self, detail: str, status: int, run: Mapping[str, object]) -> None:
        super().__init__(detail)
        self.status = status
        self.run = run

    def __reduce__(self) -> tuple[object, ...]:
        return RunFailed, (str(self), self.status, self.run)


class NotFitted(Conflict, ValueError, AttributeError):
    """With the bases of scikit-learn's `NotFittedError`, so that its callers catch this too."""


class WeightdWarning(UserWarning):
    """What the service would list under `warnings`."""


def error_for_status(status: int, message: str) -> WeightdError:
    """The error that a reply with this HTTP status stands for."""
    kinds = [Unreadable, Unauthorized, Forbidden, NotFound, Conflict, TooLarge, UnsupportedFormat]
    by_status = {kind.status: kind for kind in (*kinds, Invalid, Unavailable)}
    error = by_status.get(503 if status in (502, 504) else status, WeightdError)(message)
    error.status = status
    return error


def quoted(value: object, length: int = 60) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(values: Iterable[object], most: int = 12) -> str:
    """The first few of a user's values, for a message."""
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right one."""
    names = list(known)
    if nearest := get_close_matches(name[:100], names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from {listed(names, most=20)}." if names else "There are none."
