"""The labels that were taught for exact inputs.

A unit answers for all its rows, so one correction cannot outvote them, and should not.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from weightd.core.arrays import Hashes, Ints, require_indices, require_shape
from weightd.core.dataset import Dataset
from weightd.core.labels import Label, label_codes
from weightd.core.network import Job
from weightd.core.online.corrections import fingerprints
from weightd.core.online.growing import appended


@dataclass(eq=False)
class Pins:
    """Inputs' fingerprints and labels' codes. The last entry counts, and -1 pulls the pin."""

    keys: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    codes: Ints = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def of(cls, job: Job, labels: list[Label]) -> Self:
        if job.taught is None or not labels:
            return cls()
        taught = job.data.take(np.flatnonzero(job.taught))
        codes = label_codes(taught.labels or [], labels)
        return cls(fingerprints(taught)[codes >= 0], codes[codes >= 0])

    def require_shapes(self, labels: int) -> None:
        require_shape("codes", self.codes, len(self.keys))
        require_indices("codes", self.codes, -1, labels)

    @cached_property
    def _by_key(self) -> dict[int, int]:
        return dict(zip(self.keys.tolist(), self.codes.tolist(), strict=True))

    def find(self, data: Dataset) -> Ints | None:
        """Each row's code, or -1. None if nothing was ever pinned."""
        if not len(self.keys):
            return None
        pinned = self._by_key
        return np.array([pinned.get(key, -1) for key in fingerprints(data).tolist()], np.int32)

    def extend(self, more: "Pins") -> None:
        self._by_key.update(more._by_key)
        self.keys, self.codes = appended(self.keys, more.keys), appended(self.codes, more.codes)
