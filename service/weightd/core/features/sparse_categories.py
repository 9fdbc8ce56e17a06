"""Categories of very many values, each of which is a term that a row has or lacks."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Ints
from weightd.core.dataset import Dataset
from weightd.core.features.categories import Levels
from weightd.core.features.matrix import Sparse
from weightd.core.features.vocabulary import NewTerms, Vocabulary
from weightd.errors import Invalid


@dataclass(eq=False)
class SparseCategories:
    """`levels` has a list for each column of categories, which is empty if the column is dense."""

    levels: list[list[str]]
    #: The term of the first level. The others follow it.
    first_term: int

    @classmethod
    def added_to(cls, vocabulary: Vocabulary, names: list[str], levels: list[list[str]]) -> Self:
        """No text yields a term such as `store=S1`, because a sign is a token of its own."""
        own = cls(levels, len(vocabulary))
        pairs = zip(names, levels, strict=True)
        vocabulary.extend(NewTerms.named([f"{name}={it}" for name, known in pairs for it in known]))
        return own

    def require_fit(self, columns: int, terms: int) -> None:
        last = self.first_term + sum(map(len, self.levels))
        if len(self.levels) != columns or not 0 <= self.first_term <= last <= terms:
            raise Invalid("The categories do not go with the columns and the vocabulary.")

    @cached_property
    def _finders(self) -> list[tuple[Levels, int]]:
        firsts = accumulate(map(len, self.levels), initial=self.first_term)
        return list(zip(map(Levels, self.levels), firsts, strict=False))

    def terms(self, data: Dataset) -> Ints:
        """Columns × rows: each cell's term, or -1."""
        found = np.empty((len(self.levels), len(data)), np.int32)
        for own, (finder, first), cells in zip(found, self._finders, data.categories, strict=True):
            codes = finder.codes(cells)
            own[:] = np.where(codes < 0, -1, first + codes)
        return found

    def joined(self, rows: Sparse, data: Dataset, width: int) -> Sparse:
        """The rows of terms, with a 1 for each of their categories."""
        return with_ones(rows, self.terms(data), width)


def with_ones(rows: Sparse, columns: Array, width: int) -> Sparse:
    """`columns` is anything × rows, with -1 where a row gains no entry."""
    present = columns.T >= 0
    counts = present.sum(axis=1)
    places = np.repeat(rows.starts[1:], counts)
    indices = np.insert(rows.indices, places, columns.T[present])
    starts = rows.starts + np.concatenate([[0], counts.cumsum()])
    return Sparse(starts, indices, np.insert(rows.values, places, 1), width)
