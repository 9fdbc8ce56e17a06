"""Output for people and for scripts. Users' text never reaches a terminal as control codes."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import click

# Control characters, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(document: Any) -> None:
    """In ASCII, which escapes every control character."""
    click.echo(json.dumps(document))


def print_table(rows: Sequence[dict[str, Any]], names: Iterable[str] = ()) -> None:
    """The columns `names`, or else all that hold something."""
    filled = (key for row in rows for key, value in row.items() if value is not None)
    header = list(names or dict.fromkeys(filled))
    lines = [list(map(printable, header)), *([_cell(row.get(n)) for n in header] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.6g}"
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
