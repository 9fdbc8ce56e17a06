"""A run: the discriminants of all rows, and their error on held-out rows."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from weightd.core.arrays import Array, Ints
from weightd.core.common.classes import check_labels
from weightd.core.common.classification.evaluation import summary
from weightd.core.common.plane import Plane
from weightd.core.common.projections.gaps import completed
from weightd.core.common.projections.rows import (
    check_rows,
    labelled,
    sampled,
    training_rows,
    warn_of_rank,
)
from weightd.core.holdout import held_out
from weightd.core.kinds.lda.fisher import Fisher, discriminants, log_odds
from weightd.core.kinds.lda.novelty import Novelty
from weightd.core.kinds.lda.settings import Params, ResolvedParams
from weightd.core.metrics import accuracy_of
from weightd.core.network import Epoch, Job
from weightd.core.novelty_scale import NoveltyScale
from weightd.schema import Json


def check(job: Job[Params]) -> None:
    check_rows(job, check_labels(job, "lda") - 1)


def fit(job: Job[Params]) -> Generator[Epoch, None, Json]:
    """Train, and return the network's fields."""
    job, labels, codes = labelled(job)
    features, centre, rows = training_rows(job, len(labels) - 1)
    rows, centre, plane = completed(rows, centre, job.params)
    found = discriminants(rows, codes, job.params.shrinkage)
    count = min(job.params.components or len(found.axes), len(found.axes))
    _warn(job, found, min(len(labels) - 1, features.width))
    errors = {"error": _error(found, rows, codes)} | _validated(job, rows, codes)
    yield Epoch(1.0, {name: errors[name] for name in errors if name.endswith("error")})
    sums = np.maximum(np.vecdot(found.products, found.axes), 1e-300)
    loadings, total = found.products / sums[:, None], found.total / len(rows)
    whole = sampled(rows), centre, features.dense_width
    novelty = Novelty.fit(*whole)
    return {
        "novelty": novelty,
        "novelty_scale": NoveltyScale.of(novelty.of(*whole)),
        "features": features,
        "params": ResolvedParams.of(
            replace(job.params, components=count, shrinkage=found.shrinkage)
        ),
        "labels": labels,
        "metrics": errors,
        "centre": centre,
        "axes": found.axes,
        "loadings": loadings,
        "explained": found.explained,
        "plane": plane or Plane.of(np.zeros(len(centre)), loadings, sums / len(rows), total),
        "centroids": found.centroids,
        "log_priors": found.log_priors,
    }


def _warn(job: Job[Params], found: Fisher, possible: int) -> None:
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


def _error(found: Fisher, rows: Array, codes: Ints) -> float:
    answers = log_odds(rows @ found.axes.T, found.centroids, found.log_priors).argmax(axis=1)
    return int(np.count_nonzero(answers != codes)) / len(codes)


def _validated(job: Job[Params], rows: Array, codes: Ints) -> Json:
    if not job.params.validation:
        return {}
    held = held_out(job.data, job.params.validation, job.params.seed, codes)
    if not held.any():
        job.warnings.append("There are too few rows to hold any out.")
        return {}
    found = discriminants(rows[~held], codes[~held], job.params.shrinkage)
    error, count = _error(found, rows[held], codes[held]), int(held.sum())
    measured = accuracy_of(round((1 - error) * count), count) | {"validation_error": error}
    return summary(measured, "held_out", count)
