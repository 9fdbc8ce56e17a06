"""Commands for API keys. They work on the database, so they need no key themselves."""

import os
import re
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import click

from weightd.cli.terminal import print_json, print_table
from weightd.config import Config
from weightd.errors import quoted
from weightd.rights import SCOPES, Rights

if TYPE_CHECKING:
    from weightd.actions.startup import Database


@click.group()
def keys() -> None:
    """Make, list and revoke API keys, in the database that WEIGHTD_DATABASE_URL names."""


@keys.command()
@click.argument("name", default="")
@click.option(
    "--scope",
    type=click.Choice(SCOPES),
    default="write",
    show_default=True,
    help="Each includes those before it.",
)
@click.option("--model", "models", multiple=True, help="Limit it to this model. Can be repeated.")
def create(name: str, scope: str, models: tuple[str, ...]) -> None:
    """Print a new key, once. NAME is a reminder of who holds it."""
    from weightd.actions.keys import create_key
    from weightd.schema import NAME_PATTERN

    if not name.isprintable():
        raise click.BadParameter("Use printable characters.", param_hint="NAME")
    for model in models:
        if not re.fullmatch(NAME_PATTERN, model):
            raise click.BadParameter(f"{quoted(model)} is no model's name.", param_hint="--model")
    with _database() as database:
        made = create_key(database, name, Rights(scope, sorted(set(models)) or None))
        click.echo(f"Made key {made['id']} in {database}. It is not shown again.", err=True)
    click.echo(made["key"])


@keys.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_(as_json: bool) -> None:
    """Show every key's id, first characters and rights."""
    from weightd.actions.keys import list_keys

    with _database() as database:
        found = list_keys(database)
    if as_json:
        print_json(found)
        return
    for key in found:
        key |= {"models": ",".join(key["models"] or "*"), "name": key["name"] or None}
    print_table(found, ("id", "start", "scope", "models", "created", "revoked", "name"))


@keys.command()
@click.argument("key_id", metavar="ID", type=click.IntRange(1, 2**31 - 1))
def revoke(key_id: int) -> None:
    """Refuse a key from the next request on, on every replica."""
    from weightd.actions.keys import revoke_key

    with _database() as database:
        revoke_key(database, key_id)
    click.echo(f"Key {key_id} is revoked.")


def _database() -> AbstractContextManager[Database]:
    from weightd.actions.startup import migrated_database

    return migrated_database(Config.from_environment(os.environ))
