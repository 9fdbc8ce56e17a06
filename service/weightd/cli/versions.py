"""Commands for a model's versions: listing them, going back to one, and moving them as files."""

import sys
from pathlib import Path
from typing import IO, Any

import click

from weightd.cli.arguments import json_option, version_option
from weightd.cli.failure import Failure, connect
from weightd.cli.models import report_model
from weightd.cli.terminal import print_json, print_table, save

# The first of these that a version has stands for it in a table.
_HEADLINE_METRICS = ("accuracy", "micro_f1", "rmse", "error")


@click.command()
@click.argument("name")
@json_option
def versions(name: str, as_json: bool) -> None:
    """List a model's versions."""
    found = connect().versions(name)
    if as_json:
        print_json({"versions": found, "total": len(found)})
        return
    rows = []
    for version in found:
        row: Any = {key: version.get(key) for key in ("version", "active", "source", "updates")}
        metrics = version["metrics"]
        for metric in [key for key in _HEADLINE_METRICS if metrics.get(key) is not None][:1]:
            row |= {metric: metrics[metric], "measured_on": metrics["measured_on"]}
        rows.append(row | {"created": version["created"]})
    print_table(rows)


@click.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1), required=False)
@click.option("--drop-updates", is_flag=True, help="Do not teach it the rows taught since.")
@json_option
def rollback(name: str, version: int | None, drop_updates: bool, as_json: bool) -> None:
    """Make another version active, with its training set and settings.

    Without VERSION, it is the newest older one that has been active.
    """
    updates = "drop" if drop_updates else "keep"
    report_model(connect().rollback(name, version, updates=updates), as_json)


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
    file = file or Path(f"{name}.npz")
    if str(file) == "-":
        if sys.stdout.isatty():
            raise click.UsageError("The file is binary. Redirect standard output.")
        sys.stdout.buffer.write(connect().export(name, **options))
        return
    if file.exists() and not (force and file.is_file()):
        raise Failure(f"{file} exists. --force replaces a regular file.")
    save(file, content := connect().export(name, **options))
    saved = {"model": name, "file": str(file), "bytes": len(content)}
    print_json(saved) if as_json else print_table([saved])


@click.command("import")
@click.argument("name")
@click.argument("file", type=click.File("rb"))
@json_option
def import_model(name: str, file: IO[bytes], as_json: bool) -> None:
    """Create a model from an exported file."""
    report_model(connect().import_model(name, file), as_json)


COMMANDS = (versions, rollback, export, import_model)
