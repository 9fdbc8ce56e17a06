"""Each label's precision-recall curve and ranking figures, from histograms of its probabilities."""

import math

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Flags, Longs2D
from weightd.core.compiled import kernel
from weightd.core.labels import Label, spelling
from weightd.schema import Json

_PERCENTS = np.array([1, 2, *range(5, 100, 5), 98, 99])
_MOST_BINS, _MOST_CELLS, _WIDEST_LOG_ODDS = 8192, 2**19, 24.0
# More curves would outweigh the rest of a reply.
_MOST_CURVES = 500


class Curves:
    """Counts the rows without and with each label: finely by log-odds, and by whole percents."""

    def __init__(self, labels: list[Label]) -> None:
        self._labels, self._sums = labels, np.zeros(len(labels))
        bins = min(max(_MOST_CELLS // len(labels), 128), _MOST_BINS)
        self._fine = np.zeros((2 * len(labels), bins), np.int64)
        self._percents = np.zeros((2 * len(labels), 101), np.int64)

    def add(self, probabilities: Doubles2D, truth: Array) -> None:
        """Both are rows × labels."""
        self._sums += probabilities.sum(axis=0)
        _count(probabilities, truth.ravel(), self._fine, self._percents)

    def by_label(self) -> dict[str, Json]:
        """A figure is None where a label has no rows, or for the AUC has all."""
        others, own = self._fine[::2, ::-1], self._fine[1::2, ::-1]
        hits, alarms = own.cumsum(axis=1), others.cumsum(axis=1)
        rows, rest = hits[:, -1], alarms[:, -1]
        with np.errstate(invalid="ignore"):
            columns = {
                "mean_probability": self._sums / (rows + rest),
                "average_precision": (own * hits / np.maximum(hits + alarms, 1)).sum(axis=1) / rows,
                "roc_auc": (others * (hits - own / 2)).sum(axis=1) / rows / rest,
            }
        found: dict[str, Json] = {}
        for code, label in enumerate(self._labels):
            figures = {name: float(cells[code]) for name, cells in columns.items()}
            found[spelling(label)] = {k: None if math.isnan(v) else v for k, v in figures.items()}
            if len(self._labels) <= _MOST_CURVES:
                found[spelling(label)]["curve"] = self._curve(code, int(rows[code]))
        return found

    def _curve(self, code: int, rows: int) -> list[Json]:
        above = self._percents[2 * code : 2 * code + 2, ::-1].cumsum(axis=1)[:, 100 - _PERCENTS]
        return [
            {
                "threshold": percent / 100,
                "precision": hits / (hits + alarms) if hits + alarms else None,
                "recall": hits / rows if rows else None,
            }
            for percent, alarms, hits in zip(_PERCENTS.tolist(), *above.tolist(), strict=True)
        ]


@kernel
def _count(probabilities: Doubles2D, truth: Flags, fine: Longs2D, percents: Longs2D) -> None:
    rows, labels = probabilities.shape
    for label in range(labels):
        for row in range(rows):
            share, side = probabilities[row, label], 2 * label + truth[row * labels + label]
            share = min(share, 1.0) if share > 0 else 0.0
            odds = math.log(max(share, 1e-300) / max(1 - share, 1e-300))
            place = min(max((1 + odds / _WIDEST_LOG_ODDS) / 2, 0.0), 1.0)
            fine[side, int(place * (fine.shape[1] - 1))] += 1
            percents[side, int(100 * share + 1e-9)] += 1
