"""A trained discriminant model: its state, its answers and its description."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Ints, require_shape, tidy
from weightd.core.common.classes import check_labels, label_metrics
from weightd.core.common.classification.answers import single_label
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.evaluation import summary
from weightd.core.common.classification.schemas import (
    TopOption,
)
from weightd.core.common.projections.gaps import Plane, completed
from weightd.core.common.projections.network import (
    Projection,
)
from weightd.core.common.projections.rows import (
    check_rows,
    labelled,
    squares,
    training_rows,
    warn_of_rank,
)
from weightd.core.dataset import Dataset
from weightd.core.holdout import held_out
from weightd.core.kinds.lda import settings
from weightd.core.kinds.lda.fisher import Fisher, discriminants, log_odds
from weightd.core.metrics import ANSWER_METRICS, accuracy_of
from weightd.core.network import Epoch, Job
from weightd.errors import Invalid
from weightd.schema import Json


@dataclass(kw_only=True, eq=False)
class Discriminants(Projection):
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
        check_rows(job, check_labels(job, cls.name) - 1)

    @classmethod
    def fit(cls, job: Job[settings.Params]) -> Generator[Epoch, None, Self]:
        job, labels, codes = labelled(job)
        features, centre, rows = training_rows(job, len(labels) - 1)
        rows, centre, plane = completed(rows, centre, job.params)
        found = discriminants(rows, codes, job.params.shrinkage)
        count = min(job.params.components or len(found.axes), len(found.axes))
        _warn(job, found, min(len(labels) - 1, features.width))
        scores = rows @ found.axes.T
        errors = {"error": _error(found, scores, codes)} | _validated(job, rows, codes)
        yield Epoch(1.0, {name: errors[name] for name in errors if name.endswith("error")})
        sums = np.maximum(squares(scores.T), 1e-300)
        loadings = scores.T @ rows / sums[:, None]
        total = float(np.vdot(rows, rows)) / len(rows)
        return cls(
            features=features,
            params=settings.ResolvedParams.of(
                replace(job.params, components=count, shrinkage=found.shrinkage)
            ),
            labels=labels,
            metrics=errors,
            centre=centre,
            axes=found.axes,
            loadings=loadings,
            explained=found.explained,
            plane=plane or Plane.of(np.zeros(len(centre)), loadings, sums / len(rows), total),
            centroids=found.centroids,
            log_priors=found.log_priors,
        )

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

    def evaluate(self, data: Dataset) -> Json:
        return label_metrics(data, self.predict(data, TopOption(top_k=0)))

    def _described(self, unit: int, terms: int) -> Json:
        means = zip(self.labels, tidy(self.centroids[:, unit]), strict=True)
        centroids = [{"label": label, "score": score} for label, score in means]
        return super()._described(unit, terms) | {"centroids": centroids}


def _warn(job: Job[settings.Params], found: Fisher, possible: int) -> None:
    warn_of_rank(job, job.params.components, len(found.axes))
    if not job.params.components and len(found.axes) < possible:
        job.warnings.append(
            f"The data's rank ran out: the labels differ in {len(found.axes)} of {possible} "
            "possible directions."
        )
    if found.singular:
        job.warnings.append(
            "The rank of the covariance within labels ran out, so a tiny ridge was added and "
            "probabilities may be too sure. More rows or a higher `shrinkage` would help."
        )


def _error(found: Fisher, scores: Array, codes: Ints) -> float:
    answers = log_odds(scores, found.centroids, found.log_priors).argmax(axis=0)
    return int(np.count_nonzero(answers != codes)) / len(codes)


def _validated(job: Job[settings.Params], rows: Array, codes: Ints) -> Json:
    if not job.params.validation:
        return {}
    held = held_out(job.data, job.params.validation, job.params.seed, codes)
    if not held.any():
        job.warnings.append("There are too few rows to hold any out.")
        return {}
    found = discriminants(rows[~held], codes[~held], job.params.shrinkage)
    error, count = _error(found, rows[held] @ found.axes.T, codes[held]), int(held.sum())
    measured = accuracy_of(round((1 - error) * count), count) | {"validation_error": error}
    return summary(measured, "held_out", count)
