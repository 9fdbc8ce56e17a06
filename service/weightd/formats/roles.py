"""Giving the columns of training data their roles, by the caller's options or by their looks."""

import re
from collections.abc import Container
from dataclasses import replace

from weightd.core.dataset import Columns
from weightd.errors import Invalid, listed, quoted
from weightd.formats.column_types import CATEGORIES, NUMBERS, TEXTS, Guess, guess_column
from weightd.formats.header import confirm_header
from weightd.formats.label_cells import written_list
from weightd.formats.table import REPEATED, ROLE_OPTIONS, Table, name_key
from weightd.schema import Json

DEFAULT_SEPARATOR = "|"
#: What downloaded examples are numbered by. It is never an input.
NUMBER_COLUMN = "_number"
#: What replies add to a row, which may be sent back with them.
WHY_COLUMN = "_why"
ADDED_COLUMNS = (NUMBER_COLUMN, "_guess", WHY_COLUMN)
#: The names of columns that mark faults, for `evaluate`.
FAULT_COLUMN = re.compile("(is_?)?(faults?|faulty|anomaly|outlier)")


def named(table: Table, options: Json, option: str) -> list[str]:
    """The columns that an option names, with lists and ranges spelled out."""
    if (given := options.get(option)) is None:
        return []
    found = []
    for entry in [given] if isinstance(given, str) else given:
        parts = [entry] if table.find(entry) or isinstance(given, str) else entry.split(",")
        for part in parts:
            found += _range(table, part) or [table.require(part, f"which `{option}` names")]
    if isinstance(given, str) and len(found) > 1:
        raise Invalid(f"`{option}` takes one column, not {listed(found)}.")
    return list(dict.fromkeys(found))


def _range(table: Table, text: str) -> list[str]:
    """`first:last`, by names or by places from 1, with both ends included."""
    names = table.names

    def place(end: str) -> int | None:
        if found := table.find(end):
            return names.index(found)
        return int(end) - 1 if re.fullmatch(r"[1-9][0-9]{0,8}", end) else None

    for sign in () if table.find(text) else (":", "..", "-"):
        if len(ends := text.split(sign)) <= 2:
            first, last = place(ends[0]), place(ends[-1])
            if first is not None and last is not None and last < len(names):
                return names[first : last + 1]
    return []


def assign_roles(
    table: Table, options: Json, input_type: str | None
) -> tuple[Columns, dict[str, str]]:
    """The roles, and for each column that has none, the reason."""
    confirm_header(table, options)
    left_out = dict.fromkeys(named(table, options, "ignore"), "`ignore` names it")
    answers = answer_roles(table, options, left_out)
    taken = {answers.label, answers.id, answers.group, *answers.targets, *left_out, *ADDED_COLUMNS}
    told = dict.fromkeys(named(table, options, "text_column"), Guess(TEXTS))
    told |= dict.fromkeys(named(table, options, "category_columns"), Guess(CATEGORIES))
    chosen = set(named(table, options, "feature_columns"))
    if clash := taken & told.keys() or {*answers.targets} & {answers.label}:
        raise Invalid(f"The column {listed(clash)} is given two roles.")
    only_told = chosen or ("text_column" in options and input_type != "mixed")
    guesses = {}
    for name in table.names:
        if name in taken:
            continue
        if name in told:
            guesses[name] = told[name]
        elif only_told and name not in chosen:
            left_out[name] = "`text_column` and `feature_columns` do not name it"
        elif table.positional and name in table.block_places:
            guesses[name] = Guess(NUMBERS)
        else:
            guesses[name] = guess_column(table, name, chosen=name in chosen)
    roles = _decide(guesses, told.keys(), input_type, left_out)
    if not any(roles.values()):
        reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in list(left_out.items())[:8])
        raise Invalid(f"The data has no column to learn from. {reasons}".strip())
    if input_type in ("text", "mixed") and not roles[TEXTS]:
        raise Invalid(f"The model takes text, but {listed(guesses)} hold none. Set `text_column`.")
    columns = replace(
        answers, texts=roles[TEXTS], numbers=roles[NUMBERS], categories=roles[CATEGORIES]
    )
    return columns, left_out


