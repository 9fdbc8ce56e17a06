"""The rows that take part in a lesson: its own, some stored ones, and those that it overrules."""

from dataclasses import dataclass, replace

import numpy as np

from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Dataset, concatenate
from weightd.core.network import Lesson
from weightd.core.online.corrections import overruled

# A large lesson is a fair sample of rows itself, so it rehearses fewer for each.
_ROWS_FULLY_REHEARSED, _BEYOND_THOSE = 32, 2


@dataclass(frozen=True, eq=False)
class Roll:
    """`data` starts with the lesson's rows, and `places` has each row's place in the memory."""

    data: Dataset
    places: Longs
    #: Rows of `data`: the lesson's, without those that a later one of them overrules.
    new: Longs
    rehearsed: Longs
    stale: Longs

    @classmethod
    def call(
        cls,
        lesson: Lesson,
        each: int = 0,
        rng: np.random.Generator | None = None,
        also: Longs | None = None,
    ) -> "Roll":
        """With about `each` stored rows for a new one, and `also` those of some places."""
        data, memory, rows = lesson.data, lesson.memory, len(lesson.data)
        new = np.arange(rows)
        if rows > 1:
            new = new[~overruled(data, np.ones(rows, np.bool_))]
        stale = memory.overruled_by(data)
        wanted = min(each * rows, each * _ROWS_FULLY_REHEARSED + _BEYOND_THOSE * rows)
        drawn = set(memory.sample(wanted, rng).tolist()) if rng else set()
        if also is not None:
            drawn.update(memory.counting(also).tolist())
        old = np.array([*sorted(drawn.difference(stale.tolist())), *stale], np.int64)
        if len(old):
            data = concatenate([data, memory.rows(old)])
        split = len(data) - len(stale)
        places = np.concatenate([len(memory) + np.arange(rows), old])
        rehearsed = rows + (rng.permutation if rng else np.arange)(split - rows)
        return cls(data, places, new, rehearsed, np.arange(split, len(data)))

    def only(self, kept: Flags) -> "Roll":
        """Without some of the stored rows."""
        moved_to = np.cumsum(kept) - 1
        return replace(
            self,
            data=self.data.take(np.flatnonzero(kept)),
            places=self.places[kept],
            rehearsed=moved_to[self.rehearsed[kept[self.rehearsed]]],
            stale=moved_to[self.stale[kept[self.stale]]],
        )
