"""The rows that a network learned from, held in memory for rehearsal and for corrections."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from service.core.arrays import Array, Flags, Longs
from service.core.corrections import ID, INPUT, keys_of, overruled
from service.core.dataset import Dataset, concatenate
from service.core.growing import appended


class Stored(NamedTuple):
    """Rows, each with its number among the model's examples."""

    data: Dataset
    numbers: Longs
    taught: bool


#: Gives the stored examples whose numbers lie from the first argument to before the second.
Fetch = Callable[[int, int], Iterable[Stored]]

_PART, _ROW = range(2)


class Recall:
    """A `Memory`. Rows are fetched when a lesson first needs them, so answering never pays.

    `examples` has each place's example number, in rising order. A row that is no longer stored
    keeps its place, but is never sampled.
    """

    def __init__(self, examples: Longs) -> None:
        self.examples = examples
        self.fetch: Fetch = lambda start, end: ()
        self.nbytes = self._stored = 0
        self._parts: list[Dataset] = []
        self._where = np.empty((0, 2), np.int32)
        self._keys = np.empty((0, 3), np.int64)
        self._taught: Flags = np.empty(0, np.bool_)
        self._counts: Flags = np.empty(0, np.bool_)

    def __len__(self) -> int:
        return len(self.examples)

    def extend(self, numbers: Longs, data: Dataset | None = None) -> None:
        """Give places to a lesson's rows. Passing them saves fetching them."""
        fetched = len(self._keys) == len(self)
        self.examples = appended(self.examples, numbers)
        if data is not None and fetched:
            self._take_in([Stored(data, numbers, taught=True)])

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
        return self._stored / len(self) if len(self) else 1.0

    def rows(self, places: Longs) -> Dataset:
        parts, rows = self._where[places].T
        starts = np.flatnonzero(np.diff(parts, prepend=-1))
        pieces = zip(parts[starts].tolist(), np.split(rows, starts[1:]), strict=True)
        return concatenate([self._parts[part].take(some) for part, some in pieces])

    def overruled_by(self, data: Dataset) -> Longs:
        self._catch_up()
        related, stale = self._judge(keys_of(data), np.ones(len(data), np.bool_))
        return related[stale[: len(related)]]

    def _judge(self, keys: Array, taught: Flags) -> tuple[Longs, Flags]:
        """The places that share an input or an id with new rows; which of both are overruled."""
        shares = np.isin(self._keys[:, INPUT], keys[:, INPUT])
        if (ids := keys[keys[:, ID] != 0, ID]).size:
            shares |= np.isin(self._keys[:, ID], ids)
        related = np.flatnonzero(shares & self._counts)
        if not len(related) and len(keys) == 1:
            return related, np.zeros(1, np.bool_)
        both = np.concatenate([self._keys[related], keys])
        return related, overruled(both, np.concatenate([self._taught[related], taught]))

    def _catch_up(self) -> None:
        if len(self._keys) < len(self):
            first, last = self.examples[[len(self._keys), -1]].tolist()
            self._take_in(self.fetch(first, last + 1))

    def _take_in(self, found: Iterable[Stored]) -> None:
        wanted = self.examples[len(self._keys) :]
        where, keys = np.full((len(wanted), 2), -1, np.int32), np.zeros((len(wanted), 3), np.int64)
        taught = np.zeros(len(wanted), np.bool_)
        for part in found:
            places = np.searchsorted(wanted, part.numbers).clip(max=len(wanted) - 1)
            rows = np.flatnonzero(wanted[places] == part.numbers)
            places = places[rows]
            where[places, _PART], where[places, _ROW] = len(self._parts), rows
            keys[places], taught[places] = keys_of(part.data)[rows], part.taught
            self._parts.append(part.data)
            self.nbytes += part.data.nbytes + 100 * len(part.data) + 1000
        counts = where[:, _PART] >= 0
        self._stored += int(np.count_nonzero(counts))
        related, stale = self._judge(keys[counts], taught[counts])
        self._counts[related] = ~stale[: len(related)]
        counts[counts.copy()] = ~stale[len(related) :]
        self._where, self._keys = appended(self._where, where), appended(self._keys, keys)
        self._taught, self._counts = appended(self._taught, taught), appended(self._counts, counts)
