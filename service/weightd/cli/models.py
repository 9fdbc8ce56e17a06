"""Commands that list, rename and describe models, and show their runs and history."""

from typing import Any

import click

from weightd.cli.arguments import given, json_option, key_values, typed
from weightd.cli.failure import connect
from weightd.cli.terminal import note, print_csv, print_json, print_table, warn
from weightd.client.replies import Model

_COLUMNS = ("name", "kind", "active_version", "changed")


@click.command()
@json_option
def models(as_json: bool) -> None:
    """List the models."""
    found = connect().models()
    print_json({"models": found, "total": len(found)}) if as_json else _print_models(found)


def report_model(model: Model, as_json: bool) -> None:
    warn(model.get("warnings", []))
    print_json(model) if as_json else _print_models([model])


def _print_models(found: list[Model]) -> None:
    described = any(model["description"] for model in found)
    print_table(found, (*_COLUMNS, "description") if described else _COLUMNS)


@click.command()
@click.argument("name")
@click.argument("new_name")
@json_option
def rename(name: str, new_name: str, as_json: bool) -> None:
    """Give a model another name. Calls to the old one then get 404."""
    report_model(connect().rename(name, new_name), as_json)


@click.command()
@click.argument("name")
@click.argument("description")
@json_option
def describe(name: str, description: str, as_json: bool) -> None:
    """Say what a model is for."""
    report_model(connect().update(name, description=description), as_json)


@click.command()
@click.argument("name")
@click.argument("options", nargs=-1, metavar="[OPTION=VALUE]...", callback=key_values)
def defaults(name: str, options: dict[str, str]) -> None:
    """Show or change the options that every prediction gets. The value null removes one."""
    client = connect()
    model = client.update(name, defaults=typed(options)) if options else client.model(name)
    print_json(model["defaults"])


@click.command()
@click.option("--model", help="Only those of this model.")
@click.option("--state", multiple=True, help="Only those in this state, such as failed.")
@click.option("--limit", default=20, show_default=True, type=click.IntRange(1))
@json_option
def runs(limit: int, as_json: bool, **filters: Any) -> None:
    """List the newest runs of all models."""
    found = connect().runs(limit=limit, **given(filters))
    if as_json:
        print_json({"runs": found})
    else:
        print_table(found, ("id", "model", "task", "state", "version", "created", "error"))


@click.command()
@click.argument("name")
@click.option("--run", type=int, multiple=True, help="Only this run. May be repeated.")
@click.option("--source", help="Only points of a `run` or an `update`, or those of `traffic`.")
@click.option("--from", help="ISO 8601 or epoch milliseconds.")
@click.option("--to", help="ISO 8601 or epoch milliseconds.")
@click.option("--after", type=int, help="Only points newer than this cursor.")
@click.option("--max-points", type=int, help="Sample down to this many.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def history(name: str, as_csv: bool, as_json: bool, **options: Any) -> None:
    """Print a model's error history."""
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    if as_csv:
        print_csv(connect().history_csv(name, **options))
        return
    reply = connect().history(name, **options)
    if as_json:
        print_json(reply)
        return
    print_table(reply["points"])
    if reply["sampled"]:
        note(f"{len(reply['points']):,} of {reply['total']:,} points.")


COMMANDS = (models, rename, describe, defaults, runs, history)
