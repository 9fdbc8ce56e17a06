"""The `weightd` command. Heavy modules load inside the commands that need them."""

from typing import Any

import click

from weightd.cli import keys, models, predict, server, train
from weightd.errors import WeightdError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WeightdError as error:
            cause = getattr(error.__cause__, "orig", None)
            raise click.ClickException(f"{error} ({cause})" if cause else str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="weightd")
def main() -> None:
    """Train, store and serve perceptrons, self-organizing maps, ART networks and other models.

    Settings are WEIGHTD_* environment variables. Commands that call a running service find it at
    WEIGHTD_URL, and send it WEIGHTD_API_KEY.
    """


for command in (*server.COMMANDS, train.train, predict.predict, *models.COMMANDS, keys.keys):
    main.add_command(command)
