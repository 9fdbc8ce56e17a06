"""The `weightd` command. Heavy modules load inside the commands that need them."""

import errno
from typing import Any

import click

from weightd.cli import keys, labelling, learning, models, predict, server, train, versions
from weightd.cli.failure import Failure
from weightd.errors import WeightdError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WeightdError as error:
            raise Failure.of(error) from None
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise Failure(f"Cannot write: {error.strerror}.") from None


@click.group(cls=_Commands)
@click.version_option(package_name="weightd")
def main() -> None:
    """Train, store and serve perceptrons, self-organizing maps, ART networks and other models.

    Settings are WEIGHTD_* environment variables. Commands that call a running service find it at
    WEIGHTD_URL, and send it WEIGHTD_API_KEY.
    """


for module in (server, train, predict, learning, labelling, models, versions):
    for command in module.COMMANDS:
        main.add_command(command)
main.add_command(keys.keys)
