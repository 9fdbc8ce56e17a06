"""What each unit has won, and the label or mean with which it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Flags, Ints, Ints2D, Longs, require_shape, tidy
from weightd.core.dataset import Dataset
from weightd.core.labels import Label
from weightd.schema import Json

_LABELS_SHOWN = 10


@dataclass(eq=False)
class UnitStats:
    """What each unit won: rows, rows of each label, and each target's sum and count.

    All are sums, so later rows can be added. Without labels or targets, theirs have no columns.
    """

    hits: Longs
    votes: Ints2D
    target_sums: Doubles2D
    target_counts: Doubles2D

    @classmethod
    def empty(cls, units: int, labels: int = 0, targets: int = 0) -> Self:
        votes = np.zeros((units, labels), np.int32)
        sums, counts = np.zeros((units, targets)), np.zeros((units, targets))
        return cls(np.zeros(units, np.int64), votes, sums, counts)

    @classmethod
    def of(cls, winners: Array, units: int, data: Dataset, codes: Ints, labels: int) -> Self:
        """`codes` are the rows' places among that many `labels`."""
        stats = cls.empty(units, labels, len(data.columns.targets))
        stats.add(winners, codes, data.targets)
        return stats

    def add(self, winners: Array, codes: Ints | None, targets: Array | None, sign: int = 1) -> None:
        """Count rows in or out of their units. With the code -1, a row counts only as a hit."""
        placed = winners >= 0
        self.hits += sign * np.bincount(winners[placed], minlength=len(self.hits))
        if codes is not None:
            voting = placed & (codes >= 0)
            np.add.at(self.votes, (winners[voting], codes[voting]), np.int32(sign))
        if targets is not None and self.target_sums.shape[1]:
            targets = targets.reshape(len(winners), -1)[placed]
            np.add.at(self.target_sums, winners[placed], sign * np.nan_to_num(targets))
            np.add.at(self.target_counts, winners[placed], sign * ~np.isnan(targets))

    def merged(self, clusters: Array, count: int) -> Self:
        """The sums over the units of each cluster."""
        sums = self.empty(count, self.votes.shape[1], self.target_sums.shape[1])
        for name, array in vars(sums).items():
            np.add.at(array, clusters, getattr(self, name))
        return sums

    def require_shapes(self, units: int, labels: Sequence[Label], targets: Sequence[str]) -> None:
        require_shape("hits", self.hits, units)
        require_shape("votes", self.votes, units, len(labels))
        require_shape("target_sums", self.target_sums, units, len(targets))
        require_shape("target_counts", self.target_counts, units, len(targets))

    def informed(self) -> Flags:
        """Which units can answer with a label or a target's mean."""
        return np.asarray(self.votes.any(axis=1) | self.target_counts.any(axis=1))

    def answers(
        self,
        units: Array,
        labels: Sequence[Label],
        targets: Sequence[str],
        taught: Ints | None = None,
    ) -> Json:
        """Columns for `results_of`: `label` and `share`, and `value` or `values`, as they apply.

        A row that has a code in `taught` gets that label, whatever its unit's is.
        """
        columns: Json = {}
        if labels:
            votes = self.votes[units] * (units >= 0)[:, None]
            totals, choices = votes.sum(axis=1), [*labels, None]
            codes = np.where(totals > 0, votes.argmax(axis=1), -1)
            codes = codes if taught is None else np.where(taught >= 0, taught, codes)
            columns["label"] = [choices[code] for code in codes.tolist()]
            columns["share"] = nullable(_ratio(votes[np.arange(len(votes)), codes], totals))
        if targets:
            counts = self.target_counts[units] * (units >= 0)[:, None]
            exact = _ratio(self.target_sums[units], counts)
            means = nullable(exact, origin=exact)
            if len(targets) == 1:
                columns["value"] = [row[0] for row in means]
            else:
                columns["values"] = [dict(zip(targets, row, strict=True)) for row in means]
        return columns

    def describe(self, units: range, labels: Sequence[Label], targets: Sequence[str]) -> Json:
        """Columns for `results_of`: `unit`, `hits`, the answers, and the commonest `labels`."""
        places = np.array(units, np.int64)
        columns = {"unit": list(units), "hits": self.hits[places].tolist()}
        columns |= self.answers(places, labels, targets)
        if labels:
            votes = self.votes[places]
            order = np.argsort(-votes, axis=1, kind="stable")[:, :_LABELS_SHOWN]
            shares = np.take_along_axis(votes, order, 1) / np.maximum(votes.sum(axis=1), 1)[:, None]
            columns["labels"] = [
                [{"label": labels[c], "share": s} for c, s in zip(*unit, strict=True) if s]
                for unit in zip(order.tolist(), tidy(shares), strict=True)
            ]
        return columns


def _ratio(sums: Array, counts: Array) -> Array:
    return sums / np.where(counts > 0, counts, np.nan)


def nullable(values: Array, origin: Array | None = None) -> list[Any]:
    """Tidy nested lists with None for NaN, which JSON does not have."""
    missing = np.isnan(values)
    cells: list[Any] = tidy(values, origin)
    if missing.any():
        cells = np.where(missing, np.array(None), np.array(cells, object)).tolist()
    return cells
