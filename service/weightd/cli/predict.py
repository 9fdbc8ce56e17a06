"""`weightd predict`: answers for arguments, lines or a file, from the service or an export."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import click

from weightd.cli.arguments import api_options, given, json_option, version_option
from weightd.cli.failure import Failure, connect
from weightd.cli.inputs import body_of, input_lines, is_file
from weightd.cli.terminal import note, print_csv, print_json, print_table, save
from weightd.client.replies import Json, Result

# Fewer rows are answered before a bar could be read.
_ROWS_FOR_PROGRESS = 10_000


@click.command()
@click.argument("name")
@click.argument("inputs", nargs=-1)
@click.option("-f", "--file", type=click.File("rb"), help="A data file, or - for standard input.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV with one value in each cell.")
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write that CSV to a file."
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@version_option
@api_options
@json_option
def predict(
    name: str,
    inputs: tuple[str, ...],
    file: IO[bytes] | None,
    as_csv: bool,
    output: Path | None,
    force: bool,
    version: int | None,
    options: Json,
    as_json: bool,
) -> None:
    """Answer texts, rows of numbers or a file.

    NAME is a model of the service, or an exported .npz file, which needs no service. Each of
    INPUTS is a text, or numbers between commas. Without any, each line of standard input is one.
    """
    form = options.pop("format", None)
    as_csv, as_json = as_csv or form == "csv" or bool(output), as_json or form == "json"
    if form not in (None, "csv", "json") or (as_csv and as_json):
        raise click.UsageError("Choose one format: CSV or JSON.")
    if file and inputs:
        raise click.UsageError("Give inputs or --file, not both.")
    if output and output.is_file() and not force:
        raise Failure(f"{output} exists. --force replaces it.")
    if len(inputs) == 1 and is_file(inputs[0]):
        note(f"{inputs[0]!r} is taken as a text. To send the file, put --file before it.")
    answer = _from_export if _is_export(name) else _from_service
    head, results = answer(name, file, inputs, given({"version": version}) | options)
    results = _with_progress(results, head.pop("rows"))
    if as_json:
        print_json(head | {"results": list(results)})
        return
    # Unless it is asked for, `top` would only bury the answer.
    shown = [{k: v for k, v in r.items() if k != "top" or "top_k" in options} for r in results]
    if not as_csv:
        print_table(shown)
        return
    from weightd.formats.csv_output import flattened, write_csv

    table = write_csv(flattened(shown))
    save(output, table.encode()) if output else print_csv(table)


def _is_export(name: str) -> bool:
    """No model's name has a slash, but one may end in .npz."""
    return "/" in name or (name.endswith(".npz") and is_file(name))


def _from_service(
    name: str, file: IO[bytes] | None, inputs: tuple[str, ...], options: Json
) -> tuple[Json, Iterator[Result]]:
    client = connect()
    if file:
        return client.stream(name, file, **options)
    described = client.describe_inputs(name, options.get("version"))
    return client.stream(name, body_of(inputs or input_lines(), described), **options)


def _from_export(
    path: str, file: IO[bytes] | None, inputs: tuple[str, ...], options: Json
) -> tuple[Json, Iterator[Result]]:
    from weightd.formats.tensors import describe_inputs
    from weightd.model import load

    if "version" in options:
        raise click.UsageError("An export holds one version, so --version does not apply.")
    try:
        model = load(path)
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None
    data: Any = file or body_of(inputs or input_lines(), describe_inputs(model.columns_))
    head, results = model.stream(data, **options)
    return {"model": path} | head, results


def _with_progress(results: Iterable[Result], rows: int) -> Iterator[Result]:
    hidden = rows < _ROWS_FOR_PROGRESS or not sys.stderr.isatty()
    steps = max(1, rows // 200)
    with click.progressbar(
        results, rows, "Predicting", hidden, show_pos=True, file=sys.stderr, update_min_steps=steps
    ) as bar:
        yield from bar


COMMANDS = (predict,)
