"""A trained map: its answers and its description."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.common.novelty import without_unknown
from weightd.core.common.prototypes.explanation import explanations
from weightd.core.common.prototypes.summaries import Summaries
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.dataset import Dataset
from weightd.core.kinds.som import given_weights, learning, settings, training
from weightd.core.kinds.som.codebook import comparable
from weightd.core.kinds.som.expectation import expected, filled_cells
from weightd.core.kinds.som.state import MOST_ACTIVITY, MapState, Origin
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job, LearnBatch, Update, WeightTable, results_of
from weightd.core.novelty_scale import NoveltyScale
from weightd.core.state import State, unpack
from weightd.core.totals import Totals
from weightd.core.training import finished
from weightd.errors import TooLarge
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class SelfOrganizingMap(MapState):
    """A grid of units whose neighbours stand for similar rows. `rules` has the learning rules.

    >>> from weightd import Model
    >>> model = Model("som", {"rows": 1, "cols": 3}).fit([[x] for x in range(30)])
    >>> model.predict([[1], [15], [28]]).tolist()
    [0, 1, 2]
    """

    name = "som"
    summary = "A self-organizing map: lays rows out on a grid, so that similar rows are close."
    Params = settings.Params
    Options = settings.Options
    Result = settings.Result
    error_metric = "quantization_error"
    metric_names = ("quantization_error", "topographic_error", "empty_units", *ANSWER_METRICS)

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        training.check(job)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        return cls(**(yield from training.fit_in_a_run(job)))

    @classmethod
    def from_weights(cls, table: WeightTable, params: settings.Params, input_type: str) -> Self:
        return cls(**given_weights.read(table, params, input_type))

    def with_weights(self, table: WeightTable) -> Self | None:
        if len(table.weights) != self.unit_count or table.labels or table.bias is not None:
            return None
        return replace(self.edited(), weights=self._scaled(table.weights), origin=None)

    @classmethod
    def blank(cls, job: Job[settings.Params]) -> Self:
        training.check(job)
        fields = finished(training.fit(replace(job, params=replace(job.params, epochs=1))))
        stats = UnitStats.empty(len(fields["clusters"]), 0, len(job.data.columns.targets))
        fields |= {"labels": [], "metrics": {}, "stats": stats, "threshold": None}
        fields |= {"novelty_scale": NoveltyScale(), "detector": None, "summaries": Summaries()}
        return cls(**fields, origin=Origin(job.params, job.input))

    def _plan(self, lesson: LearnBatch) -> Update:
        return learning.plan(self, lesson)

    def _apply(self, effects: State) -> None:
        if "weights" in effects.arrays:
            # The lesson laid the map out afresh.
            self.__dict__ = vars(unpack(type(self), effects))
            return
        book = self.codebook
        moved = learning.replay(self, unpack(learning.Effects, effects))
        book.refresh(self.weights, moved)
        vars(self).pop("_u_matrix", None)

    def require_answerable(self, rows: int, options: settings.Options) -> None:
        if options.activity and rows * self.unit_count > MOST_ACTIVITY:
            most = MOST_ACTIVITY // self.unit_count
            raise TooLarge(f"This map gives `activity` for {most:,} rows a call, not {rows:,}.")

    def predict(self, data: Dataset, options: settings.Options) -> list[Json]:
        self.require_answerable(len(data), options)
        scaled = self.features.transform(data)
        matrix = comparable(scaled, self.codebook.distance)
        match = self.codebook.match(matrix, activity=options.activity)
        columns = {
            "unit": match.first.tolist(),
            **self._places(match.first),
            "distance": tidy(match.distance),
            **self.novelty_columns(data, matrix, match, options.novelty_rate),
            **self.answers(data, matrix, match.first),
        }
        if options.activity:
            shape = (len(data), self.lattice.rows, self.lattice.cols)
            columns["activity"] = tidy(match.activity.reshape(shape))
        if options.explain or options.fill:
            cells, terms = expected(self.codebook, scaled, match.first)
            if options.explain:
                # The detector of a map with the cosine sees only directions.
                plain = self.params.distance != "cosine"
                usual = (
                    self.expected_cells(scaled.dense, cells, columns["novel"]) if plain else cells
                )
                columns["explanation"] = explanations(
                    self.features, data, scaled, usual, terms, options.top_k
                )
            if options.fill:
                columns["filled"] = filled_cells(self.features, np.isnan(scaled.dense), cells)
        return self.taught.overlay(data, without_unknown(results_of(**columns), matrix.known()))

    def measure(self, data: Dataset, totals: Totals, options: settings.Options) -> None:
        matrix = comparable(self.features.transform(data), self.codebook.distance)
        known, match = matrix.known(), self.codebook.match(matrix)
        answers = self.answers(data, matrix, np.where(known, match.first, -1))
        totals.add_means(**training.row_errors(match.take(known), self.lattice))
        novel = self.novelty_columns(data, matrix, match, options.novelty_rate)["novel"]
        totals.add_means(novel_share=np.array(novel))
        self._add_outcomes(totals, data, answers)

    def weight_table(self) -> WeightTable:
        return WeightTable(self.features.names, self._in_user_units(self.weights.T))

    def describe(self, units: range, terms: int, shown: Array | None = None) -> list[Json]:
        places = np.array(units, np.int64)
        x, y = tidy(self.lattice.positions[places].T)
        columns = self.stats.describe(units, self.labels, self.targets) | self._places(places)
        columns |= {"x": x, "y": y, "u_matrix": tidy(self._u_matrix[places])}
        columns["neighbors"] = [
            [unit for unit in around if unit >= 0]
            for around in self.lattice.neighbors[places].tolist()
        ]
        if self.features.column_width:
            columns["prototype"] = self.features.by_column(self._points(places), shown)
        return results_of(**columns | self._unit_terms(units, terms))

    def _places(self, units: Array) -> dict[str, list[int]]:
        row, col = np.divmod(units, self.lattice.cols)
        return {"row": row.tolist(), "col": col.tolist(), "cluster": self.clusters[units].tolist()}

    @cached_property
    def _u_matrix(self) -> Array:
        """Each unit's mean distance from its neighbours."""
        edges, size = self.lattice.edges, self.unit_count
        lengths = np.repeat(self.codebook.between(edges[:, 0], edges[:, 1]), 2)
        counts = np.bincount(edges.ravel(), minlength=size)
        return np.bincount(edges.ravel(), lengths, size) / np.maximum(counts, 1)
