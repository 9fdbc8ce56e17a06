"""Which rows still count when later ones replace or correct them."""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from service.core.arrays import Array, Flags, Hashes
from service.core.dataset import Dataset
from service.core.labels import spelling

#: A row's keys are hashes, good within one process. 0 stands for no id, or no answer.
INPUT, ID, ANSWER = range(3)


def keys_of(data: Dataset) -> Array:
    """Rows × (input, id, answer)."""
    keys = np.zeros((len(data), 3), np.int64)
    keys[:, INPUT] = np.fromiter(map(hash, _inputs(data)), np.int64, len(data))
    if data.ids:
        keys[:, ID] = list(map(_label_key, data.ids))
    if data.labels:
        keys[:, ANSWER] = list(map(_label_key, data.labels))
    elif data.targets is not None:
        keys[:, ANSWER] = list(map(hash, _row_bytes(data.targets)))
    return keys


def fingerprints(data: Dataset) -> Hashes:
    """A hash of each row's input that is the same in every process and release."""
    digests = [
        blake2b(numbers + orjson.dumps(cells), digest_size=8).digest()
        for numbers, *cells in _inputs(data)
    ]
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def overruled(keys: Array, taught: Flags) -> Flags:
    """For rows in the order of their arrival, which no longer count.

    The last answer that was taught for an input overrules every other answer for it, also from a
    later export that still has the mistake. Of the remaining rows with one id, the last counts.
    """
    stale = np.zeros(len(keys), np.bool_)
    answered = keys[:, ANSWER] != 0
    if len(lessons := keys[taught & answered][::-1]):
        inputs, last = np.unique(lessons[:, INPUT], return_index=True)
        place = np.searchsorted(inputs, keys[:, INPUT]).clip(max=len(inputs) - 1)
        contradicts = lessons[last[place], ANSWER] != keys[:, ANSWER]
        stale = answered & (inputs[place] == keys[:, INPUT]) & contradicts
    named = np.flatnonzero((keys[:, ID] != 0) & ~stale)[::-1]
    stale[named] = True
    stale[named[np.unique(keys[named, ID], return_index=True)[1]]] = False
    return stale


def _inputs(data: Dataset) -> Iterator[tuple[Any, ...]]:
    texts = [map(str.strip, column) for column in data.texts]
    return zip(_row_bytes(data.numbers), *texts, *data.categories, strict=True)


def _row_bytes(numbers: Array) -> Any:
    if not numbers.shape[1]:
        return repeat(b"", len(numbers))
    # Adding zero makes -0.0 and 0.0 one value.
    wide = np.ascontiguousarray(numbers, np.float64) + 0.0
    return wide.view(f"V{8 * wide.shape[1]}").ravel().tolist()


def _label_key(label: Any) -> int:
    if label is None:
        return 0
    if isinstance(label, list):
        return hash(frozenset(map(spelling, label))) | 1
    return hash(spelling(label)) | 1
