"""What maps and ART networks share: units that stand for the rows that they win.

Everywhere here, a row's unit is -1 if it has none. The projections use `coded_labels` and
`novelty_rate_setting` too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from marshmallow import Schema, fields

from service.core.arrays import Array, Doubles2D, Flags, Ints, Ints2D, Longs, require_shape, tidy
from service.core.dataset import Dataset
from service.core.features import Features
from service.core.features.matrix import Matrix
from service.core.kinds.base import NOTHING_KNOWN, results_of
from service.core.labels import Label, distinct_labels, label_codes
from service.core.metrics import classification_metrics, regression_metrics
from service.errors import Invalid
from service.limits import Limits
from service.schema import Json, described, flag, number, whole

_LABELS_SHOWN = 10


class PrototypeOptions(Schema):
    explain = flag(False, "Name the columns or terms that make each row differ from its unit.")
    top_k = whole(5, "How many columns or terms `explain` names.", low=1, high=1000)


class PrototypeResult(Schema):
    unit = fields.Integer(**described("The winning unit.", allow_none=True))
    novel = fields.Boolean(**described("Whether the row is unlike the training rows."))
    label = fields.Raw(
        **described("The unit's label, or the one taught for this very input.", allow_none=True)
    )
    share = fields.Float(
        **described("The share of the unit's labelled rows that have that label.", allow_none=True)
    )
    value = fields.Float(**described("The unit's mean of the one target.", allow_none=True))
    values = fields.Dict(**described("The unit's mean of each target.", allow_none=True))
    explanation = fields.List(
        fields.Dict(),
        **described("Each `feature` that differs most from the unit, and its `share` of the gap."),
    )
    reason = fields.String(**described("Why the row has no unit."))


def novelty_rate_setting() -> fields.Float:
    return number(0.01, "The share of ordinary new rows that may be called novel.", high=0.5)


def coded_labels(data: Dataset) -> tuple[list[Label], Ints]:
    """The distinct labels and each row's place among them, or -1. Each is spelled only once."""
    if not data.labels:
        return [], np.full(len(data), -1, np.int32)
    # With its type, because a dictionary takes True for 1.
    sent = list(zip(data.labels, map(type, data.labels), strict=True))
    keys = dict.fromkeys(sent)
    labels = distinct_labels(label for label, _ in keys)
    places = dict(
        zip(keys, label_codes((label for label, _ in keys), labels).tolist(), strict=True)
    )
    return labels, np.fromiter(map(places.__getitem__, sent), np.int32, len(sent))


def refuse_filters(input: Json) -> None:
    if input.get("snv") or input.get("savgol_window"):
        raise Invalid(
            "Maps and ART answer in the units of your columns, which `snv` and `savgol_window` "
            "would change. Filter the spectra before you send them."
        )


def check_outcomes(data: Dataset, units: int, limits: Limits, known: Sequence[Label] = ()) -> None:
    """Refuse labels that `units` units cannot vote on, beside those that they know."""
    if data.columns.multi_label:
        raise Invalid("A unit has one label. For several labels a row, train a perceptron.")
    count = len(distinct_labels({*known, *(data.labels or ())}))
    limits.require("max_labels", count, "The number of labels")
    limits.require("max_weights", units * count, "Units × labels")


@dataclass(eq=False)
class Tally:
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
    def of(cls, winners: Array, units: int, data: Dataset, labels: Sequence[Label]) -> Self:
        tally = cls.empty(units, len(labels), len(data.columns.targets))
        tally.add(winners, label_codes(data.labels, labels) if data.labels else None, data.targets)
        return tally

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

    def require_shapes(self, units: int, labels: Sequence[Label], targets: Sequence[str]) -> None:
        """For the owner's `__post_init__`."""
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
        pinned: Ints | None = None,
    ) -> Json:
        """Columns for `results_of`: `label` and `share`, and `value` or `values`, as they apply.

        A row that has a code in `pinned` gets that label, whatever its unit's is.
        """
        columns: Json = {}
        if labels:
            votes = self.votes[units] * (units >= 0)[:, None]
            totals, choices = votes.sum(axis=1), [*labels, None]
            codes = np.where(totals > 0, votes.argmax(axis=1), -1)
            codes = codes if pinned is None else np.where(pinned >= 0, pinned, codes)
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


