"""The rows of a `learn` call: reading and judging them, and refusing labels that look mistyped."""

from dataclasses import replace
from typing import Any

import numpy as np
from marshmallow import Schema

from weightd.core.common.classification.label_sets import label_sets
from weightd.core.dataset import Columns, Dataset, concatenate, with_answer
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.labels import Label, new_labels, spelling, spellings
from weightd.core.network import Network
from weightd.engine.answering import annotated
from weightd.engine.options import kind_options
from weightd.engine.reading import (
    answer_columns,
    in_roles,
    left_out_warnings,
    respelled,
    role_options,
    unused_columns,
)
from weightd.engine.training_set import labels_of
from weightd.errors import Invalid, quoted, suggestion
from weightd.formats.label_cells import label_key
from weightd.formats.roles import WHY_COLUMN, answer_roles
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json, choice

_SCALING_ROWS = 8


class LearnOptions(Schema):
    new_labels = choice(
        "distinct",
        "Which labels may be new: those that look like no other, all, or none.",
        *("distinct", "accept", "reject"),
    )
    novel = choice("learn", "`skip` neither learns nor stores novel rows.", "learn", "skip")


def read_and_predict(
    network: Network, table: Table, options: Json, defaults: Json, limits: Limits
) -> tuple[Json, Dataset | None]:
    """The reply, with the network's answers before it learns, and the rows to learn, if any."""
    data, warnings = _read_lesson(network, table, options, limits)
    own = kind_options(network, defaults, {}, warnings).deciding()
    judged = annotated(network, data, network.results(data, own))
    learned = [not (options["novel"] == "skip" and result.get("novel")) for result in judged]
    results = [result | {"learned": it} for result, it in zip(judged, learned, strict=True)]
    reply: Json = {"error": None, "learned": sum(learned), "results": results}
    data = data if all(learned) else data.take(np.flatnonzero(learned))
    reply |= {"new_labels": new_labels(labels_of([data]), network.labels), "warnings": warnings}
    return reply, data if any(learned) else None


def blank_network(
    kind: str, data: Dataset, settings: Json, options: Json, limits: Limits
) -> tuple[Network, Json]:
    """A network for a first lesson of these rows, and the options with which it takes them all."""
    policy = "accept" if options["new_labels"] == "accept" else "distinct"
    data = _with_checked_labels(data, [], policy)
    job = make_job(kind, data, settings["params"], settings["input"], limits)
    return KINDS[kind].blank(job), options | {"new_labels": "accept", "novel": "learn"}


def first_lesson_from_pool(
    kind: str, table: Table, options: Json, pooled: Columns, limits: Limits
) -> Dataset:
    """The rows that a blank network is made for: the lesson's, in the pool's columns."""
    answers = answer_roles(table, role_options(options), {})
    columns = replace(
        pooled, label=answers.label, multi_label=answers.multi_label, targets=answers.targets
    )
    data = _answered(table, in_roles(table, columns, options, limits))
    if not (columns.numbers and KINDS[kind].refits and len(data) < _SCALING_ROWS):
        return data
    # So few rows cannot scale numbers. With zeros they give their size, until the first refit.
    first = data.take(np.zeros(1, np.int64))
    return concatenate([data, replace(first, numbers=np.zeros_like(first.numbers))])


def _read_lesson(
    network: Network, table: Table, options: Json, limits: Limits
) -> tuple[Dataset, list[str]]:
    """The rows in the network's columns, and warnings."""
    columns = answer_columns(network.features.columns, network.labels)
    left_out = unused_columns(table, columns, options)
    if not columns.label and (label := table.find("label")):
        left_out[label] = "the version was trained without labels"
    data = respelled(in_roles(table, columns, options, limits), network.labels)
    data = _with_checked_labels(data, network.labels, options["new_labels"])
    warnings, answered = left_out_warnings(left_out) + table.warnings, _answered(table, data)
    if left := len(data) - len(answered):
        warnings.append(f"{left:,} of the suggested rows have no answer, and stay in the pool.")
    return answered, warnings


def _answered(table: Table, data: Dataset) -> Dataset:
    """People leave some suggestions blank. In other data, a blank answer is a mistake."""
    rows = np.flatnonzero(with_answer(data))
    return data.take(rows) if WHY_COLUMN in table.cells and len(rows) else data


def _with_checked_labels(data: Dataset, known: list[Label], policy: str) -> Dataset:
    """The rows with their new labels trimmed. `policy` is the option `new_labels`."""
    spelled = set(spellings(known))
    if all(spelling(label) in spelled for cell in label_sets(data.labels or []) for label in cell):
        return data
    by_key = {label_key(label): label for label in spelled}

    def checked(row: int, label: Any) -> Any:
        if isinstance(label, list):
            return list(dict.fromkeys(checked(row, each) for each in label))
        if isinstance(label, str) and label not in spelled and not (label := label.strip()):
            raise Invalid(f"Row {row}: the label is blank.")
        if label is None or (name := spelling(label)) in spelled:
            return label
        new = f"Row {row}: the label {quoted(label)} is new"
        if policy == "reject":
            raise Invalid(f"{new}, and new_labels=reject. {suggestion(name, map(spelling, known))}")
        if (near := by_key.setdefault(label_key(name), name)) != name and policy != "accept":
            raise Invalid(
                f"{new}, but looks like {quoted(near)}. Send that one, or set new_labels=accept."
            )
        return label

    return replace(data, labels=[checked(*cell) for cell in enumerate(data.labels or (), 1)])
