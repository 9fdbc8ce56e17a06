"""A trained PLS model: its state, its answers and its description."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, require_shape, tidy
from weightd.core.common.classes import check_labels, label_metrics
from weightd.core.common.classification import evaluation
from weightd.core.common.projections.gaps import completed
from weightd.core.common.projections.monitoring import Monitored
from weightd.core.common.projections.rows import (
    check_rows,
    signs,
    squares,
    training_rows,
    warn_of_rank,
)
from weightd.core.dataset import Dataset
from weightd.core.kinds.pls import settings
from weightd.core.kinds.pls.training import Targets, check_targets, fit_components
from weightd.core.labels import spelling
from weightd.core.metrics import ANSWER_METRICS, accuracy_of, normal_rmse_interval
from weightd.core.network import Epoch, Job
from weightd.errors import Invalid
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class PartialLeastSquares(Monitored):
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
        if job.data.targets is not None:
            if job.data.columns.label:
                raise Invalid("A pls model predicts targets or a label. Name only one of them.")
            check_targets(job.data.targets, job.data.columns.targets)
        elif not job.data.columns.label:
            raise Invalid("A pls model needs targets or labels. Set `target_column`, or use pca.")
        else:
            cells = check_labels(job, cls.name) * len(job.data)
            job.limits.require("max_cells", cells, "Rows × labels")
        check_rows(job, job.params.components or job.params.max_components)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        most = job.params.components or job.params.max_components
        job, targets = Targets.of(job)
        features, centre, rows = training_rows(job, most)
        rows, centre, plane = completed(rows, centre, job.params)
        found, intercepts, training, validation = fit_components(job, rows, targets, most)
        warn_of_rank(job, job.params.components, count := len(found.axes))
        if not job.params.components and count == most < min(rows.shape):
            job.warnings.append(
                f"The last count that was tried, {most}, did best. Try a higher `max_components`."
            )
        curves = {"error": training.reported(targets).tolist()}
        if validation:
            curves["validation_error"] = validation.reported(targets).tolist()
        tried = len(training.squared)
        for at in range(tried):
            point = {name: curve[at] for name, curve in curves.items()}
            yield Epoch((at + 1) / tried, point | {"components": at + 1})
        metrics: Json = {name: curve[count - 1] for name, curve in curves.items()}
        if validation:
            metrics |= {"measured_on": "cross_validation", "measured_rows": len(rows)}
        if validation and targets.labels:
            metrics |= accuracy_of(round((1 - metrics["validation_error"]) * len(rows)), len(rows))
        elif validation:
            metrics["rmse"] = metrics["validation_error"]
            metrics["rmse_interval"] = normal_rmse_interval(metrics["rmse"], len(rows))
            each = tidy(np.sqrt(validation.squared[count - 1]) * targets.spread)
            metrics["rmse_by_target"] = dict(zip(features.columns.targets, each, strict=True))
        present = ~np.isnan(targets.values)
        whole_variance = (squares(np.where(present, targets.values, 0).T) / present.sum(0)).sum()
        shares = 1 - training.squared[:count].sum(axis=1) / whole_variance
        metrics["target_variance_explained"] = float(shares[-1])
        sign = signs(found.weights)[:, None]
        return cls._measured(
            rows,
            found.axes * sign,
            found.loadings * sign,
            plane,
            features=features,
            centre=centre,
            params=job.params,
            labels=targets.labels,
            metrics=metrics,
            weights=found.weights * sign,
            target_loadings=found.target_loadings * sign * targets.spread,
            intercepts=targets.mean + intercepts * targets.spread,
            target_explained=np.maximum(np.diff(shares, prepend=0), 0),
        )

    @property
    def _outputs(self) -> list[str]:
        return list(map(spelling, self.labels)) or self.features.columns.targets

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

    def _scored(self, data: Dataset, results: list[Json]) -> Json:
        distances = super()._scored(data, results)
        if self.labels:
            return label_metrics(data, results) | distances
        return evaluation.regression(data, self._outputs, results) | distances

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
