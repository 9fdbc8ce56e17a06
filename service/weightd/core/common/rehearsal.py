"""The rows that take part in a lesson: its own, some stored ones, and those that it overrules."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Longs
from weightd.core.dataset import Dataset, concatenate
from weightd.core.network import LearnBatch


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """`data` starts with the lesson's rows, and `places` has each row's place in the buffer."""

    data: Dataset
    places: Longs
    #: Rows of `data`: the lesson's that count, the `sampled` ones and the overruled ones.
    new: Longs
    rehearsed: Longs
    stale: Longs

    @classmethod
    def of(
        cls, lesson: LearnBatch, sampled: Longs | None = None, stale: Longs | None = None
    ) -> Self:
        """`stale` are the overruled places that take part; by default, all."""
        data, rows = lesson.data, len(lesson.data)
        old = stale = lesson.overruled if stale is None else stale
        if sampled is not None:
            old = np.concatenate([np.setdiff1d(sampled, stale) if len(stale) else sampled, stale])
        if len(old):
            data = concatenate([data, lesson.buffer.rows(old)])
        split = len(data) - len(stale)
        places = np.concatenate([len(lesson.buffer) + np.arange(rows), old])
        return cls(
            data, places, lesson.counting, np.arange(rows, split), np.arange(split, len(data))
        )
