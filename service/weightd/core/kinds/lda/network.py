"""A trained discriminant model: its state, its answers and its description."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Self

from weightd.core.arrays import Array, Doubles, Doubles2D, blocks, require_shape, tidy
from weightd.core.common.classification import evaluation
from weightd.core.common.classification.answers import single_label
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.schemas import (
    LabelOptions,
)
from weightd.core.common.projections.network import (
    Projection,
)
from weightd.core.common.projections.rows import centred
from weightd.core.dataset import Dataset
from weightd.core.kinds.lda import settings, training
from weightd.core.kinds.lda.fisher import log_odds
from weightd.core.kinds.lda.novelty import Novelty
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
    Options = LabelOptions
    Result = settings.Result
    metric_names = ("error", *ANSWER_METRICS)

    params: settings.ResolvedParams
    #: Labels × axes: the mean scores.
    centroids: Doubles2D
    log_priors: Doubles
    novelty: Novelty = field(default_factory=Novelty)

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

    @property
    def _has_limits(self) -> bool:
        return self.novelty.distance is not None or self.novelty.familiarity is not None

    def _odds(self, scores: Array) -> Doubles2D:
        """Rows × labels."""
        return log_odds(scores, self.centroids, self.log_priors)

    def _answers(
        self, rows: Array, missing: Array, options: LabelOptions
    ) -> tuple[list[Json], Array]:
        scores, softmax = rows @ self.axes.T, Calibration.plain(len(self.labels))
        results, _ = single_label(self._odds(scores), self.labels, softmax, options)
        for result, own in zip(results, tidy(scores[:, : self.unit_count]), strict=True):
            # Log-odds are known only up to a constant, so the winner's says nothing.
            del result["score"]
            result["scores"] = own
        return results, self.novelty.of(rows, self.centre, self.features.dense_width)

    def measure(self, data: Dataset, totals: Totals, options: LabelOptions) -> None:
        results = self.predict(data, replace(options, top_k=0))
        evaluation.single_label(totals, data, self.labels, results)
        matrix, softmax = self.features.transform(data), Calibration.plain(len(self.labels))
        for block in blocks(len(data), max(self.features.width, len(self.labels))):
            scores = self.plane.filled(centred(matrix.take(block), self.centre)) @ self.axes.T
            odds = self._odds(scores)
            probabilities = evaluation.as_answered(softmax, odds, self.labels, results[block])
            evaluation.add_curves(totals, data.take(block), self.labels, probabilities)

    def _described(self, unit: int, terms: int) -> Json:
        means = zip(self.labels, tidy(self.centroids[:, unit]), strict=True)
        centroids = [{"label": label, "score": score} for label, score in means]
        return super()._described(unit, terms) | {"centroids": centroids}
