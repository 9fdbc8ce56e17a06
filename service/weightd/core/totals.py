"""Sums over blocks of rows, from which `evaluate` gets its metrics in bounded memory."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from weightd.core.arrays import Array
from weightd.core.curves import Curves
from weightd.core.labels import Label, distinct_labels, label_codes, spelling, spellings
from weightd.core.metrics import accuracy_of, interval_of, label_scores
from weightd.errors import Invalid
from weightd.schema import Json

_MOST_MISTAKES = 20
_BINS = 15
_THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# A larger confusion matrix would outweigh the rest of any reply.
_MOST_CONFUSED_LABELS = 2000


class Totals:
    """A kind adds what applies to it for each block. `metrics` has the figures of all that came."""

    def __init__(self, labels: list[Label] | None = None) -> None:
        """`labels` are needed if the blocks come from networks that each lack some."""
        self._all_labels = labels
        #: How many rows the earlier blocks had.
        self.rows = 0
        self.units: set[int] | None = None
        self._mistakes: list[tuple[float, Json]] | None = None
        self._curves: Curves | None = None
        self._means: dict[str, Array] = {}
        self._labels: dict[str, Label] = {}
        self._pairs: Counter[tuple[str | None, str | None]] | None = None
        self._sets: dict[str, Array] | None = None
        self._exact = np.zeros(2, np.int64)
        self._probabilities: tuple[Array, Array] | None = None
        self._targets: _Targets | None = None

    def add_means(self, **columns: Array) -> None:
        """Each becomes a metric: the mean of its values."""
        for name, values in columns.items():
            sums = np.array([np.sum(values, dtype=np.float64), len(values)])
            self._means[name] = self._means.get(name, 0) + sums

    def add_labels(self, truth: Sequence[Label | None], answers: Sequence[Label | None]) -> None:
        """Rows without a true label are left out. A row without an answer counts as wrong."""
        for label in distinct_labels([*answers, *truth]):
            self._labels.setdefault(spelling(label), label)
        self._pairs = self._pairs or Counter()
        self._pairs.update(zip(spellings(truth), spellings(answers), strict=True))

    def add_label_sets(self, labels: list[Label], counts: Array, exact: int, rows: int) -> None:
        """`counts`: each label's right answers, answers and rows. `exact` rows were all right."""
        self._sets = self._sets or {}
        for label, own in zip(labels, counts, strict=True):
            self._labels.setdefault(name := spelling(label), label)
            self._sets[name] = self._sets.get(name, 0) + own
        self._exact += exact, rows

    def add_probabilities(self, probabilities: Array, right: Array) -> None:
        """Of the rows that have both a label and an answer."""
        bins = np.minimum((probabilities * _BINS).astype(np.int64), _BINS - 1)
        gaps = np.bincount(bins, probabilities - right, _BINS)
        covered = probabilities >= np.array(_THRESHOLDS)[:, None]
        counts = np.stack([covered.sum(axis=1), (covered & right).sum(axis=1)])
        before = self._probabilities or (0, 0)
        self._probabilities = before[0] + gaps, before[1] + counts

    def add_curves(self, labels: list[Label], probabilities: Array, truth: Array) -> None:
        if (every := self._all_labels or labels) != labels:
            places = label_codes(every, labels)
            probabilities, truth = (
                it.take(places, axis=1) * (places >= 0) for it in (probabilities, truth)
            )
        self._curves = self._curves or Curves(every)
        self._curves.add(probabilities, truth)

    def add_mistakes(self, sizes: Array, describe: Callable[[int], Json]) -> None:
        """`sizes` says how bad each row's answer is, and is NaN where it is right."""
        wrong = np.flatnonzero(~np.isnan(sizes))
        worst = wrong[np.argsort(-sizes[wrong], kind="stable")[:_MOST_MISTAKES]].tolist()
        found = [(sizes[row], {"row": self.rows + row + 1} | describe(row)) for row in worst]
        ranked = sorted([*(self._mistakes or ()), *found], key=lambda mistake: -mistake[0])
        self._mistakes = ranked[:_MOST_MISTAKES]

    def add_targets(self, names: Sequence[str], truth: Array, answers: Array) -> None:
        """Rows × targets. Only the cells count where both are present."""
        self._targets = self._targets or _Targets(names)
        self._targets.add(truth, answers)

    def metrics(self) -> Json:
        if any(not rows for _, rows in self._means.values()):
            raise Invalid("No row has a feature that the model knows.")
        found: Json = {}
        if self._pairs is not None:
            found |= self._label_metrics(self._pairs)
        if self._sets is not None:
            found |= self._label_set_metrics(self._sets)
        if self._targets is not None:
            found |= self._targets.metrics()
        if self._mistakes is not None:
            found["mistakes"] = [mistake for _, mistake in self._mistakes]
        if self._curves is not None:
            found |= _with_curves(found["per_label"], self._curves.by_label())
        if self.units is not None:
            found["units_used"] = len(self.units)
        return found | {name: float(total / rows) for name, (total, rows) in self._means.items()}

    def _label_metrics(self, pairs: Counter[tuple[str | None, str | None]]) -> Json:
        """The confusion matrix has a row for each true label and a column for each answer."""
        labels, counted = (
            distinct_labels(self._labels.values()),
            [p for p in pairs if p[0] is not None],
        )
        if not counted:
            raise Invalid("No row has a label to compare the answers with.")
        actual, given = (label_codes(side, labels) for side in zip(*counted, strict=True))
        counts, size = np.array([pairs[pair] for pair in counted]), len(labels)
        right, answered, support = (
            np.bincount(codes[kept], counts[kept], size).astype(np.int64)
            for codes, kept in (
                (actual, actual == given),
                (given, given >= 0),
                (actual, actual >= 0),
            )
        )
        rows = int(counts.sum())
        found = accuracy_of(int(right.sum()), rows) | {"unanswered": rows - int(answered.sum())}
        found |= label_scores(labels, right, answered, support)
        if size <= _MOST_CONFUSED_LABELS:
            matrix = np.zeros((size, size + 1), np.int64)
            matrix[actual, given] = counts
            found["confusion"] = {"labels": labels, "matrix": matrix[:, :-1].tolist()}
        return found | self._probability_metrics(rows)

    def _probability_metrics(self, rows: int) -> Json:
        if self._probabilities is None:
            return {}
        gaps, (covered, correct) = self._probabilities[0], self._probabilities[1].tolist()
        # The mean gap between probability and accuracy, over equal bins of probability.
        error = float(np.abs(gaps).sum() / covered[0]) if covered[0] else None
        coverage = [
            {"min_probability": least, "coverage": n / rows, "accuracy": hits / n if n else None}
            for least, n, hits in zip(_THRESHOLDS, covered, correct, strict=True)
        ]
        return {"calibration_error": error, "coverage": coverage}

    def _label_set_metrics(self, counts: dict[str, Array]) -> Json:
        """`accuracy` is the share of rows whose labels are exactly right."""
        if not (labels := distinct_labels(self._labels.values())):
            raise Invalid("No row has a label to compare the answers with.")
        right, answered, support = np.array([counts[spelling(label)] for label in labels]).T
        return {
            **accuracy_of(*self._exact.tolist()),
            "micro_f1": float(2 * right.sum() / (answered.sum() + support.sum())),
            **label_scores(labels, right, answered, support),
            **self._probability_metrics(int(self._exact[1])),
        }


