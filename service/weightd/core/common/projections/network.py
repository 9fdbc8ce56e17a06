"""A network whose units are axes through the data's centre."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from marshmallow import fields

from weightd.core.arrays import Array, Doubles, Doubles2D, blocks, require_shape, tidy
from weightd.core.common.novelty import NoveltyResult, add_columns, without_unknown
from weightd.core.common.plane import Plane
from weightd.core.common.projections.gaps import GapParams
from weightd.core.common.projections.rows import centred
from weightd.core.dataset import Dataset
from weightd.core.network import Network, WeightTable
from weightd.core.settings import KindOptions
from weightd.errors import Invalid
from weightd.schema import Json, described

MOST_COMPONENTS = 1000


class ProjectionParams(GapParams):
    components: int | None


class ProjectionResult(NoveltyResult):
    scores = fields.List(
        fields.Float(), **described("The row's place on each component.", allow_none=True)
    )
    reason = fields.String(**described("Why the row has no answer."))


@dataclass(kw_only=True, eq=False)
class Projection(Network):
    Options: ClassVar[type[KindOptions]] = KindOptions

    params: ProjectionParams
    centre: Doubles
    #: Components × features. Scores are the centred row's products with these.
    axes: Doubles2D
    #: Components × features. Scores times these rebuild the centred row.
    loadings: Doubles2D
    #: The share of variance that each component explains.
    explained: Doubles
    #: Estimates missing cells.
    plane: Plane

    def __post_init__(self) -> None:
        count, width = len(self.explained), self.features.width
        require_shape("centre", self.centre, width)
        require_shape("axes", self.axes, count, width)
        require_shape("loadings", self.loadings, count, width)
        require_shape("plane.mean", self.plane.mean, width)
        if not 0 < self.unit_count <= count:
            raise Invalid(f"A stored {self.name} model must state its number of components.")

    @property
    def unit_count(self) -> int:
        return self.params.components or 0

    @abstractmethod
    def _answers(self, rows: Array, missing: Array, options: Any) -> tuple[list[Json], Array]:
        """Results and novelties for centred rows whose `missing` cells were estimated."""

    @property
    def _has_limits(self) -> bool:
        return True

    def predict(self, data: Dataset, options: Any) -> list[Json]:
        matrix, results, novelties = self.features.transform(data), [], [np.empty(0)]
        for block in (parts := list(blocks(len(data), self.features.width))):
            rows = centred(matrix.take(block) if len(parts) > 1 else matrix, self.centre)
            missing = np.isnan(rows)
            rows = self.plane.filled(rows) if missing.any() else rows
            answers, novelty = self._answers(rows, missing, options)
            results += answers
            novelties.append(novelty)
        known, rated = matrix.known(), np.concatenate(novelties)
        flags = self.novelty_scale.columns(
            data, rated, known, options.novelty_rate, self._has_limits
        )
        return without_unknown(add_columns(results, flags), known)

    def weight_table(self) -> WeightTable:
        weights, bias = self._in_user_units(self.axes[: self.unit_count])
        return WeightTable(self.features.names, weights, bias=bias)

    def describe(self, units: range, terms: int) -> list[Json]:
        totals = np.cumsum(self.explained)
        return [
            {
                "unit": unit,
                "variance_explained": tidy(self.explained[unit]),
                "cumulative_variance_explained": tidy(totals[unit]),
                **self._described(unit, terms),
            }
            for unit in units
        ]

    def _described(self, unit: int, terms: int) -> Json:
        loadings, described = self.loadings[unit], dict[str, object]()
        if self.features.column_width:
            described["loadings"] = self._by_column(loadings)
        if self.features.vocabulary is not None:
            described["terms"] = self.features.top_terms(loadings, terms)
            opposite = self.features.top_terms(-loadings, terms)
            described["opposite_terms"] = [t | {"weight": -t["weight"]} for t in opposite]
        return described

    def _by_column(self, values: Array) -> Json:
        width = self.features.column_width
        return dict(zip(self.features.names[:width], tidy(values[:width]), strict=True))

    def _in_user_units(self, axes: Array) -> tuple[Array, Array]:
        """Weights and biases that give from unscaled rows what `axes` give from centred ones."""
        scaling, width = self.features.scaling, self.features.dense_width
        weights = axes.copy()
        weights[:, :width] /= scaling.spread
        return weights, -(axes @ self.centre) - weights[:, :width] @ scaling.offset
