"""Giving the columns of training data their roles, by the caller's options or by their looks."""

import re
from dataclasses import replace

from weightd.core.dataset import Columns
from weightd.errors import Invalid, listed, quoted
from weightd.formats.column_types import CATEGORIES, NUMBERS, TEXTS, Guess, guess_column
from weightd.formats.table import Table, name_key
from weightd.schema import Json

DEFAULT_SEPARATOR = "|"
#: What downloaded examples are numbered by. It is never an input.
NUMBER_COLUMN = "_number"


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
    left_out = dict.fromkeys(named(table, options, "ignore"), "`ignore` names it")
    answers = _answer_columns(table, options, left_out)
    taken = {answers.label, answers.id, answers.group, *answers.targets, *left_out, NUMBER_COLUMN}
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
            guess = guess_column(table, name)
            guesses[name] = Guess(guess.role) if name in chosen else guess
    roles = _settle(guesses, input_type, left_out)
    if not any(roles.values()):
        reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in list(left_out.items())[:8])
        raise Invalid(f"The data has no column to learn from. {reasons}".strip())
    if input_type in ("text", "mixed") and not roles[TEXTS]:
        raise Invalid(f"The model takes text, but {listed(guesses)} hold none. Set `text_column`.")
    columns = replace(
        answers, texts=roles[TEXTS], numbers=roles[NUMBERS], categories=roles[CATEGORIES]
    )
    return columns, left_out


def _settle(
    guesses: dict[str, Guess], input_type: str | None, left_out: dict[str, str]
) -> dict[str, list[str]]:
    """Decide what depends on the other columns and on the model's input type."""
    roles: dict[str, list[str]] = {TEXTS: [], NUMBERS: [], CATEGORIES: []}
    has_texts = any(guess == Guess(TEXTS) for guess in guesses.values())
    wants_texts = input_type in ("text", "mixed") or len(guesses) == 1
    for name, guess in guesses.items():
        written = guess.role == TEXTS or guess == Guess(CATEGORIES)
        if written and wants_texts and not has_texts and input_type != "numeric":
            guess = Guess(TEXTS)
        if guess.doubt and guess.with_texts in (None, has_texts):
            left_out[name] = guess.doubt
        elif input_type == ("numeric" if guess.role == TEXTS else "text"):
            left_out[name] = f"it holds {guess.role}, and the model's input type is {input_type}"
        else:
            roles[guess.role].append(name)
    return roles


def _answer_columns(table: Table, options: Json, left_out: dict[str, str]) -> Columns:
    """The label, targets, id and group. Options come first, then columns of the usual names."""
    options_named = {option: named(table, options, option) for option in _ROLE_OPTIONS}
    claimed = {*left_out, *(name for names in options_named.values() for name in names)}

    def usual(pattern: str) -> list[str]:
        matching = [name for name in table.names if re.fullmatch(pattern, name_key(name))]
        return [name for name in matching if name not in claimed]

    labels, targets = options_named["label_column"], options_named["target_column"]
    usual_labels, usual_targets = usual("labels?"), usual(r"target\d*")
    if not labels and not targets:
        labels, targets = (usual_labels[:1], []) if usual_labels else ([], usual_targets)
    for name in {*usual_labels, *usual_targets} - {*labels, *targets}:
        left_out[name] = "it holds answers, which must not be an input"
    label = next(iter(labels), None)
    return Columns(
        label=label,
        multi_label=label is not None and _is_multi_label(table, label, options),
        targets=targets,
        id=next(iter(options_named["id_column"] or usual("id")), None),
        group=next(iter(options_named["group_column"]), None),
    )


_ROLE_OPTIONS = (
    *("label_column", "target_column", "id_column", "group_column"),
    *("text_column", "category_columns"),
)


def _is_multi_label(table: Table, name: str, options: Json) -> bool:
    if "label_separator" in options:
        return True
    joined = name_key(name) != "label"
    if not joined and table.from_file and str(getattr(table.column(name), "type", "")) == "string":
        return False
    return any(
        isinstance(cell, list) or (joined and isinstance(cell, str) and DEFAULT_SEPARATOR in cell)
        for cell in table.values(name)
    )
