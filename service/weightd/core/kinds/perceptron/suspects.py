"""Rows whose answer is probably wrong, by cross-validation.

Wrong rows also mislead the fits that judge the others. So the rows are judged twice, the second
time by fits that leave out the worst of the first.
"""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.holdout import folds_of
from weightd.core.kinds.perceptron import training
from weightd.core.kinds.perceptron.head import with_head
from weightd.core.kinds.perceptron.settings import Params
from weightd.core.kinds.perceptron.tasks import MULTILABEL, REGRESSION, Task
from weightd.core.kinds.perceptron.validation import margins_of
from weightd.core.network import Epoch, Job, Suspects
from weightd.core.threads import in_waves, one_blas_thread

_FOLDS, _EPOCHS, _ROUNDS = 6, 3, 2
# A target is suspect at this many typical errors from its estimate.
_FAR = 4.0


def find(job: Job[Params]) -> Generator[Epoch, None, Suspects]:
    task = Task.of(job.data)
    if (folds := folds_of(job.data, _FOLDS, job.params.seed, task.strata())).max() == 0:
        return Suspects(np.empty(0, np.int64), [])
    with one_blas_thread(), job.embeddings.in_use():
        job = with_head(replace(job, params=replace(job.params, label_names=False)), task)
        # No label shapes the features, so that one matrix serves every fold.
        rows = training.prepared(job, task, by_label=False)
        params, rates = training.resolved(job, rows, 0)
        scores, doubtful = np.empty((len(folds), task.units), np.float32), np.zeros(len(folds), "?")

        def judge(fold: int) -> None:
            own = np.flatnonzero(held := folds == fold)
            epochs = params.epochs or (_EPOCHS if job.data.texts else 10 * _EPOCHS)
            layer = training.fit_fold(rows, held | doubtful, params, rates, epochs)
            scores[own] = layer.scores(rows.matrix.take(own), rows.features.scaling.mean)

        for done in range(_ROUNDS):
            for fold, _ in enumerate(in_waves(judge, range(folds.max() + 1))):
                yield Epoch((done + fold / _FOLDS) / _ROUNDS, {})
            wrong = _contradicted(task, scores)
            doubtful[wrong[: len(wrong) // 2]] = True
    return Suspects(wrong, _guesses(job, task, scores[wrong]))


def _contradicted(task: Task, scores: Array) -> Array:
    """The rows whose answers the scores speak against, those that they do most first."""
    if task.classes is not None:
        support = ranks = margins_of(scores, task.classes)
        if task.units > 1:
            # A label that only trails a close rival is more often hard than wrong.
            ranks = ranks + 2 * (scores[np.arange(len(scores)), task.classes] - scores.mean(axis=1))
    elif task.name == MULTILABEL:
        support = ranks = np.where(task.truth.scipy().toarray() > 0, scores, -scores).min(axis=1)
    else:
        errors = np.abs(scores - (truth := task.truth.scipy().toarray()))
        typical = np.maximum(1.48 * np.median(errors, axis=0), 1e-3 * truth.std(axis=0) + 1e-30)
        support = ranks = _FAR - (errors / typical).max(axis=1)
    wrong = np.flatnonzero(support < 0)
    return wrong[np.argsort(ranks[wrong], kind="stable")]


def _guesses(job: Job[Params], task: Task, scores: Array) -> list[Any]:
    if task.name == REGRESSION:
        names, values = job.data.columns.targets, tidy(scores + task.origin, task.origin)
        return [own[0] if len(own) == 1 else dict(zip(names, own, strict=True)) for own in values]
    if task.name == MULTILABEL:
        return [[task.labels[unit] for unit in np.flatnonzero(own > 0)] for own in scores]
    codes = scores.argmax(axis=1) if task.units > 1 else (scores[:, 0] > 0).astype(int)
    return [task.labels[code] for code in codes.tolist()]
