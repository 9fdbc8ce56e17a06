"""A row of the pool and the labelled row that was made of it are one to the user.

So `forget` erases both. They have the same input, and no two different ids.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from weightd.core.arrays import Flags, Hashes
from weightd.core.dataset import Columns
from weightd.core.identity import fingerprints
from weightd.core.labels import spellings
from weightd.core.online.replay_buffer import Stored
from weightd.engine.pool import as_inputs
from weightd.limits import Limits


class Twins:
    """The inputs and ids of some rows."""

    def __init__(self, parts: Iterable[Stored], columns: Columns, limits: Limits) -> None:
        self._columns, self._limits = columns, limits
        self._ids: dict[int, set[str | None]] = {}
        for part in parts:
            for key, id in self._described(part):
                self._ids.setdefault(key, set()).add(id)

    @property
    def keys(self) -> Hashes:
        return np.array(list(self._ids), np.uint64)

    def among(self, part: Stored) -> Flags:
        """Which of these rows are twins of any."""
        flags = np.zeros(len(part.row_numbers), np.bool_)
        for row, (key, id) in enumerate(self._described(part) if self._ids else ()):
            if ids := self._ids.get(key):
                flags[row] = id is None or None in ids or id in ids
        return flags

    def _described(self, part: Stored) -> Iterator[tuple[int, str | None]]:
        data = next(as_inputs([part], self._columns, self._limits), part).data
        ids = spellings(part.data.ids or [None] * len(data))
        return zip(fingerprints(data).tolist(), ids, strict=True)
