"""Labels keep the JSON type that they were sent with, and are told apart by their spelling."""

import re
from collections.abc import Iterable, Sequence
from itertools import count, repeat
from typing import Any, NamedTuple, cast

import numpy as np

from weightd.core.arrays import Ints

Label = str | int | float | bool

_OTHER_SPELLING = re.compile(
    r"(?P<whole>0|-?[1-9][0-9]*)(\.0+|,00?)|(?P<exponent>-?[0-9]\.[0-9]+e[+-][0-9][0-9])|"
    r"TRUE|True|FALSE|False"
)
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]{1,20})?")


class Relabel(NamedTuple):
    """New labels by the old ones' spelling, for the examples below `before`, or else for all."""

    labels: dict[str, Label | None]
    before: int | None = None

    @classmethod
    def of(cls, labels: dict[str, Label | None], before: int | None = None) -> Relabel:
        """From old labels in any spelling."""
        return cls({spelling(old): new for old, new in labels.items()}, before)


def written(label: Label) -> str:
    """A label as text, for formats that have nothing else."""
    if isinstance(label, str):
        return label
    if isinstance(label, bool):
        return "true" if label else "false"
    return str(int(label)) if label == int(label) else repr(label)


def spelling(label: Label) -> str:
    """What is equal for equal labels, ids and categories, whichever program wrote them.

    Zeros that can carry meaning, as in codes and versions, are kept.

    >>> [spelling(it) for it in (1, "1.0", "1.000e+00", True, "TRUE", "01", "1.10")]
    ['1', '1', '1', 'true', 'true', '01', '1.10']
    """
    if not isinstance(label, str):
        return written(label)
    if not (found := _OTHER_SPELLING.fullmatch(label)):
        return label
    return found["whole"] or (written(float(label)) if found["exponent"] else label.lower())


def number_key(text: str) -> str | None:
    """Like `spelling`, but equal for all ways to write a decimal number. None for other texts."""
    return written(float(text.replace(",", "."))) if _DECIMAL.fullmatch(text) else None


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
        texts = cast(Sequence[str], labels)
        other = {text: spelling(text) for text in filter(_OTHER_SPELLING.fullmatch, set(texts))}
        return list(map(other.get, texts, texts, strict=True)) if other else labels
    return [None if label is None else spelling(label) for label in labels]
