"""Output for people and for scripts. Users' text never reaches a terminal as control codes."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from weightd.formats.files import replace_file

# Control characters, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def print_csv(table: str) -> None:
    """A file or a pipe gets UTF-8 with every cell as it is."""
    if sys.stdout.isatty():
        click.echo("\n".join(map(printable, table.removesuffix("\r\n").split("\r\n"))))
    else:
        click.echo(table.encode(), nl=False)


def save(file: Path, content: bytes) -> None:
    try:
        replace_file(file, content)
    except OSError as error:
        raise click.ClickException(printable(f"Cannot write {file}: {error.strerror}.")) from None


def print_facts(model: str, facts: Mapping[str, Any]) -> None:
    """A line for each single value or interval, and for each such value of a nested object."""
    rows = []
    for name, value in facts.items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        for key, part in parts:
            if name.endswith("_interval") and isinstance(part, list):
                part = " to ".join(map(_cell, part))
            if isinstance(part, str | int | float):
                rows.append({"model": f"{name} {key}".strip(), f"{model} ": part})
    print_table(rows)


def print_json(document: Any) -> None:
    """In ASCII, which escapes every control character."""
    click.echo(json.dumps(document))


def print_table(rows: Sequence[Mapping[str, Any]], names: Iterable[str] = ()) -> None:
    """The columns `names`, or else all that hold something."""
    if not rows and not names:
        note("There are none.")
        return
    filled = (key for row in rows for key, value in row.items() if value is not None)
    header = list(names or dict.fromkeys(filled))
    lines = [list(map(printable, header)), *([_cell(row.get(n)) for n in header] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths, strict=False)).rstrip())


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict) and all(type(it) is float for it in value.values()):
        return printable(" ".join(f"{key}={it:.3g}" for key, it in value.items()))
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
