"""Arguments and options that client commands share."""

import json
import shutil
import tempfile
from collections.abc import Callable
from typing import IO, Any

import click

_Command = Callable[..., Any]


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("Give KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


def pairs_option(*names: str, about: str) -> Callable[[_Command], _Command]:
    return click.option(*names, multiple=True, metavar="KEY=VALUE", callback=_pairs, help=about)


def typed(pairs: dict[str, str]) -> dict[str, Any]:
    """Values as JSON where they are JSON, so that `epochs=5` is a number and `rule=margin` not."""
    values = {}
    for key, text in pairs.items():
        try:
            values[key] = json.loads(text)
        except ValueError:
            values[key] = text
    return values


def rewindable(file: IO[bytes]) -> IO[bytes]:
    """A pipe is copied to disk, because a retry sends it again."""
    if file.seekable() and not file.tell():
        return file
    copy = click.get_current_context().with_resource(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


json_option = click.option("--json", "as_json", is_flag=True, help="Print the API's JSON.")
version_option = click.option("--version", type=int, help="Not the active version, but this one.")
api_options = pairs_option("-o", "--option", "options", about="Any option of the API's call.")