def _with_curves(per_label: list[Json], curves: dict[str, Json]) -> Json:
    """Each label's figures, and their means over the labels that have them."""
    found: Json = {"per_label": [it | curves.get(spelling(it["label"]), {}) for it in per_label]}
    for name in ("average_precision", "roc_auc"):
        figures = [it[name] for it in found["per_label"] if it.get(name) is not None]
        found[name] = float(np.mean(figures)) if figures else None
    return found


class _Targets:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.given = np.zeros(len(names), np.bool_)
        # Sums of the truth are taken from its first value, lest an offset cost their digits.
        self.origin = np.full(len(names), np.nan)
        self.sums = np.zeros((6, len(names)))

    def add(self, truth: Array, answers: Array) -> None:
        present = ~(np.isnan(truth) | np.isnan(answers))
        self.given |= ~np.isnan(truth).all(axis=0)
        firsts = np.where(present, truth, np.nan)[present.argmax(axis=0), range(len(self.names))]
        self.origin = np.where(np.isnan(self.origin), firsts, self.origin)
        errors, values = (np.where(present, it, 0) for it in (answers - truth, truth - self.origin))
        columns = present, np.abs(errors), errors**2, errors**4, values, values**2
        self.sums += [column.sum(axis=0) for column in columns]

    def metrics(self) -> Json:
        """With several targets, the overall figures are the means of theirs."""
        places = np.flatnonzero(self.given).tolist() or [0]
        each = [_errors(*self.sums[:, place].tolist()) for place in places]
        if len(self.names) == 1:
            return each[0]
        columns = {key: [errors[key] for errors in each] for key in each[0]}
        means = {key: None if None in c else np.mean(c, 0).tolist() for key, c in columns.items()}
        named = [
            {"target": self.names[p], **errors} for p, errors in zip(places, each, strict=True)
        ]
        return means | {"per_target": named}


def _errors(rows: float, sizes: float, squares: float, fourths: float, *truth: float) -> Json:
    """`r2` is null for a constant target."""
    if not rows:
        raise Invalid("No row has both a target and an answer.")
    mean, variance = squares / rows, max(truth[1] / rows - (truth[0] / rows) ** 2, 0.0)
    ends = interval_of(mean, max(fourths - squares * mean, 0.0), int(rows))
    return {
        "rmse": mean**0.5,
        "rmse_interval": [max(end, 0.0) ** 0.5 for end in ends],
        "mae": sizes / rows,
        "r2": 1 - mean / variance if variance else None,
    }
