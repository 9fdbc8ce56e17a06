"""Commands that train a model on a file, and measure it on another."""

import sys
from typing import IO, Any

import click

from weightd.cli.arguments import (
    api_options,
    given,
    json_option,
    pairs_option,
    role_options,
    typed,
    version_option,
)
from weightd.cli.failure import INTERRUPTED, Failure, connect
from weightd.cli.terminal import print_facts, print_json, print_table, warn
from weightd.client import Client
from weightd.client.replies import Json, Run
from weightd.errors import RunFailed

_STEPS = 1000


@click.command()
@click.argument("name")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--kind", help="The kind of a new model.  [default: perceptron]")
@pairs_option("-p", "--param", "params", about="A parameter of the kind, such as epochs=20.")
@pairs_option("-i", "--input", about="An input setting, such as scale=minmax.")
@role_options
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
    options: Json,
    as_json: bool,
    **named: Any,
) -> None:
    """Train a model on a file, and create it if needed.

    FILE may be - for standard input. Without it, train again on the stored rows.
    """
    client, report = connect(), print_json if as_json else report_run
    settings: Json = {"kind": kind, "params": typed(params), "input": typed(input), "wait": False}
    run = client.train(name, file, **given(named) | options | settings)
    try:
        report(run if no_wait else _follow(client, run))
    except RunFailed as failure:
        report(failure.run)
        raise


def _follow(client: Client, run: Run) -> Run:
    hidden = not sys.stderr.isatty()
    try:
        with click.progressbar(
            length=_STEPS, label="Training", file=sys.stderr, hidden=hidden
        ) as bar:

            def show(run: Run) -> None:
                bar.update(max(0, round(run["progress"] * _STEPS) - bar.pos))

            return client.wait(run, on_progress=show)
    except KeyboardInterrupt:
        client.cancel(run["id"])
        raise Failure(f"Run {run['id']} was cancelled.", INTERRUPTED) from None


def report_run(run: Any) -> None:
    warn(run["warnings"])
    facts = {"run": run["id"], "state": run["state"], "version": run["version"]}
    print_facts(run["model"], facts | {"rows": run["data"].get("rows")} | (run["metrics"] or {}))


@click.command()
@click.argument("name")
@click.argument("file", type=click.File("rb"), required=False)
@role_options
@version_option
@api_options
@json_option
def evaluate(
    name: str, file: IO[bytes] | None, options: dict[str, str], as_json: bool, **named: Any
) -> None:
    """Measure a model on a file, or else on its test set."""
    metrics = connect().evaluate(name, file, **given(named) | options)
    if as_json:
        print_json(metrics)
        return
    warn(metrics.pop("warnings", []))
    print_facts(metrics.pop("model"), metrics)
    for table in filter(None, map(metrics.get, ("per_label", "per_target"))):
        click.echo()
        print_table([{key: it for key, it in row.items() if key != "curve"} for row in table])


COMMANDS = (train, evaluate)
