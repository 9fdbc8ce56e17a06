"""How an embedding enters the layer, chosen by cross-validation.

The choices are the kernel, the embedding's weight, and whether labels' names are rows. For few
rows, kernel ridge regression stands in for the rule, since one matrix inverse gives every row's
held-out score. The best weight falls as rows grow, so many rows try the rule itself.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from weightd.core.arrays import Array
from weightd.core.common.classification.label_sets import label_sets
from weightd.core.dataset import Dataset, concatenate
from weightd.core.features.encoder import USUAL_LENGTH, Encoder
from weightd.core.features.kernel_widths import EMBEDDING_FEATURES, LINEAR_SHARE, SHARPNESS
from weightd.core.features.tokens import words_of
from weightd.core.features.vocabulary import Vocabulary
from weightd.core.holdout import families, folds_of
from weightd.core.kinds.perceptron import training
from weightd.core.kinds.perceptron.settings import Params
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, MULTILABEL, Task
from weightd.core.labels import Label, spelling, written
from weightd.core.network import Job
from weightd.core.threads import in_parallel

_WEIGHTS = (2.4, USUAL_LENGTH, 0.7, 0.4)
_FEWEST_ROWS, _ROWS_FOR_ALL, _MOST_LEFT_OUT, _MOST_ROWS = 10, 100, 2000, 20_000
_MOST_LABELS, _MOST_ROWS_A_NAME = 1000, 100
_FOLDS, _TRIED_FOLDS, _EPOCHS = 4, 2, 3
_RIDGE, _FEW_ROWS_A_LABEL = 0.1, 20
# A choice must beat the usual one by so many standard errors.
_DOUBT = 0.5
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


class Head(NamedTuple):
    kernel: str
    embedding_weight: float
    label_names: bool


def with_head(job: Job[Params], task: Task) -> Job[Params]:
    """The job with the choices made that the user left open."""
    if not (job.input.encoder and job.data.texts):
        useful = job.params.label_names is None and _names_occur(job.data, task.labels)
        return replace(job, params=replace(job.params, label_names=True)) if useful else job
    cells, affordable = (
        len(job.data) * EMBEDDING_FEATURES,
        job.limits.affordable_features(task.units),
    )
    fits = 2 * cells <= job.limits.max_cells and affordable > 4 * EMBEDDING_FEATURES
    few_each = len(job.data) <= _MOST_ROWS_A_NAME * len(task.labels)
    named = few_each and any(name_of(label) for label in task.labels)
    asked = job.input.kernel, job.input.embedding_weight, job.params.label_names
    usual = ("rbf", "linear")[not fits :], _WEIGHTS, (True, False)[not named :]
    options = [own if it is None else (it,) for it, own in zip(asked, usual, strict=True)]
    head = Head._make(own[0] for own in options)
    if len(job.data) >= _FEWEST_ROWS and len(task.labels) <= _MOST_LABELS and None in asked:
        losses = cache(
            (_leave_one_out if len(job.data) <= _MOST_LEFT_OUT else _held_out)(job, task)
        )
        # Few rows can tell only whether the names mean anything.
        for place in (2, 1, 0) if len(job.data) >= _ROWS_FOR_ALL else (2,):
            for value in options[place][1:]:
                other = Head._make((*head[:place], value, *head[place + 1 :]))
                gains = losses(head) - losses(other)
                if gains.mean() <= _DOUBT * gains.std() / len(gains) ** 0.5:
                    break
                head = other
    return _with(job, head)


def _with(job: Job[Params], head: Head) -> Job[Params]:
    input = replace(job.input, kernel=head.kernel, embedding_weight=head.embedding_weight)
    return replace(job, input=input, params=replace(job.params, label_names=head.label_names))


def name_of(label: Label) -> str:
    """Its words, or nothing if it has no letter."""
    name = _WORD_BREAK.sub(" ", written(label)).strip()
    return name if any(map(str.isalpha, name)) else ""


def _names_occur(data: Dataset, labels: list[Label]) -> bool:
    """Whether labels have few texts each, and most are named by words that those texts use."""
    if not data.texts or not 0 < len(data) <= _FEW_ROWS_A_LABEL * len(labels):
        return False
    words = {spelling(label): set(words_of(name_of(label))) for label in labels}
    met: set[str] = set()
    for cell, *texts in zip(label_sets(data.labels or []), *data.texts, strict=True):
        if own := set(map(spelling, cell)) - met:
            used = {word for word in words_of(" ".join(texts)) if len(word) > 2}
            met |= {label for label in own if not used.isdisjoint(words[label])}
    return len(met) > len(labels) / 2


def with_names(data: Dataset, labels: list[Label]) -> Dataset:
    """The rows, and then one for each label's name."""
    if not data.texts or not (named := list(filter(name_of, labels))):
        return data
    count = len(named)
    texts = [list(map(name_of, named)), *([""] * count for _ in data.texts[1:])]
    numbers = np.full((count, data.numbers.shape[1]), np.nan, data.numbers.dtype)
    cells = [[label] for label in named] if data.columns.multi_label else named
    names = Dataset(
        data.columns, numbers, texts, [[None] * count for _ in data.categories], [*cells]
    )
    return concatenate([data, names])


