"""From a job's columns to the rows that units can win, and the labels that they can take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weightd.core.arrays import Longs
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Matrix
from weightd.core.features.numeric import column_width
from weightd.core.features.settings import InputSettings
from weightd.core.labels import Label, distinct_labels
from weightd.core.network import Job
from weightd.core.settings import KindParams
from weightd.errors import Invalid
from weightd.limits import Limits

_NOTHING = "No row has a value or a term to learn from"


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


def planned_width(job: Job[KindParams]) -> int:
    """The features that limits must allow. Without `max_features`, terms are cut to fit them."""
    terms = (job.input.max_features or 1) if job.data.texts else 0
    return column_width(job.data) + terms


def affordable_width(limits: Limits, weights_per_feature: int) -> int:
    within_limit = limits.max_weights // weights_per_feature
    return min(limits.affordable_features(weights_per_feature), within_limit)


def whole_words(given: InputSettings) -> InputSettings:
    """`given`, with n-grams by default such that a unit's top terms read as a topic."""
    if given.word_ngrams is None:
        return given
    _, words, chars = given.terms_or([1, 1], None)
    return replace(given, word_ngrams=words, char_ngrams=chars)


def known_rows(job: Job[KindParams], matrix: Matrix) -> Longs:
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
