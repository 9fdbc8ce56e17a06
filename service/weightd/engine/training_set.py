"""Which stored rows count: after relabelling, in the right columns, and not overruled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from weightd.core.arrays import Flags, Longs
from weightd.core.common.classification.label_sets import label_sets
from weightd.core.dataset import Columns, Dataset
from weightd.core.labels import Label, Relabel, new_labels, spelling
from weightd.core.network import Network
from weightd.core.online.corrections import ID, INPUT, keys_of, overruled
from weightd.core.online.replay_buffer import Stored, among, joined
from weightd.engine.reading import conformed
from weightd.errors import Conflict, Invalid, listed
from weightd.limits import Limits

_MOST_WARNINGS = 50


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """What a run trains on: rows, their example numbers, and which were taught."""

    data: Dataset
    examples: Longs
    taught: Flags | None
    warnings: list[str]


def relabelled(
    parts: Iterable[Stored], rules: Sequence[Relabel], retired: bool = False
) -> Iterator[Stored]:
    """The rows with their new labels, or else just the `retired` ones, which have none left."""
    for part in parts:
        cells, gone = part.data.labels, np.zeros(len(part.row_numbers), np.bool_)
        if rules and cells is not None:
            names = list(cells)
            for rule in rules:
                count = (
                    len(names)
                    if rule.before is None
                    else part.row_numbers.searchsorted(rule.before)
                )
                names[:count] = [renamed(cell, [rule]) for cell in names[:count]]
            gone[:] = [
                new is None and old is not None for new, old in zip(names, cells, strict=True)
            ]
            part = part._replace(data=replace(part.data, labels=names))
        if retired or gone.any():
            yield from among([part], part.row_numbers[gone == retired])
        else:
            yield part


def new_name(label: Label, rules: Sequence[Relabel]) -> Label | None:
    """What the rules make of a label of rows that were there before them all."""
    name: Label | None = label
    for rule in rules:
        name = None if name is None else rule.labels.get(spelling(name), name)
    return name


def renamed(
    cell: Label | list[Label] | None, rules: Sequence[Relabel]
) -> Label | list[Label] | None:
    if not rules or cell is None:
        return cell
    if not isinstance(cell, list):
        return new_name(cell, rules)
    names = (new_name(label, rules) for label in cell)
    return list({spelling(name): name for name in names if name is not None}.values())


def without_skipped(parts: Iterable[Stored], skipped: list[list[int]]) -> Iterator[Stored]:
    """`skipped` has rising ranges of the taught rows to leave out."""
    edges = np.array(skipped, np.int64).ravel()
    for part in parts:
        if part.taught and len(edges):
            yield from among(
                [part], part.row_numbers[edges.searchsorted(part.row_numbers, "right") % 2 == 0]
            )
        else:
            yield part


def conforming(
    parts: Iterable[Stored], columns: Columns, limits: Limits, warnings: list[str]
) -> Iterator[Stored]:
    """The rows in the roles of `columns`. Taught ones that cannot take them get a warning."""
    for part in parts:
        try:
            yield part._replace(data=conformed(part.data, columns, limits))
        except Invalid as error:
            if not part.taught:
                raise Invalid(f"Some stored rows do not fit the others: {error}") from None
            warn_of_misfits(error, warnings)


def warn_of_misfits(error: Exception, warnings: list[str]) -> None:
    warning = f"Some taught rows do not fit this version, and stay stored but unused: {error}"
    if warning not in warnings and len(warnings) < _MOST_WARNINGS:
        warnings.append(warning)


def refuse_reused_ids(stored: Iterable[Stored], data: Dataset) -> None:
    """New rows whose column `id` was only guessed may just be numbered from 1 again."""
    inputs: dict[int, int] = {}
    for part in stored:
        if part.data.ids and part.data.columns.inputs == data.columns.inputs:
            inputs.update(keys_of(part.data)[:, [ID, INPUT]].tolist())
    keys = keys_of(data)[:, [ID, INPUT]].tolist()
    rows = [row for row, (id, key) in enumerate(keys) if id and inputs.setdefault(id, key) != key]
    if rows and data.ids:
        name = data.columns.id or "id"
        raise Conflict(
            f"Rows that have the id of an earlier row with other inputs: {len(rows):,}, such as "
            f"{listed((data.ids[row] for row in rows), 3)}. Set the option id_column={name} to "
            f"replace the earlier rows, or ignore={name} to keep both."
        )


def assemble(stored: Iterable[Stored], kind: type[Network], limits: Limits) -> TrainingRows:
    """The rows that count, of a training set and the taught rows, given in order of arrival."""
    if not (parts := list(stored)):
        raise Conflict(
            "The file or the request is empty, and the model has no stored examples. Send data."
        )
    columns = next((part for part in parts if not part.taught), parts[-1]).data.columns
    warnings: list[str] = []
    parts = list(conforming(parts, columns, limits, warnings))
    data, row_numbers, taught = joined(parts)
    if (data.ids or taught.any()) and (stale := overruled(data, taught)).any():
        warning = (
            f"Rows that a correction or a later row with the same id overrules: {stale.sum():,}."
        )
        warnings.append(warning)
        kept = np.flatnonzero(~stale)
        data, row_numbers, taught = data.take(kept), row_numbers[kept], taught[kept]
    if (usable := kind.trainable(data)) is not None and usable.any() and not usable.all():
        noun = "label" if data.labels is not None else "target"
        warnings.append(
            f"Rows without a {noun} are stored, but not trained on: {(~usable).sum():,}."
        )
        kept = np.flatnonzero(usable)
        data, row_numbers, taught = data.take(kept), row_numbers[kept], taught[kept]
    if taught.any() and (uploaded := labels_of(part.data for part in parts if not part.taught)):
        lessons = labels_of([data.take(np.flatnonzero(taught))])
        if only_taught := new_labels(lessons, uploaded):
            warnings.append(
                f"Only taught rows have the labels {listed(only_taught)}. If uploads call "
                "them something else, `relabel` renames them."
            )
    return TrainingRows(data, row_numbers, taught if taught.any() else None, warnings)


def labels_of(parts: Iterable[Dataset]) -> list[Label]:
    """Every label of every row."""
    return [label for data in parts for cell in label_sets(data.labels or []) for label in cell]
