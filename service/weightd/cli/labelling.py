"""Commands for the labelling loop, and for looking at stored rows and their groups."""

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
from weightd.cli.failure import connect
from weightd.cli.terminal import note, print_csv, print_facts, print_json, print_table, warn
from weightd.client.replies import Json

_csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")


@click.command()
@click.argument("name")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--clear", is_flag=True, help="Empty the pool instead.")
@pairs_option("-i", "--input", about="An input setting, such as encoder=minilm.")
@role_options
@api_options
@json_option
def pool(
    name: str,
    file: IO[bytes] | None,
    clear: bool,
    input: dict[str, str],
    options: Json,
    as_json: bool,
    **named: Any,
) -> None:
    """Store a file's rows as rows to label. The model is created if needed."""
    if clear == (file is not None):
        raise click.UsageError("Give either FILE or --clear.")
    if clear:
        connect().clear_pool(name)
        note("The pool is empty.")
        return
    reply = connect().add_to_pool(name, file, typed(input), **given(named) | options)
    if as_json:
        print_json(reply)
        return
    warn(reply["warnings"])
    inputs = (
        column for role in ("texts", "numbers", "categories") for column in reply["columns"][role]
    )
    print_facts(name, {"rows added": reply["rows"], "inputs": ", ".join(inputs)})


@click.command()
@click.argument("name")
@click.option("--limit", default=20, show_default=True, type=click.IntRange(1))
@click.option("--labeller", help="Your name, which frees the rows suggested to you before.")
@_csv_option
@json_option
def suggestions(name: str, limit: int, as_csv: bool, as_json: bool, **options: Any) -> None:
    """List rows to label next. Add their labels to the CSV, and `learn` it."""
    _print_rows(
        "suggestions", connect().suggestions(name, limit, **given(options)), as_csv, as_json
    )


@click.command()
@click.argument("name")
@click.argument("numbers", nargs=-1, required=True, type=int)
@click.option("--undo", is_flag=True, help="Let the rows be suggested again.")
def skip(name: str, numbers: tuple[int, ...], undo: bool) -> None:
    """Stop suggesting the rows with these numbers."""
    connect().skip(name, numbers, undo)


@click.command()
@click.argument("name")
@click.option("--limit", default=20, show_default=True, type=click.IntRange(1))
@_csv_option
@json_option
def suspects(name: str, limit: int, as_csv: bool, as_json: bool) -> None:
    """List rows whose label is probably wrong. `learn` them with the right one."""
    _print_rows("suspects", connect().suspects(name, limit), as_csv, as_json)


@click.command()
@click.argument("name")
@click.option("--count", type=int, help="How many topics to find.")
@click.option("--novel", is_flag=True, help="Only of the rows that the model finds novel.")
@json_option
def topics(name: str, as_json: bool, **options: Any) -> None:
    """Group the pool's rows."""
    _print_groups("topic", connect().topics(name, **given(options)), as_json)


@click.command()
@click.argument("name")
@version_option
@json_option
def clusters(name: str, as_json: bool, **options: Any) -> None:
    """List the clusters of a map or an ART network."""
    _print_groups("cluster", connect().clusters(name, **given(options)), as_json)


@click.command()
@click.argument("name")
@click.option("--source", help="Only rows of `train`, `learn`, `test` or the `pool`.")
@click.option("--contains", help="Only rows with this in a text or a category.")
@click.option("--topic", type=int, help="Only rows in this one of the latest topics.")
@click.option("--cluster", type=int, help="Only rows in this cluster.")
@click.option("--limit", type=click.IntRange(1), help="If absent, 20 in a table and else all.")
@api_options
@_csv_option
@json_option
def examples(
    name: str, limit: int | None, options: Json, as_csv: bool, as_json: bool, **named: Any
) -> None:
    """List stored rows."""
    limit = limit or (None if as_csv or as_json else 20)
    rows = connect().examples(name, **{"limit": limit} | given(named) | options)
    _print_rows("examples", rows, as_csv, as_json)


@click.command()
@click.argument("name")
@click.argument("max_rows", type=click.IntRange(0))
def capture(name: str, max_rows: int) -> None:
    """Keep up to so many unsure, novel and random inputs in the pool; 0 for none."""
    connect().update(name, capture={"max_rows": max_rows} if max_rows else None)
    note(f"Up to {max_rows:,} inputs are kept." if max_rows else "No more inputs are kept.")


def _print_rows(key: str, rows: list[Json], as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    if as_json:
        print_json({key: rows})
    elif as_csv:
        from weightd.formats.csv_output import write_csv

        print_csv(write_csv(rows))
    else:
        print_table(rows)


def _print_groups(key: str, groups: list[Json], as_json: bool) -> None:
    if as_json:
        print_json({f"{key}s": groups})
        return

    def line(group: Json) -> Json:
        columns = [f"{it['feature']} {it['mean']:.4g}" for it in group.get("profile", ())[:3]]
        words = [it["term"] for it in group.get("terms", ())[:6]]
        known = {it["feature"] for it in group.get("profile", ())}
        marks = [word for word in words if word not in known] + columns
        return {key: group[key], "size": group["size"], "set apart by": ", ".join(marks)}

    print_table(list(map(line, groups)))


COMMANDS = (pool, suggestions, skip, suspects, topics, clusters, examples, capture)
