"""Commands that list models, read their history and move them as files."""

import sys
import tempfile
from pathlib import Path
from typing import IO, Any

import click

from weightd.cli.arguments import json_option, rewindable, version_option
from weightd.cli.client import Client, Failure, model_path
from weightd.cli.terminal import note, print_json, print_table, printable

_COLUMNS = ("name", "kind", "active_version", "changed")


@click.command()
@json_option
def models(as_json: bool) -> None:
    """List the models."""
    client, found = Client(), list[Any]()
    while page := client.call("GET", "/v1/models", limit=10_000, offset=len(found))["models"]:
        found += page
    if as_json:
        print_json({"models": found, "total": len(found)})
    else:
        print_table(found, _COLUMNS)


@click.command()
@click.argument("name")
@click.option("--run", type=int, multiple=True, help="Only this run. May be repeated.")
@click.option("--source", help="Only points of a `run`, or of an `update`.")
@click.option("--from", help="ISO 8601 or epoch milliseconds.")
@click.option("--to", help="ISO 8601 or epoch milliseconds.")
@click.option("--after", type=int, help="Only points newer than this cursor.")
@click.option("--max-points", type=int, help="Sample down to this many.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def history(name: str, as_csv: bool, as_json: bool, **options: Any) -> None:
    """Print a model's error history."""
    client, path = Client(), f"{model_path(name)}/history"
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    if as_csv:
        table = b"".join(client.stream("GET", path, None, options | {"format": "csv"}))
        click.echo("\n".join(map(printable, table.decode().splitlines())))
        return
    reply = client.call("GET", path, **options)
    if as_json:
        print_json(reply)
        return
    print_table(reply["points"])
    if reply["sampled"]:
        note(f"{len(reply['points']):,} of {reply['total']:,} points.")


@click.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@version_option
@click.option("--examples", is_flag=True, help="Include the stored rows.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
def export(name: str, file: Path | None, force: bool, as_json: bool, **options: Any) -> None:
    """Save a model as one file.

    FILE is NAME.npz unless given, or - for standard output.
    """
    blocks = Client().stream("GET", f"{model_path(name)}/export", None, options)
    file = file or Path(f"{name}.npz")
    if str(file) == "-":
        if sys.stdout.isatty():
            raise click.UsageError("The file is binary. Redirect standard output.")
        sys.stdout.buffer.writelines(blocks)
        return
    if file.exists() and not (force and file.is_file()):
        raise Failure(f"{file} exists. --force replaces a regular file.")
    try:
        # A download that breaks off must not look like a model, or replace one.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            with (partial := Path(folder, "model")).open("wb") as output:
                output.writelines(blocks)
            partial.replace(file)
    except OSError as error:
        raise Failure(f"Cannot write {file}: {error.strerror}.") from None
    saved = {"model": name, "file": str(file), "bytes": file.stat().st_size}
    print_json(saved) if as_json else print_table([saved])


@click.command("import")
@click.argument("name")
@click.argument("file", type=click.File("rb"))
@json_option
def import_model(name: str, file: IO[bytes], as_json: bool) -> None:
    """Create a model from an exported file."""
    model = Client().call("POST", "/v1/models/import", rewindable(file), name=name)
    print_json(model) if as_json else print_table([model], _COLUMNS)


COMMANDS = (models, history, export, import_model)
