"""Which stored rows are in the pool: those without an answer whose input no other row answers.

Labelling a row deletes nothing, so it comes back if the lesson or the upload is taken back.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Columns, Dataset, inputs_only, with_answer
from weightd.core.identity import input_keys
from weightd.core.labels import Relabel
from weightd.core.online.replay_buffer import Stored, among
from weightd.engine.reading import conformed
from weightd.engine.training_set import relabelled
from weightd.errors import Invalid
from weightd.limits import Limits


class Pool(NamedTuple):
    #: In the order of their numbers, with the rows that lessons have answered.
    parts: list[Stored]
    #: The numbers of those.
    taught: Longs

    def open_parts(self) -> list[Stored]:
        return [
            own
            for part in self.parts
            for own in _without(part, np.isin(part.row_numbers, self.taught))
        ]


def pool_of(
    pooled: Iterable[Stored],
    learned: Sequence[Stored],
    rules: Sequence[Relabel],
    cleared: Longs,
    columns: Columns,
    limits: Limits,
) -> Pool:
    """`learned` are the training set and the lessons, before the `rules` relabel them."""
    counting, parts = list(relabelled(learned, rules)), list(pooled)
    asked = [part for part in counting if part.data.columns.label or part.data.columns.targets]
    left = [own for part in asked for own in _without(part, with_answer(part.data))]
    left += relabelled(learned, rules, retired=True)
    keys = [_keys(part.data, columns, limits) for part in parts]
    stored = _joined(keys)
    for part in left:
        # A row whose label was retired may have come from the pool, which then has it again.
        gone = np.isin(_keys(part.data, columns, limits), stored) | np.isin(
            part.row_numbers, cleared
        )
        for own in _without(part, gone):
            parts.append(own)
            keys.append(_keys(own.data, columns, limits))
    by_uploads, by_lessons = (
        _joined(
            _keys(part.data, columns, limits)[with_answer(part.data)]
            for part in (asked if parts else ())
            if part.taught == taught
        )
        for taught in (False, True)
    )
    pairs = list(zip(parts, keys, strict=True))
    kept = [
        own for part, own_keys in pairs for own in _without(part, np.isin(own_keys, by_uploads))
    ]
    taught = _joined(part.row_numbers[np.isin(own_keys, by_lessons)] for part, own_keys in pairs)
    return Pool(_in_order(kept), taught)


def without_answer(part: Stored, rules: Sequence[Relabel]) -> Flags:
    """The rows that have a column of answers, but none in it or only a retired label."""
    if not (part.data.columns.label or part.data.columns.targets):
        return np.zeros(len(part.row_numbers), np.bool_)
    retired = _joined(own.row_numbers for own in relabelled([part], rules, retired=True))
    return ~with_answer(part.data) | np.isin(part.row_numbers, retired)


def as_inputs(parts: Iterable[Stored], columns: Columns, limits: Limits) -> Iterator[Stored]:
    """The rows in the input columns of `columns`, without those that have none of them."""
    for part in parts:
        try:
            data = conformed(inputs_only(part.data), columns.without_answers(), limits)
        except Invalid:
            continue
        yield part._replace(data=data)


def _keys(data: Dataset, columns: Columns, limits: Limits) -> Longs:
    fitting = next(as_inputs([Stored(data, np.empty(0, np.int64), False)], columns, limits), None)
    return input_keys(data if fitting is None else fitting.data)


def _joined(arrays: Iterable[Longs]) -> Longs:
    return np.concatenate([np.empty(0, np.int64), *arrays])


def _without(part: Stored, gone: Flags) -> Iterable[Stored]:
    return among([part], part.row_numbers[~gone]) if gone.any() else [part]


def _in_order(parts: list[Stored]) -> list[Stored]:
    """Parts of different sources can interleave, and are cut where they do."""
    firsts = np.sort([part.row_numbers[0] for part in parts])
    pieces = []
    for part in parts:
        cuts = np.unique([*part.row_numbers.searchsorted(firsts), len(part.row_numbers)]).tolist()
        spans = list(map(slice, cuts[:-1], cuts[1:], strict=True))
        whole = len(spans) == 1
        pieces += (
            [part]
            if whole
            else [Stored(part.data.take(s), part.row_numbers[s], False) for s in spans]
        )
    return sorted(pieces, key=lambda piece: piece.row_numbers[0])
