"""`weightd predict`: answers for arguments, lines or a file."""

import os
import re
import sys
from typing import IO, Any

import click

from weightd.cli.arguments import api_options, json_option, rewindable, version_option
from weightd.cli.client import Client, Failure, model_path
from weightd.cli.terminal import note, print_json, print_table


@click.command()
@click.argument("name")
@click.argument("inputs", nargs=-1)
@click.option("-f", "--file", type=click.File("rb"), help="A data file, or - for standard input.")
@version_option
@api_options
@json_option
def predict(
    name: str,
    inputs: tuple[str, ...],
    file: IO[bytes] | None,
    version: int | None,
    options: dict[str, str],
    as_json: bool,
) -> None:
    """Answer texts, rows of numbers or a file.

    Each of INPUTS is a text, or numbers between commas. Without any, each line of standard input
    is one.
    """
    if file and inputs:
        raise click.UsageError("Give inputs or --file, not both.")
    if len(inputs) == 1 and os.path.isfile(inputs[0]):  # noqa: PTH113 (Path fails on a long text)
        note(f"{inputs[0]!r} is taken as a text. To send the file, put --file before it.")
    client = Client()
    body = rewindable(file) if file else _data(client, name, version, list(inputs) or _lines())
    reply = client.call(
        "POST", f"{model_path(name)}/predict", body, **{"version": version} | options
    )
    if as_json:
        print_json(reply)
    else:
        rows = reply["results"]
        print_table(
            [{k: v for k, v in r.items() if k != "top" or "top_k" in options} for r in rows]
        )


def _lines() -> list[str]:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure("Standard input is not UTF-8 text. For a data file, use --file -.") from None
    return re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r")) if text else []


def _data(client: Client, name: str, version: int | None, inputs: list[str]) -> Any:
    """The model says whether "1,2" is a text. A key that may only predict can read this too."""
    path = model_path(name).replace("/v1", "/v2", 1) + (f"/versions/{version}" if version else "")
    if any(column["datatype"] == "BYTES" for column in client.call("GET", path)["inputs"]):
        return {"texts": inputs}
    return {"vectors": [_numbers(row, text) for row, text in enumerate(inputs, 1)]}


def _numbers(row: int, text: str) -> list[float | None]:
    try:
        return [float(cell) if cell else None for cell in re.split(r"\s*,\s*|\s+", text.strip())]
    except ValueError:
        advice = "For a table with a header, use --file."
        raise Failure(f"Row {row} is not numbers between commas: {text[:60]!r}. {advice}") from None