def without_unknown(results: list[Json], known: Flags) -> list[Json]:
    """Empty the results of rows with nothing to go by, and give them a `reason`."""
    for row in np.flatnonzero(~known).tolist():
        results[row] = dict.fromkeys(results[row]) | {"novel": True, "reason": NOTHING_KNOWN}
    return results


def novelty_threshold(scores: Array, rate: float) -> float | None:
    """The score that a share of at most `rate` of rows like these held-out ones will pass.

    A higher score is stranger. This is the conformal quantile; with too few rows for it, the
    highest score stands in. None without any score.
    """
    scores = np.sort(scores[np.isfinite(scores)])
    if not len(scores):
        return None
    rank = math.ceil((len(scores) + 1) * (1 - rate))
    return float(scores[min(rank, len(scores)) - 1])


def explanations(
    features: Features, rows: Matrix, expected: Array, expected_terms: Array | None, top: int
) -> list[list[Json]]:
    """For each row, the features with the largest shares of its squared gap from its unit.

    `expected` is like `rows.dense` and holds what each row's unit has there; `expected_terms` does
    the same for each entry of `rows.terms.values`. Columns come with `value` and `expected` in the
    user's units. Of terms, only those count that the row has more of than its unit.
    """
    gaps = np.nan_to_num(rows.dense.astype(np.float64) - expected) ** 2
    totals = gaps.sum(axis=1)
    columns = np.argsort(-gaps[:, : features.column_width], axis=1, kind="stable")[:, :top]
    owners = np.repeat(np.arange(len(rows)), columns.shape[1])
    places = columns.ravel()
    sizes = gaps[owners, places]
    user_units = features.scaling.in_user_units
    given, wanted = (user_units(block)[owners, places] for block in (rows.dense, expected))
    if rows.terms is not None and expected_terms is not None:
        term_rows = np.repeat(np.arange(len(rows)), np.diff(rows.terms.starts))
        excess = np.maximum(rows.terms.values - expected_terms, 0).astype(np.float64) ** 2
        totals += np.bincount(term_rows, excess, len(rows))
        owners, sizes = np.concatenate([owners, term_rows]), np.concatenate([sizes, excess])
        places = np.concatenate([places, rows.terms.indices + features.dense_width])
    order = np.lexsort((-sizes, owners))
    ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    kept = order[(ranks < top) & (sizes[order] > 0)]
    names = features.names
    entries = results_of(
        feature=[names[place] for place in places[kept].tolist()],
        share=tidy(sizes[kept] / totals[owners[kept]]),
    )
    dense = np.flatnonzero(kept < len(given))
    origins = features.scaling.offset[places[kept[dense]]]
    shown = (tidy(block[kept[dense]], origins) for block in (given, wanted))
    cells = zip(dense.tolist(), *shown, strict=True)
    for entry, value, usual in cells:
        entries[entry] |= {"value": value, "expected": usual}
    explained: list[list[Json]] = [[] for _ in range(len(rows))]
    for row, found in zip(owners[kept].tolist(), entries, strict=True):
        explained[row].append(found)
    return explained


def outcome_metrics(data: Dataset, answers: Json, targets: Sequence[str]) -> Json:
    """How the columns from `Tally.answers` compare with the labels and targets that `data` has."""
    metrics: Json = {}
    if "label" in answers and any(label is not None for label in data.labels or ()):
        metrics |= classification_metrics(data.labels or [], answers["label"])
    if targets and data.targets is not None and not np.isnan(data.targets).all():
        means = answers.get("value") or [list(row.values()) for row in answers["values"]]
        truth = data.targets.reshape(len(data), -1)
        given = np.array(means, np.float64).reshape(truth.shape)
        if len(targets) == 1:
            return metrics | regression_metrics(truth, given)
        metrics["per_target"] = [
            {"target": name, **regression_metrics(truth[:, place], given[:, place])}
            for place, name in enumerate(targets)
            if not np.isnan(truth[:, place]).all()
        ]
    return metrics