def _decide(
    guesses: dict[str, Guess],
    told: Container[str],
    input_type: str | None,
    left_out: dict[str, str],
) -> dict[str, list[str]]:
    """Decide what depends on the other columns and on the model's input type."""
    roles: dict[str, list[str]] = {TEXTS: [], NUMBERS: [], CATEGORIES: []}
    if all(guess.doubt and guess.with_texts is not False for guess in guesses.values()):
        guesses = {name: Guess(it.role) if it.weak else it for name, it in guesses.items()}
    has_texts = any(guess == Guess(TEXTS) for guess in guesses.values())
    wants_texts = input_type in ("text", "mixed") or len(guesses) == 1
    for name, guess in guesses.items():
        written = name not in told and (guess.role == TEXTS or guess == Guess(CATEGORIES))
        if written and wants_texts and not has_texts and input_type != "numeric":
            guess = Guess(TEXTS)
        if guess.doubt and guess.with_texts in (None, has_texts):
            left_out[name] = guess.doubt
        elif input_type == ("numeric" if guess.role == TEXTS else "text"):
            left_out[name] = f"it holds {guess.role}, and the model's input type is {input_type}"
        else:
            roles[guess.role].append(name)
    return roles


def answer_roles(table: Table, options: Json, left_out: dict[str, str]) -> Columns:
    """The label, targets, id and group. Options come first, then columns of the usual names."""
    options_named = {option: named(table, options, option) for option in ROLE_OPTIONS}
    claimed = {*left_out, *(name for names in options_named.values() for name in names)}

    keys = {name: name_key(REPEATED.sub(r"\1", name)) for name in table.names}

    def usual(pattern: str) -> list[str]:
        matching = [name for name, key in keys.items() if re.fullmatch(pattern, key)]
        return [name for name in matching if name not in claimed]

    labels, targets = options_named["label_column"], options_named["target_column"]
    usual_labels, usual_targets = usual("labels?"), usual(r"target\d*")
    if not labels and not targets:
        labels, targets = (usual_labels[:1], []) if usual_labels else ([], usual_targets)
        for name in usual_labels[:2] or usual_targets:
            if repeated := REPEATED.fullmatch(name):
                table.require(repeated[1], "which holds the answers")
    for name in {*usual_labels, *usual_targets} - {*labels, *targets}:
        left_out[name] = "it holds answers, which must not be an input"
    if not (labels or targets or "feature_columns" in options):
        marks = usual(FAULT_COLUMN.pattern)
        left_out |= dict.fromkeys(marks, "it marks faults, which must not be an input")
    label = next(iter(labels), None)
    id_name = next(iter(options_named["id_column"] or usual("id")), None)
    group = next(iter(options_named["group_column"]), None)
    if id_name and not group and not ids_replace(table, options) and _repeats(table, id_name):
        group = id_name
        table.notes.append(
            f"The ids in {quoted(id_name)} repeat, so they name groups, and every row counts. "
            "To keep only the last row of each id, name the column in `id_column`."
        )
    return Columns(
        label=label,
        multi_label=label is not None and _is_multi_label(table, label, options),
        targets=targets,
        id=id_name,
        group=group,
    )


def ids_replace(table: Table, options: Json) -> bool:
    """Whether the caller said that these are ids, so that a later row replaces one with its id."""
    return "id_column" in options or "id" in table.attached


def _repeats(table: Table, name: str) -> bool:
    ids = [str(cell) for cell in table.values(name) if cell not in (None, "")]
    return len(set(ids)) < len(ids)


def _is_multi_label(table: Table, name: str, options: Json) -> bool:
    if "label_separator" in options:
        return True
    joined, cells = name_key(name) != "label", table.distinct(name)
    if any(isinstance(cell, list) for cell in cells):
        return True
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    if texts and all(written_list(text) is not None for text in texts):
        return True
    return joined and any(DEFAULT_SEPARATOR in text for text in texts)
