"""From a job's columns to the rows that units can win, and the labels that they can take."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from marshmallow import fields

from weightd.core.arrays import Array, Longs
from weightd.core.common.classes import coded_labels
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.encoder import USUAL_LENGTH
from weightd.core.features.latent import MOST_TERMS, LatentSpace
from weightd.core.features.matrix import Matrix
from weightd.core.features.numeric import column_width
from weightd.core.features.settings import InputSettings
from weightd.core.features.words import mostly_unspaced
from weightd.core.identity import first_copies
from weightd.core.labels import Label, distinct_labels
from weightd.core.network import Job
from weightd.core.online.recent import ENOUGH_ROWS
from weightd.core.settings import KindParams
from weightd.errors import Invalid
from weightd.limits import Limits
from weightd.schema import whole

_NOTHING = "No row has a value or a term to learn from"
#: Rows that are enough to estimate groups, a covariance and a threshold.
ENOUGH_TO_GROUP = 2 * ENOUGH_ROWS
#: Rarer words cost as much time and room as common ones, and hardly move a unit.
MOST_WEIGHTED_TERMS = 20_000
USUAL_DIMENSIONS, _ENOUGH_TEXTS = 100, 200
# A latent vector's length, as a share of that of an embedding beside it.
_BESIDE_EMBEDDING = 0.6


def dimensions_setting() -> fields.Integer:
    about = (
        "How many latent dimensions stand in for the terms of texts; 0 keeps the terms. By default "
        f"{USUAL_DIMENSIONS} from {_ENOUGH_TEXTS} texts on, or from {ENOUGH_TO_GROUP} with "
        "an encoder."
    )
    return whole(None, about, high=1000)


def latent_dimensions(job: Job[KindParams], given: int | None) -> int:
    weighting, *ngrams = job.input.terms
    if not (job.data.texts and any(ngrams)):
        return 0
    if given is not None:
        return given
    written = sum(any(map(str.strip, row)) for row in zip(*job.data.texts, strict=True))
    enough = written >= (ENOUGH_TO_GROUP if job.input.encoder else _ENOUGH_TEXTS)
    return USUAL_DIMENSIONS if enough and weighting in ("tfidf", "entropy") else 0


class Inputs(NamedTuple):
    features: Features
    #: All of the job's rows.
    matrix: Matrix
    #: The places of those that have anything to go by, in a random order.
    order: Longs
    #: The dense block of the first of those, as it would be had the features not seen them.
    unseen: Array
    #: For each row, the place of the first that equals it.
    copies: Longs


def fit_inputs(
    job: Job[KindParams], settings: InputSettings, affordable: int, dimensions: int
) -> Inputs:
    data, random, latent = job.data, np.random.default_rng(job.params.seed), None
    copies = first_copies(data)
    if data.texts:
        settings = _whole_words(settings, 2 if dimensions and mostly_unspaced(data.texts) else 1)
    if dimensions:
        most = min(settings.max_features or MOST_TERMS, job.limits.max_weights // dimensions)
        beside = _BESIDE_EMBEDDING * (settings.embedding_weight or USUAL_LENGTH)
        latent = LatentSpace.fit(
            data.texts,
            settings.terms,
            distinct=np.unique(copies),
            most_terms=max(1, most),
            dimensions=dimensions,
            length=beside if settings.encoder else 1.0,
            codes=coded_labels(data)[1],
            random=random,
        )
    features, matrix = Features.fit(data, settings, affordable, latent=latent)
    order = random.permutation(_known_rows(job, matrix))
    if latent is None:
        return Inputs(features, matrix, order, matrix.dense[:0], copies)
    usable = ~np.isnan(latent.left_out_vectors[:, 0])
    first = latent.left_out[usable]
    unseen = matrix.dense[first]
    unseen[:, -latent.space.width :] = latent.left_out_vectors[usable]
    return Inputs(
        features, matrix, np.concatenate([first, order[~np.isin(order, first)]]), unseen, copies
    )


def check_inputs(job: Job[KindParams]) -> None:
    data = job.data
    has_levels = any(cell is not None for cells in data.categories for cell in cells)
    has_words = any(text.strip() for texts in data.texts for text in texts)
    if not (has_levels or has_words) and np.isnan(data.numbers).all():
        raise Invalid(f"{_NOTHING}: every input cell is empty.")
    cells = len(data) * column_width(data)
    job.limits.require("max_cells", cells, "Rows × columns, with one for each category,")
    if job.input.snv or job.input.savgol_window:
        raise Invalid(
            "Maps and ART answer in the units of your columns, which `snv` and `savgol_window` "
            "would change. Filter the spectra before you send them."
        )


def planned_width(job: Job[KindParams], dimensions: int | None) -> int:
    """The features that limits must allow. Without `max_features`, terms are cut to fit them."""
    terms = (dimensions or job.input.max_features or 1) if job.data.texts else 0
    return column_width(job.data) + terms


def affordable_width(limits: Limits, weights_per_feature: int) -> int:
    within_limit = limits.max_weights // weights_per_feature
    return min(limits.affordable_features(weights_per_feature), within_limit)


def _whole_words(given: InputSettings, longest: int) -> InputSettings:
    """`given`, with n-grams by default such that a unit's top terms read as a topic."""
    if given.word_ngrams is None:
        return given
    _, words, chars = given.terms_or([1, longest], None)
    return replace(given, word_ngrams=words, char_ngrams=chars)


def _known_rows(job: Job[KindParams], matrix: Matrix) -> Longs:
    """The places of the rows that have anything to go by. The run warns of the others."""
    known = matrix.known()
    if not known.any():
        raise Invalid(f"{_NOTHING}.")
    if not known.all():
        job.warnings.append(
            f"Left out {(~known).sum():,} of {len(known):,} rows that have no value or known term; "
            f"the first is row {known.argmin() + 1:,}."
        )
    return np.flatnonzero(known)


def check_outcomes(data: Dataset, units: int, limits: Limits, known: Sequence[Label] = ()) -> None:
    """Refuse labels that `units` units cannot vote on, beside those that they know."""
    if data.columns.multi_label:
        raise Invalid("A unit has one label. For several labels a row, train a perceptron.")
    count = len(distinct_labels({*known, *(data.labels or ())}))
    limits.require("max_labels", count, "The number of labels")
    limits.require("max_weights", units * count, "Units × labels")
