"""A trained ART network: its answers and its description."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Flags
from weightd.core.common.novelty import blank, without_unknown
from weightd.core.common.prototypes.explanation import explanations
from weightd.core.common.prototypes.network import PrototypeOptions
from weightd.core.common.prototypes.unit_stats import nullable
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.art import engine, given_weights, learning, settings, training
from weightd.core.kinds.art.kernels import ART2A, FUZZY, Assignments, Rows
from weightd.core.kinds.art.state import ArtState
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job, LearnBatch, Update, WeightTable, results_of
from weightd.core.state import State, unpack
from weightd.core.totals import Totals
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class Art(ArtState):
    """Units that are opened as rows need them. `kernels` has the rules of each variant.

    >>> from weightd import Model
    >>> model = Model("art", {"vigilance": 0.8}).fit([[0.0], [0.1], [0.9], [1.0]])
    >>> model.predict([[0.05], [0.95]]).tolist()
    [0, 1]
    """

    name = "art"
    summary = "Adaptive resonance: opens a new category whenever a row fits none that it has."
    Params = settings.Params
    Options = PrototypeOptions
    Result = settings.Result
    error_metric = "error"
    metric_names = ("error", "label_error", "units", "moved", "epochs", "unplaced", *ANSWER_METRICS)

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        training.check(job)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        return cls(**(yield from training.fit(job)))

    @classmethod
    def from_weights(cls, table: WeightTable, params: settings.Params, input_type: str) -> Self:
        return cls(**given_weights.read(table, params, input_type))

    def with_weights(self, table: WeightTable) -> Self | None:
        own = self.weight_table()
        if (len(table.weights), table.labels) != (self.unit_count, own.labels):
            return None
        if table.bias is not None:
            return None
        edited, width = self.edited(), self.features.dense_width
        if self.rule.variant == FUZZY:
            edited.weights, edited.highs = map(self._scaled, np.hsplit(table.weights, 2))
            return edited if (edited.weights <= edited.highs).all() else None
        weights = edited.weights = self._scaled(table.weights)
        if self.metric is not None:
            edited.weights = self.metric.apply(weights.T).T.copy()
            return edited
        if self.rule.variant != ART2A:
            return edited if np.isin(weights, (0, 1)).all() else None
        if width and self.features.settings.scale != "none":
            # The table has a point along each direction, and directions have their own length.
            weights[:width] *= _lengths(self.weights[:width]) / _lengths(weights[:width])
        weights /= _lengths(weights)
        return edited

    @classmethod
    def blank(cls, job: Job[settings.Params]) -> Self:
        training.check(job)
        return cls(**training.blank(job))

    def _plan(self, lesson: LearnBatch) -> Update:
        return learning.plan(self, lesson)

    def _apply(self, effects: State) -> None:
        learning.replay(self, unpack(learning.Effects, effects))

    def predict(self, data: Dataset, options: PrototypeOptions) -> list[Json]:
        if not self.unit_count:
            empty = [
                blank(dict.fromkeys(("unit", "cluster", "match", "gap"))) for _ in range(len(data))
            ]
            return self.taught.overlay(data, empty)
        matrix = self.features.transform(data)
        rows, assignments, novelty = self._assigned(data, matrix, options)
        columns = {
            **dict.fromkeys(("unit", "cluster"), assignments.nearest.tolist()),
            "match": nullable(self._matches(assignments)),
            "gap": nullable(assignments.errors.clip(0)),
            **novelty,
            **self.answers(data, assignments),
        }
        if options.explain:
            own = matrix if self.metric else Matrix(rows.dense, rows.terms)
            columns["explanation"] = self._explain(
                data, own, assignments.nearest, novelty["novel"], options.top_k
            )
        results = without_unknown(results_of(**columns), assignments.nearest >= 0)
        return self.taught.overlay(data, results)

    def measure(self, data: Dataset, totals: Totals, options: PrototypeOptions) -> None:
        _, assignments, novelty = self._assigned(data, self.features.transform(data), options)
        known = assignments.nearest >= 0
        totals.add_means(
            error=assignments.errors[known].clip(0),
            match=self._matches(assignments)[known],
            novel_share=np.array(novelty["novel"]),
        )
        totals.units = {*(totals.units or ()), *np.unique(assignments.nearest[known]).tolist()}
        self._add_outcomes(totals, data, self.answers(data, assignments))

    def weight_table(self) -> WeightTable:
        names, units = self.features.names, np.arange(self.unit_count)
        labels = self.stats.answers(units, self.labels, []).get("label")
        if self.rule.variant == FUZZY:
            corners = [self._in_user_units(ends.T) for ends in (self.weights, self.highs)]
            return WeightTable(given_weights.BoxNames(names), np.hstack(corners), labels)
        weights = self.weights.T
        if self.metric or (self.features.dense_width and self.features.settings.scale != "none"):
            # A direction among scaled columns means nothing to the user, but a point along it does.
            points = np.hstack([self._points(units), weights[:, self.features.dense_width :]])
            weights = self._in_user_units(points)
        return WeightTable(names, weights, labels)

    def describe(self, units: range, terms: int, shown: Array | None = None) -> list[Json]:
        features, places = self.features, np.array(units, np.int64)
        columns = self.stats.describe(units, self.labels, self.targets)
        by_name, width = partial(features.by_column, places=shown), features.dense_width
        if features.column_width:
            columns["prototype"] = by_name(self._points(places))
        if width and self.rule.variant == FUZZY:
            low, high = (by_name(ends[:width, places].T) for ends in (self.weights, self.highs))
            columns["box"] = results_of(low=low, high=high)
        return results_of(**columns | self._unit_terms(units, terms))

    def _assigned(
        self, data: Dataset, matrix: Matrix, options: PrototypeOptions
    ) -> tuple[Rows, Assignments, Json]:
        rows, assignments = self.assign(matrix)
        rated = self.detected(data, matrix.dense)
        novelty = self.novelty.of(rows, assignments, self.unknown_shares(rows.terms), rated)
        if self.rule.variant == FUZZY and data.categories:
            novelty += self.novelty_scale.beyond * self._without_unseen(rows, assignments)
        known, rate = assignments.nearest >= 0, options.novelty_rate
        return rows, assignments, self.novelty_scale.columns(data, novelty, known, rate)

    def _without_unseen(self, rows: Rows, assignments: Assignments) -> Flags:
        """Assign again the rows that have an unseen category, as if it were missing, and flag them.

        It lies outside nearly every box, and would hand the choice to the few that hold it.
        """
        unseen = self.features.scaling.unseen(rows.dense)
        if unseen.any():
            rest = Matrix(np.where(unseen, np.float32(np.nan), rows.dense), rows.terms)
            own = np.flatnonzero(unseen.any(axis=1) & rest.known())
            others = rows._replace(dense=rest.dense)
            again = engine.assign(others, own, self.units, self.rule, self.unit_count)
            for kept, better in zip(assignments, again, strict=True):
                np.asarray(kept)[own] = np.asarray(better)[own]
        return np.asarray(unseen.any(axis=1))

    def _matches(self, assignments: Assignments) -> Array:
        return assignments.matches.clip(-1 if self.rule.variant == ART2A else 0, 1)

    def _explain(
        self, data: Dataset, rows: Matrix, units: Array, novel: list[bool], top: int
    ) -> list[list[Json]]:
        """Against the nearest point of a box, or else against the unit's own point."""
        width, terms = self.features.dense_width, rows.terms or Sparse.empty(len(rows))
        places = (terms.indices + width, np.repeat(units, np.diff(terms.starts)))
        if self.rule.variant == FUZZY:
            expected = rows.dense.clip(self.weights[:width, units].T, self.highs[:width, units].T)
            expected_terms = self.highs[places]
        else:
            expected, expected_terms = self._points(units), self.weights[places]
        expected = self.expected_cells(rows.dense, expected, novel)
        return explanations(self.features, data, rows, expected, expected_terms, top)


def _lengths(weights: Array) -> Array:
    return np.asarray(np.maximum(np.linalg.norm(weights, axis=0), 1e-30))
