"""A trained discriminant model: its state, its answers and its description."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, require_shape, tidy
from weightd.core.common.classification.answers import single_label
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.evaluation import add_labels
from weightd.core.common.classification.schemas import (
    TopOption,
)
from weightd.core.common.projections.network import (
    Projection,
)
from weightd.core.dataset import Dataset
from weightd.core.kinds.lda import settings, training
from weightd.core.kinds.lda.fisher import log_odds
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job
from weightd.core.totals import Totals
from weightd.errors import Invalid
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class Discriminants(Projection):
    """The axes that best separate the labels.

    >>> from weightd import Model
    >>> rows = [[x, x % 3] for x in range(20)]
    >>> Model("lda").fit(rows, ["low"] * 10 + ["high"] * 10).predict([[2, 1]]).tolist()
    ['low']
    """

    name = "lda"
    summary = "Linear discriminants: the directions that best tell labels apart, and a classifier."
    Params = settings.Params
    Options = TopOption
    Result = settings.Result
    metric_names = ("error", *ANSWER_METRICS)

    params: settings.ResolvedParams
    #: Labels × axes: the mean scores.
    centroids: Doubles2D
    log_priors: Doubles

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("centroids", self.centroids, len(self.labels), len(self.axes))
        require_shape("log_priors", self.log_priors, len(self.labels))
        if len(self.labels) < 2:
            raise Invalid("A stored lda model needs 2 labels or more.")

    @classmethod
    def check(cls, job: Job[settings.Params]) -> None:
        training.check(job)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        return cls(**(yield from training.fit(job)))

    def _answers(self, rows: Array, missing: Array, options: TopOption) -> list[Json]:
        scores = rows @ self.axes.T
        odds = np.ascontiguousarray(log_odds(scores, self.centroids, self.log_priors).T)
        softmax = Calibration.plain(len(self.labels))
        results, _ = single_label(odds, self.labels, softmax, options.top_k)
        for result, own in zip(results, tidy(scores[:, : self.unit_count]), strict=True):
            # Log-odds are known only up to a constant, so the winner's says nothing.
            del result["score"]
            result["scores"] = own
        return results

    def measure(self, data: Dataset, totals: Totals) -> None:
        add_labels(totals, data, self.predict(data, TopOption(top_k=0)))

    def _described(self, unit: int, terms: int) -> Json:
        means = zip(self.labels, tidy(self.centroids[:, unit]), strict=True)
        centroids = [{"label": label, "score": score} for label, score in means]
        return super()._described(unit, terms) | {"centroids": centroids}
