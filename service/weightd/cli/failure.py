"""How a command ends when it cannot do its work."""

import click

from weightd.cli.terminal import printable
from weightd.client import Client
from weightd.errors import Invalid, RunFailed, WeightdError

REFUSED, UNAVAILABLE, DENIED, NOT_FOUND, RUN_FAILED, INTERRUPTED = 1, 3, 4, 5, 6, 130
_EXIT_CODES = {401: DENIED, 403: DENIED, 404: NOT_FOUND}


class Failure(click.ClickException):
    def __init__(self, message: str, exit_code: int = REFUSED) -> None:
        super().__init__(printable(message))
        self.exit_code = exit_code  # type: ignore[misc]

    @classmethod
    def of(cls, error: WeightdError) -> Failure:
        """The database's own words are added for the commands that work on it directly."""
        cause = getattr(error.__cause__, "orig", None)
        message = f"{error} ({cause})" if cause else str(error)
        if isinstance(error, RunFailed):
            return cls(message, RUN_FAILED)
        otherwise = UNAVAILABLE if error.status >= 500 else REFUSED
        return cls(message, _EXIT_CODES.get(error.status, otherwise))


def connect() -> Client:
    """The service at WEIGHTD_URL, until the command ends."""
    try:
        return click.get_current_context().with_resource(Client())
    except Invalid as error:
        raise click.UsageError(f"{error} Check WEIGHTD_URL and WEIGHTD_API_KEY.") from None
