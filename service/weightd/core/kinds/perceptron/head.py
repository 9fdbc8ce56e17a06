"""How an embedding enters the layer, chosen by leave-one-out cross-validation.

Kernel ridge regression stands in for the rule, since one matrix inverse gives all its held-out
scores. The choices are the kernel, the embedding's weight, and whether labels' names are rows.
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
from weightd.core.dataset import Dataset, concatenate
from weightd.core.features.encoder import USUAL_LENGTH, Encoder
from weightd.core.features.kernel_widths import EMBEDDING_FEATURES, LINEAR_SHARE, SHARPNESS
from weightd.core.features.vocabulary import Vocabulary
from weightd.core.holdout import families
from weightd.core.kinds.perceptron.settings import Params
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, MULTILABEL, Task
from weightd.core.labels import Label, written
from weightd.core.network import Job

_WEIGHTS = (2.4, USUAL_LENGTH, 0.7, 0.4)
_FEWEST_ROWS, _MOST_ROWS, _MOST_LABELS = 10, 2000, 1000
_ROWS_FOR_ALL = 100
_RIDGE = 0.1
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
        return job
    cells, affordable = (
        len(job.data) * EMBEDDING_FEATURES,
        job.limits.affordable_features(task.units),
    )
    fits = 2 * cells <= job.limits.max_cells and affordable > 4 * EMBEDDING_FEATURES
    named = any(name_of(label) for label in task.labels)
    asked = job.input.kernel, job.input.embedding_weight, job.params.label_names
    usual = ("rbf", "linear")[not fits :], _WEIGHTS, (True, False)[not named :]
    options = [own if it is None else (it,) for it, own in zip(asked, usual, strict=True)]
    head = Head._make(own[0] for own in options)
    if len(job.data) >= _FEWEST_ROWS and len(task.labels) <= _MOST_LABELS and None in asked:
        losses = cache(_leave_one_out(job, task))
        # Few rows can tell only whether the names mean anything.
        for place in (2, 1, 0) if len(job.data) >= _ROWS_FOR_ALL else (2,):
            for value in options[place][1:]:
                other = Head._make((*head[:place], value, *head[place + 1 :]))
                gains = losses(head) - losses(other)
                if gains.mean() <= _DOUBT * gains.std() / len(gains) ** 0.5:
                    break
                head = other
    input = replace(job.input, kernel=head.kernel, embedding_weight=head.embedding_weight)
    return replace(job, input=input, params=replace(job.params, label_names=head.label_names))


def name_of(label: Label) -> str:
    """Its words, or nothing if it has no letter."""
    name = _WORD_BREAK.sub(" ", written(label)).strip()
    return name if any(map(str.isalpha, name)) else ""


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
    """Gives each sampled row's loss. A copy of a row would give it away, so none is sampled."""
    distinct = np.unique(families(job.data), return_index=True)[1]
    sample = np.random.default_rng(job.params.seed).permutation(distinct)[:_MOST_ROWS]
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
        return _losses(truth[: len(sample)], errors[: len(sample)], task.name)

    return losses


def _losses(truth: Array, errors: Array, task: str) -> Array:
    """For labels, a smooth count of the mistakes, which varies less than their number."""
    scores, right = truth - errors, truth > 0
    if task in (MULTICLASS, MULTILABEL):
        own = np.where(right, scores, -np.inf).max(axis=1).clip(-1)
        leads = own - np.where(right, -np.inf, scores).max(axis=1).clip(-1)
    elif task == BINARY:
        leads = np.where(right, scores, -scores)[:, 0]
    else:
        return np.asarray(np.square(errors).mean(axis=1))
    return np.asarray(expit(-leads / (0.2 * np.abs(leads).mean() + 1e-30)))