def _leave_one_out(job: Job[Params], task: Task) -> Callable[[Head], Array]:
    """Gives the rows' losses. A copy of a row would give it away, so copies are left out."""
    sample = np.unique(families(job.data), return_index=True)[1]
    data = with_names(job.data.take(sample), task.labels)
    vectors = np.nan_to_num(Encoder.named(job.input.encoder or "", 1).transform(data.texts))
    # Weighting by entropy would let each row see its own label.
    terms = Vocabulary.fit(
        data.texts, job.input.terms._replace(weighting="tfidf"), 2**18, None, False
    )
    of_terms, products = (terms[1].scipy() @ terms[1].scipy().T).toarray(), vectors @ vectors.T
    curved = np.exp(SHARPNESS * (products - 1)) + LINEAR_SHARE**2 * products
    truth = Task.over(data, task.name, task.labels).truth.scipy().toarray()
    truth -= truth.mean(axis=0)
    truth /= truth.std(axis=0).clip(1e-30) if not task.labels else 1

    def losses(head: Head) -> Array:
        rows = slice(None if head.label_names else len(sample))
        gram = (curved if head.kernel == "rbf" else products)[rows, rows].copy()
        gram += of_terms[rows, rows] / np.float32(head.embedding_weight**2)
        gram.flat[:: len(gram) + 1] += _RIDGE * (1 + 1 / head.embedding_weight**2)
        factor = lapack.strtri(lapack.spotrf(gram, lower=True)[0], lower=True)[0]
        errors = factor.T @ (factor @ truth[rows]) / np.einsum("rc,rc->c", factor, factor)[:, None]
        return _losses(truth[: len(sample)], (truth[rows] - errors)[: len(sample)], task.name)

    return losses


def _held_out(job: Job[Params], task: Task) -> Callable[[Head], Array]:
    """Gives the losses of the rows of some folds."""
    sample = np.random.default_rng(job.params.seed).permutation(len(job.data))[:_MOST_ROWS]
    data = job.data.take(sample)
    folds = folds_of(data, _FOLDS, job.params.seed)
    # The folds run side by side, and would each encode the same texts.
    Encoder.named(job.input.encoder or "").transform(data.texts)

    def losses(head: Head) -> Array:
        rows = with_names(data, task.labels) if head.label_names else data
        own, own_task = (
            _with(replace(job, data=rows, warnings=[]), head),
            Task.over(rows, task.name, task.labels),
        )

        def of_fold(fold: int) -> Array:
            places = np.flatnonzero(folds == fold)
            held = np.isin(np.arange(len(rows)), places)
            with job.embeddings.in_use():
                prepared = training.prepared(own, own_task, held)
            layer = training.fit_fold(prepared, held, *training.resolved(own, prepared, 0), _EPOCHS)
            scores = layer.scores(prepared.matrix.take(places), prepared.features.scaling.mean)
            return _losses(own_task.truth.take(places).scipy().toarray(), scores, task.name)

        return np.concatenate(in_parallel(of_fold, range(min(_TRIED_FOLDS, folds.max() + 1))))

    return losses


def _losses(truth: Array, scores: Array, task: str) -> Array:
    """For labels, a smooth count of the mistakes, which varies less than their number."""
    right = truth > 0
    if task in (MULTICLASS, MULTILABEL):
        own = np.where(right, scores, -np.inf).max(axis=1).clip(scores.min())
        leads = own - np.where(right, -np.inf, scores).max(axis=1).clip(scores.min())
    elif task == BINARY:
        leads = np.where(right, scores, -scores)[:, 0]
    else:
        return np.asarray(np.square(scores - truth).mean(axis=1))
    return np.asarray(expit(-leads / (0.2 * np.abs(leads).mean() + 1e-30)))
