"""A trained PLS model: its state, its answers and its description."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, require_shape, tidy
from weightd.core.common.classification import evaluation
from weightd.core.common.projections.monitoring import Monitored
from weightd.core.dataset import Dataset
from weightd.core.kinds.pls import settings, training
from weightd.core.labels import written
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job
from weightd.core.totals import Totals
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class PartialLeastSquares(Monitored):
    """The axes that best predict the targets.

    >>> from weightd import Model
    >>> rows = [[x, x % 3] for x in range(20)]
    >>> model = Model("pls").fit(rows, [a + b + 0.5 for a, b in rows])
    >>> model.predict([[4, 2]]).round(2).tolist()
    [6.5]
    """

    name = "pls"
    summary = "Partial least squares: predicts numbers or labels from many correlated columns."
    Params = settings.Params
    Result = settings.Result
    metric_names = (*Monitored.metric_names, "target_variance_explained", *ANSWER_METRICS)

    params: settings.Params
    #: Components × features: the unit weights of NIPALS, each for what the earlier ones leave.
    weights: Doubles2D
    #: Components × targets, in the targets' own units, as `intercepts` are.
    target_loadings: Doubles2D
    intercepts: Doubles
    #: The share of the targets' variance that each component explains.
    target_explained: Doubles

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("weights", self.weights, *self.axes.shape)
        require_shape("target_loadings", self.target_loadings, len(self.axes), len(self._outputs))
        require_shape("intercepts", self.intercepts, len(self._outputs))
        require_shape("target_explained", self.target_explained, len(self.axes))

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        training.check(job)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        return cls(**(yield from training.fit(job)))

    @property
    def _outputs(self) -> list[str]:
        return list(map(written, self.labels)) or self.features.columns.targets

    def _by_output(self, values: Array, origin: Array | None = None) -> list[Json]:
        names = self._outputs
        return [dict(zip(names, row, strict=True)) for row in tidy(values, origin)]

    def _outcomes(self, scores: Array) -> Json:
        values = scores @ self.target_loadings + self.intercepts
        if self.labels:
            labels = [self.labels[code] for code in values.argmax(axis=1).tolist()]
            return {"label": labels, "values": self._by_output(values)}
        if values.shape[1] == 1:
            return {"value": tidy(values[:, 0], self.intercepts)}
        return {"values": self._by_output(values, self.intercepts)}

    def _add_outcomes(self, totals: Totals, data: Dataset, results: list[Json]) -> None:
        if self.labels:
            evaluation.add_labels(totals, data, results)
        else:
            evaluation.regression(totals, data, self._outputs, results)

    def _described(self, unit: int, terms: int) -> Json:
        """`vip` and `coefficients` are of the whole model, and come with its last component."""
        described = super()._described(unit, terms)
        described["target_variance_explained"] = tidy(self.target_explained[unit])
        (described["target_loadings"],) = self._by_output(self.target_loadings[unit : unit + 1])
        if self.features.column_width:
            described["weights"] = self._by_column(self.weights[unit])
        return described | (self._whole_model(terms) if unit == self.unit_count - 1 else {})

    def _whole_model(self, terms: int) -> Json:
        shares = self.target_explained / max(self.target_explained.sum(), 1e-300)
        vip = np.sqrt(self.features.width * shares @ self.weights**2)
        described: Json = {"vip": self._by_column(vip)} if self.features.column_width else {}
        if self.features.vocabulary is not None:
            return described | {"vip_terms": self.features.top_terms(vip, terms)}
        slopes, bias = self._in_user_units(self.target_loadings.T @ self.axes)
        by_output = zip(self._outputs, map(self._by_column, slopes), strict=True)
        (described["intercepts"],) = self._by_output((bias + self.intercepts)[None])
        return described | {"coefficients": dict(by_output)}
