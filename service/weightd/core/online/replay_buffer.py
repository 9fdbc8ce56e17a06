"""The rows that a network learned from, held in memory for rehearsal and for corrections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Dataset, concatenate, grown
from weightd.core.online.corrections import keys_of, overruled_after
from weightd.core.online.growing import appended, lengthened

_BYTES_AROUND_A_ROW = 150


class Stored(NamedTuple):
    """Rows, each with its number among the model's examples."""

    data: Dataset
    numbers: Longs
    taught: bool


#: Gives the stored examples whose numbers lie from the first argument to before the second.
Fetch = Callable[[int, int], Iterable[Stored]]


def among(stored: Iterable[Stored], numbers: Longs) -> Iterator[Stored]:
    """Only the rows with those example numbers."""
    for part in stored:
        kept = np.flatnonzero(np.isin(part.numbers, numbers))
        if len(kept) == len(part.numbers):
            yield part
        elif len(kept):
            yield Stored(part.data.take(kept), part.numbers[kept], part.taught)


def joined(parts: Sequence[Stored]) -> tuple[Dataset, Longs, Flags]:
    """All rows, their example numbers, and which of them were taught."""
    taught = np.repeat([part.taught for part in parts], [len(part.numbers) for part in parts])
    numbers = np.concatenate([part.numbers for part in parts])
    return concatenate([part.data for part in parts]), numbers, taught


class Recall:
    """A `Memory`. Rows are fetched when a lesson first needs them, so answering never pays.

    `examples` has each place's example number, in rising order. A row that is no longer stored
    keeps its place, but is never sampled.
    """

    def __init__(self, examples: Longs) -> None:
        self.examples = examples
        self.fetch: Fetch = lambda start, end: ()
        self._other_bytes = 0
        self._pile: Dataset | None = None
        # For each row of the pile, its place and its keys. For each place, whether its row counts.
        self._places: Longs = np.empty(0, np.int64)
        self._keys = np.empty((0, 3), np.int64)
        self._counts: Flags = np.empty(0, np.bool_)

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def nbytes(self) -> int:
        return self._other_bytes + (self._pile.numbers.nbytes if self._pile else 0)

    def extend(self, numbers: Longs, data: Dataset | None = None) -> None:
        """Give places to a lesson's rows. Passing them saves fetching them."""
        start = len(self)
        self.examples = appended(self.examples, numbers)
        if data is not None and len(self._counts) == start:
            self._take_in(data, np.arange(start, len(self)), np.ones(len(data), np.bool_))

    def sample(self, count: int, rng: np.random.Generator) -> Longs:
        self._catch_up()
        if not len(self):
            return np.empty(0, np.int64)
        drawn = rng.integers(len(self), size=2 * count)
        if len(drawn := drawn[self._counts[drawn]]) >= count:
            return drawn[:count]
        counting = np.flatnonzero(self._counts)
        return rng.choice(counting, count) if len(counting) else counting

    def counting(self, places: Longs) -> Longs:
        self._catch_up()
        return places[self._counts[places]]

    def stored_share(self) -> float:
        self._catch_up()
        return len(self._places) / len(self) if len(self) else 1.0

    def rows(self, places: Longs) -> Dataset:
        assert self._pile is not None
        return self._pile.take(self._places.searchsorted(places))

    def overruled_by(self, data: Dataset) -> Longs:
        self._catch_up()
        stale = overruled_after(self._keys, keys_of(data), np.ones(len(data), np.bool_))
        return self.counting(self._places[stale[: len(self._places)]])

    def _catch_up(self) -> None:
        if (start := len(self._counts)) == len(self):
            return
        wanted = self.examples[start:]
        if parts := list(among(self.fetch(int(wanted[0]), int(wanted[-1]) + 1), wanted)):
            data, numbers, taught = joined(parts)
            self._take_in(data, start + wanted.searchsorted(numbers), taught)
        self._counts = lengthened(self._counts, len(self))

    def _take_in(self, data: Dataset, places: Longs, taught: Flags) -> None:
        stale = overruled_after(self._keys, keys := keys_of(data), taught)
        self._keys, self._places = appended(self._keys, keys), appended(self._places, places)
        self._counts = lengthened(self._counts, len(self))
        self._counts[places] = True
        self._counts[self._places[stale]] = False
        # A first pile is copied, because it grows in place.
        self._pile = data.take(slice(None)) if self._pile is None else grown(self._pile, data)
        self._other_bytes += data.nbytes - data.numbers.nbytes + _BYTES_AROUND_A_ROW * len(data)
