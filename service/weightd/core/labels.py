"""Labels keep the JSON type that they were sent with, and are told apart by their spelling."""

from collections.abc import Iterable, Sequence
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np

from weightd.core.arrays import Ints

Label = str | int | float | bool


class Relabel(NamedTuple):
    """New labels by the old ones' spelling, for the examples below `before`, or else for all."""

    labels: dict[str, Label | None]
    before: int | None = None


def spelling(label: Label) -> str:
    """What makes the JSON label 1 and the CSV cell "1" the same label, and "01" another."""
    if isinstance(label, str):
        return label
    if isinstance(label, bool):
        return "true" if label else "false"
    return str(int(label)) if label == int(label) else repr(label)


def distinct_labels(labels: Iterable[Label | None]) -> list[Label]:
    """Each label once, as first sent: plain digits by number, then the others by spelling."""
    sent = list(labels)[::-1]
    spelled: dict[Any, Any] = dict(zip(spellings(sent), sent, strict=True))
    first: dict[str, Label] = {text: label for text, label in spelled.items() if text is not None}
    order = sorted(first, key=lambda text: (0, len(text), text) if text.isdigit() else (1, 0, text))
    return [first[text] for text in order]


def label_codes(labels: Iterable[Label | None], known: Sequence[Label]) -> Ints:
    """Each label's place in `known`; -1 for a missing or an unknown one."""
    places = dict(zip(spellings(known), count()))
    return np.fromiter(map(places.get, spellings(list(labels)), repeat(-1)), np.int32)


def new_labels(labels: Iterable[Label | None], known: Sequence[Label]) -> list[Label]:
    """Those of `labels` that are not among `known`, each once."""
    spelled = set(spellings(known))
    return [label for label in distinct_labels(labels) if spelling(label) not in spelled]


def spellings(labels: Sequence[Label | None]) -> Sequence[Any]:
    """The `spelling` of each, or None. Quick where all are strings."""
    if {str}.issuperset(map(type, labels)):
        return labels
    return [None if label is None else spelling(label) for label in labels]
