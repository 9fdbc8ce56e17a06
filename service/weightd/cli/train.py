"""`weightd train`: create the model if needed, send the data, follow the run."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import click

from weightd.cli.arguments import api_options, json_option, pairs_option, rewindable, typed
from weightd.cli.client import (
    INTERRUPTED,
    NOT_FOUND,
    REFUSED,
    RUN_FAILED,
    Client,
    Failure,
    model_path,
)
from weightd.cli.terminal import note, print_json, print_table

_STEPS = 1000


@click.command()
@click.argument("name")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--kind", help="The kind of a new model.  [default: perceptron]")
@pairs_option("-p", "--param", "params", about="A parameter of the kind, such as epochs=20.")
@pairs_option("-i", "--input", about="An input setting, such as scale=minmax.")
@click.option("--text-column", multiple=True, help="A column of text.")
@click.option("--label-column", help="The column of labels.")
@click.option("--target-column", multiple=True, help="A column of numbers to predict.")
@click.option("--ignore", multiple=True, help="A column to leave out.")
@click.option(
    "--append/--replace",
    default=None,
    help="Add to the training set, or replace it even by few rows.",
)
@click.option("--no-wait", is_flag=True, help="End once the run is queued.")
@api_options
@json_option
def train(
    name: str,
    file: IO[bytes] | None,
    kind: str | None,
    params: dict[str, str],
    input: dict[str, str],
    no_wait: bool,
    options: dict[str, str],
    as_json: bool,
    **named_options: Any,
) -> None:
    """Train a model on a file, and create it if needed.

    FILE may be - for standard input. Without it, train again on the stored rows.
    """
    client, path = Client(), model_path(name)
    body = file and rewindable(file)
    if body and not body.seek(0, os.SEEK_END):
        raise Failure("The file is empty.")
    take_back = _prepare(client, name, kind, {"params": typed(params), "input": typed(input)})
    try:
        run = client.call("POST", f"{path}/train", body, **named_options | options)
    except Failure as failure:
        if failure.exit_code == REFUSED:
            with suppress(Failure):
                take_back()
        raise
    if not no_wait:
        run = _follow(client, run)
    (print_json if as_json else _report)(run)
    if run["state"] in ("failed", "cancelled"):
        raise Failure(run["error"] or f"Run {run['id']} was cancelled.", RUN_FAILED)


def _prepare(
    client: Client, name: str, kind: str | None, settings: dict[str, Any]
) -> Callable[[], object]:
    """Create or change the model. Returns what takes that back, should the data be refused."""
    path = model_path(name)
    try:
        model = client.call("GET", path)
    except Failure as failure:
        if failure.exit_code != NOT_FOUND:
            raise
        new = {"name": name, "kind": kind or "perceptron", **settings}
        revision = client.call("POST", "/v1/models", new)["revision"]
        # An empty model would stand in the way of a second try with another kind.
        return lambda: (
            client.call("GET", path)["revision"] == revision and client.call("DELETE", path)
        )
    if kind not in (None, model["kind"]):
        raise Failure(f"The model {name!r} is of kind {model['kind']}, not {kind}.")
    if not any(settings.values()):
        return lambda: None
    client.call("PATCH", path, settings)
    before = {
        part: {
            key: model[part].get(key, "auto" if key.endswith("_ngrams") else None) for key in given
        }
        for part, given in settings.items()
    }
    return lambda: client.call("PATCH", path, before)


def _follow(client: Client, run: Any) -> Any:
    path, hidden = f"/v1/runs/{run['id']}", not sys.stderr.isatty()
    try:
        with click.progressbar(
            length=_STEPS, label="Training", file=sys.stderr, hidden=hidden
        ) as bar:
            while run["state"] in ("queued", "running"):
                run = client.call("GET", path, wait=0.25)
                bar.update(max(0, round(run["progress"] * _STEPS) - bar.pos))
    except KeyboardInterrupt:
        client.call("POST", f"{path}/cancel")
        raise Failure(f"Run {run['id']} was cancelled.", INTERRUPTED) from None
    return run


def _report(run: Any) -> None:
    for warning in run["warnings"]:
        note(f"Warning: {warning}")
    facts = {"run": run["id"], "state": run["state"], "version": run["version"]}
    facts |= {"rows": run["data"].get("rows")} | (run["metrics"] or {})
    rows = []
    for name, value in facts.items():
        parts = (
            {f"{name} {key}": part for key, part in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
        rows += [
            {"model": key, run["model"] + " ": part}
            for key, part in parts.items()
            if isinstance(part, str | int | float)
        ]
    print_table(rows)
