"""The rows that a network learned from, held in memory for rehearsal and for corrections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Dataset, concatenate, grown
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.core.growing import appended, lengthened
from weightd.core.online.corrections import ANSWER, INPUT, keys_of, overruled_after

_BYTES_AROUND_A_ROW = 150


class Stored(NamedTuple):
    """Rows, each with its number among the model's examples."""

    data: Dataset
    row_numbers: Longs
    taught: bool


#: Gives the stored examples whose numbers lie from the first argument to before the second.
Fetch = Callable[[int, int], Iterable[Stored]]


def among(stored: Iterable[Stored], row_numbers: Longs) -> Iterator[Stored]:
    """Only the rows with those example numbers."""
    for part in stored:
        kept = np.flatnonzero(np.isin(part.row_numbers, row_numbers))
        if len(kept) == len(part.row_numbers):
            yield part
        elif len(kept):
            yield Stored(part.data.take(kept), part.row_numbers[kept], part.taught)


def joined(parts: Sequence[Stored]) -> tuple[Dataset, Longs, Flags]:
    """All rows, their example numbers, and which of them were taught."""
    taught = np.repeat([part.taught for part in parts], [len(part.row_numbers) for part in parts])
    row_numbers = np.concatenate([part.row_numbers for part in parts])
    return concatenate([part.data for part in parts]), row_numbers, taught


class ReplayBuffer:
    """The rows that a network learned from, by place: its run's in order, then each lesson's.

    `examples` has each place's example number, in rising order. Rows are fetched when a lesson
    first needs them. One that is not stored keeps its place, but is never sampled.
    """

    def __init__(self, examples: Longs, fetch: Fetch = lambda start, end: ()) -> None:
        self.examples = examples.copy()
        self.fetch = fetch
        self.embeddings = Embeddings()
        self._row_bytes = 0
        self._rows: Dataset | None = None
        # For each of `_rows`: its place, its keys, and whether it was taught.
        self._places: Longs = np.empty(0, np.int64)
        self._keys = np.empty((0, 3), np.int64)
        self._taught: Flags = np.empty(0, np.bool_)
        # For each place that was fetched: whether its row is stored and not overruled.
        self._counts: Flags = np.empty(0, np.bool_)

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def nbytes(self) -> int:
        return self._row_bytes + self.examples.nbytes + self.embeddings.nbytes

    @property
    def unfetched(self) -> int:
        return len(self) - len(self._counts)

    def extend(self, row_numbers: Longs, data: Dataset | None = None) -> None:
        """Give places to a lesson's rows. Passing them saves fetching them."""
        start, complete = len(self), not self.unfetched
        self.examples = appended(self.examples, row_numbers)
        if data is not None and complete:
            self._add(data, np.arange(start, len(self)), np.ones(len(data), np.bool_))

    def align(self, examples: Longs) -> None:
        """Follow a network that has learned more rows since, or has had lessons taken back."""
        shared = min(len(self), len(examples))
        # Numbers only rise, so lists that differ anywhere differ at their last shared place.
        if shared and self.examples[shared - 1] != examples[shared - 1]:
            shared = int(np.argmax(self.examples[:shared] != examples[:shared]))
        if shared < len(self):
            self._truncate(shared)
        self.extend(examples[shared:])

    def load(self) -> None:
        """Fetch the rows that are not in memory yet."""
        if not self.unfetched:
            return
        wanted = self.examples[(start := len(self._counts)) :]
        if parts := list(among(self.fetch(int(wanted[0]), int(wanted[-1]) + 1), wanted)):
            data, row_numbers, taught = joined(parts)
            self._add(data, start + wanted.searchsorted(row_numbers), taught)
        self._counts = lengthened(self._counts, len(self))

    def counting(self) -> Longs:
        """The places of the rows that are stored and not overruled."""
        self.load()
        return np.flatnonzero(self._counts)

    def sample(self, count: int, rng: np.random.Generator) -> Longs:
        """So many different places of rows that count, in rising order, or all that there are."""
        self.load()
        if 8 * count < len(self):
            drawn = rng.choice(len(self), 2 * count, replace=False)
            if len(drawn := drawn[self._counts[drawn]]) >= count:
                return np.sort(drawn[:count])
        return np.sort(rng.permutation(self.counting())[:count])

    def missing(self) -> int:
        """How many places have no stored row."""
        self.load()
        return len(self) - len(self._places)

    def rows(self, places: Longs) -> Dataset:
        assert self._rows is not None
        return self._rows.take(self._places.searchsorted(places))

    def overruled_by(self, data: Dataset) -> Longs:
        """The places of rows that `data` corrects: the same id, or the same input's answer."""
        self.load()
        stale = overruled_after(self._keys, keys_of(data), np.ones(len(data), np.bool_))
        places = self._places[stale[: len(self._places)]]
        return places[self._counts[places]]

    def no_longer_taught(self, overruled: Longs) -> Longs:
        """Those of the `overruled` places whose input has no other taught answer."""
        if not len(overruled):
            return overruled
        rows = self._places.searchsorted(overruled)
        lessons = self._taught & self._counts[self._places] & (self._keys[:, ANSWER] != 0)
        lessons[rows] = False
        remaining = np.isin(self._keys[rows, INPUT], self._keys[lessons, INPUT])
        return overruled[self._taught[rows] & ~remaining]

    def _add(self, data: Dataset, places: Longs, taught: Flags) -> None:
        stale = overruled_after(self._keys, keys := keys_of(data), taught)
        self._keys, self._places = appended(self._keys, keys), appended(self._places, places)
        self._taught = appended(self._taught, taught)
        self._counts = lengthened(self._counts, len(self))
        self._counts[places] = True
        self._counts[self._places[stale]] = False
        # The first rows are copied, because they grow in place.
        self._rows = data.take(slice(None)) if self._rows is None else grown(self._rows, data)
        self._row_bytes += data.nbytes + _BYTES_AROUND_A_ROW * len(data)

    def _truncate(self, size: int) -> None:
        kept = slice(int(self._places.searchsorted(size)))
        self.examples = self.examples[:size]
        self._places, self._keys = self._places[kept], self._keys[kept]
        self._taught = self._taught[kept]
        self._rows = self._rows.take(kept) if self._rows and kept.stop else None
        self._counts = np.zeros(min(size, len(self._counts)), np.bool_)
        self._counts[self._places] = ~overruled_after(self._keys[:0], self._keys, self._taught)
