"""Which rows still count when later ones replace or correct them."""

from typing import Any

import numpy as np

from weightd.core.arrays import Flags, Longs, Longs2D
from weightd.core.compiled import kernel, step
from weightd.core.dataset import Dataset
from weightd.core.identity import input_keys, row_bytes
from weightd.core.labels import spelling

#: A row's keys are hashes, good within one process. 0 stands for no id, or no answer.
INPUT, ID, ANSWER = range(3)
# Equal to no answer's key, as those are odd.
_SEVERAL = 2


def keys_of(data: Dataset) -> Longs2D:
    """Rows × (input, id, answer)."""
    keys = np.zeros((len(data), 3), np.int64)
    keys[:, INPUT] = input_keys(data)
    # Ids that name groups, such as subjects that were measured several times, replace nothing.
    if data.ids and not (data.columns.id and data.columns.id == data.columns.group):
        keys[:, ID] = list(map(_label_key, data.ids))
    if data.labels:
        keys[:, ANSWER] = list(map(_label_key, data.labels))
    elif data.targets is not None:
        keys[:, ANSWER] = [hash(row) | 1 for row in row_bytes(data.targets)]
        keys[np.isnan(data.targets).any(axis=1), ANSWER] = 0
    return keys


def overruled(data: Dataset, taught: Flags) -> Flags:
    """For rows in the order of their arrival, which no longer count."""
    return overruled_after(np.empty((0, 3), np.int64), keys_of(data), taught)


@step
def _slot(table: Longs, keys: Longs2D, column: int, key: int) -> int:
    """Where a hash table of rows has one with this key, or else where that belongs."""
    slot = (key >> 1) & (len(table) - 1)
    while table[slot] >= 0 and keys[table[slot], column] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@step
def _differ(answer: int, other: int) -> bool:
    return other != 0 and answer != 0 and answer != other


@step
def _replaces(keys: Longs2D, later: int, answer: int) -> bool:
    """Whether the `later` row with an id, if any, replaces one that has this answer."""
    return later >= 0 and (answer == 0 or keys[later, ANSWER] != 0)


@kernel
def overruled_after(earlier: Longs2D, keys: Longs2D, taught: Flags) -> Flags:
    """Flags for `earlier` rows and then for new ones, set where a new row overrules them.

    A taught answer overrules every other answer for its input, also from a later export that still
    has the mistake. Otherwise a row overrules those before it with its id, unless it lacks an
    answer that they have. What is overruled stays so, and thus it does not matter whether rows are
    judged together or one by one.
    """
    size = 256
    while size < 2 * len(keys):
        size *= 2
    stale = np.zeros(len(earlier) + len(keys), np.bool_)
    lessons = np.full(size, -1, np.int64)
    for row in range(len(keys)):
        slot = _slot(lessons, keys, INPUT, keys[row, INPUT])
        if keys[row, ANSWER] and taught[row]:
            lessons[slot] = row
        elif keys[row, ANSWER] and lessons[slot] >= 0:
            stale[len(earlier) + row] = keys[lessons[slot], ANSWER] != keys[row, ANSWER]
    # From the last row back: the answer that was taught later for each input, and the ids in use.
    answers, ids = np.zeros(size, np.int64), np.full(size, -1, np.int64)
    for row in range(len(keys) - 1, -1, -1):
        place, slot = len(earlier) + row, _slot(lessons, keys, INPUT, keys[row, INPUT])
        corrected = _differ(keys[row, ANSWER], answers[slot])
        if keys[row, ANSWER] and taught[row]:
            answers[slot] = _SEVERAL if corrected else keys[row, ANSWER]
        if keys[row, ID] and not stale[place]:
            slot = _slot(ids, keys, ID, keys[row, ID])
            stale[place] = _replaces(keys, ids[slot], keys[row, ANSWER])
            if not stale[place]:
                ids[slot] = row
        stale[place] |= corrected
    for row in range(len(earlier)):
        slot = _slot(lessons, keys, INPUT, earlier[row, INPUT])
        stale[row] = _differ(earlier[row, ANSWER], answers[slot])
        if earlier[row, ID]:
            later = ids[_slot(ids, keys, ID, earlier[row, ID])]
            stale[row] |= _replaces(keys, later, earlier[row, ANSWER])
    return stale


def _label_key(label: Any) -> int:
    if label is None:
        return 0
    if isinstance(label, list):
        return hash(frozenset(map(spelling, label))) | 1
    return hash(spelling(label)) | 1
