"""Commands that correct a trained model: teaching rows, and changing or erasing stored ones."""

from typing import IO, Any

import click

from weightd.cli.arguments import api_options, given, json_option, role_options
from weightd.cli.failure import connect
from weightd.cli.inputs import numbers_in
from weightd.cli.terminal import print_facts, print_json, print_table, warn
from weightd.cli.train import report_run


@click.command()
@click.argument("name")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--text", help="One text, in place of a file.")
@click.option("--vector", help="One row of numbers between commas, in place of a file.")
@click.option("--label", "labels", multiple=True, help="That row's label. Repeat it for a list.")
@click.option("--target", "targets", multiple=True, type=float, help="That row's target.")
@click.option("--id", "row_id", help="That row's id, by which `forget` finds it.")
@role_options
@api_options
@json_option
def learn(
    name: str,
    file: IO[bytes] | None,
    text: str | None,
    vector: str | None,
    labels: tuple[str, ...],
    targets: tuple[float, ...],
    row_id: str | None,
    options: dict[str, str],
    as_json: bool,
    **named: Any,
) -> None:
    """Teach the rows of a file, or one row, as one update."""
    if len(given({"file": file, "text": text, "vector": vector})) != 1:
        raise click.UsageError("Give one of FILE, --text and --vector.")
    answers = given({"label": _one_or_list(labels), "target": _one_or_list(targets), "id": row_id})
    if file and answers:
        raise click.UsageError("A file holds its own labels, targets and ids.")
    row = given({"text": text, "vector": vector and numbers_in(vector)}) | answers
    reply = connect().learn(name, file or row, **given(named) | options)
    if as_json:
        print_json(reply)
        return
    warn(reply["warnings"])
    facts = {"version": reply["version"], "update": reply["updates"], "learned": reply["learned"]}
    facts |= given({"new labels": ", ".join(map(str, reply["new_labels"])) or None})
    print_facts(name, facts | {"error before": reply["error"]})


def _one_or_list(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


@click.command()
@click.argument("name")
@click.option("--update", type=int, help="Take back this update alone.")
@click.option("--to", type=int, help="Take back every update after this one.")
@json_option
def undo(name: str, as_json: bool, **options: Any) -> None:
    """Take back the last update that `learn` made."""
    reply = connect().undo(name, **given(options))
    if as_json:
        print_json(reply)
        return
    warn(_run_notes(reply.get("run", {})))
    print_facts(name, {"version": reply["version"] or "none", "updates": reply["updates"]})


@click.command()
@click.argument("name")
@click.argument("ids", nargs=-1)
@click.option("--number", "numbers", multiple=True, type=int, help="A row's `_number`.")
@click.option("--dry-run", is_flag=True, help="Show what would be erased, and change nothing.")
@json_option
def forget(
    name: str, ids: tuple[str, ...], numbers: tuple[int, ...], dry_run: bool, as_json: bool
) -> None:
    """Erase rows for good, with all that was learned from them."""
    if not ids and not numbers:
        raise click.UsageError("Give the IDS of the rows to erase, or --number.")
    reply: Any = connect().forget(name, ids, numbers, dry_run=dry_run)
    if as_json:
        print_json(reply)
        return
    warn(_run_notes(reply))
    facts = {"would be erased" if dry_run else "erased": reply["forgotten"]}
    lists = "unknown_ids", "unknown_numbers", "deleted_versions", "repaired_versions"
    facts |= {key: ", ".join(map(str, reply[key])) for key in lists if reply[key]}
    print_facts(name, facts | {key: reply.get(key) for key in ("version", "erasure")})
    if dry_run:
        click.echo()
        print_table(reply["examples"])


def _run_notes(run: Any) -> list[str]:
    return [*run.get("warnings", ()), *filter(None, [run.get("error")])]


@click.command()
@click.argument("name")
@click.argument("renames", metavar="[OLD=NEW]...", nargs=-1)
@click.option("--rename", "pairs", nargs=2, multiple=True, help="OLD NEW, if one of them has a =.")
@click.option("--retire", multiple=True, help="A label to give up. Its rows no longer count.")
@json_option
def relabel(
    name: str,
    renames: tuple[str, ...],
    pairs: tuple[tuple[str, str], ...],
    retire: tuple[str, ...],
    as_json: bool,
) -> None:
    """Rename, merge or retire labels, and train a version with the new ones."""
    if any(rename.count("=") != 1 for rename in renames) or not (renames or pairs or retire):
        raise click.UsageError("Give OLD=NEW, --rename OLD NEW or --retire LABEL.")
    changes: list[Any] = [rename.split("=") for rename in renames]
    changes += [*pairs, *((label, None) for label in retire)]
    if len(labels := dict(changes)) < len(changes):
        raise click.UsageError("Each old label can be named only once.")
    (print_json if as_json else report_run)(connect().relabel(name, labels))


COMMANDS = (learn, undo, forget, relabel)
