"""Arguments and options that client commands share."""

import json
from collections.abc import Callable
from typing import Any

import click

_Command = Callable[..., Any]


def key_values(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("Give KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


def _api_options(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    """Those that are arguments of the client's methods would clash with them."""
    pairs = key_values(context, option, given)
    own = {"name", "data", "labels", "targets", "kind", "params", "input", "self"}
    if clash := own & pairs.keys():
        raise click.BadParameter(f"{min(clash)!r} is no option of the call. See --help.")
    return pairs


def pairs_option(
    *names: str, about: str, callback: Any = key_values
) -> Callable[[_Command], _Command]:
    return click.option(*names, multiple=True, metavar="KEY=VALUE", callback=callback, help=about)


def typed(pairs: dict[str, str]) -> dict[str, Any]:
    """Values as JSON where they are JSON, so that `epochs=5` is a number and `rule=margin` not."""
    values = {}
    for key, text in pairs.items():
        try:
            values[key] = json.loads(text)
        except ValueError:
            values[key] = text
    return values


def given(named: dict[str, Any]) -> dict[str, Any]:
    """The options that the command line has."""
    return {name: value for name, value in named.items() if value not in (None, ())}


def role_options(command: _Command) -> _Command:
    options = (
        click.option("--ignore", multiple=True, help="A column to leave out."),
        click.option("--target-column", multiple=True, help="A column of numbers to predict."),
        click.option("--label-column", help="The column of labels."),
        click.option("--text-column", multiple=True, help="A column of text."),
    )
    for option in options:
        command = option(command)
    return command


json_option = click.option("--json", "as_json", is_flag=True, help="Print the API's JSON.")
version_option = click.option(
    "--version", type=click.IntRange(1), help="Not the active version, but this one."
)
api_options = pairs_option(
    "-o", "--option", "options", about="Any option of the API's call.", callback=_api_options
)
