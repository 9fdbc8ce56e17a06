"""Data as dense float64 rows whose columns are centred."""

from dataclasses import replace

import numpy as np

from weightd.core.arrays import Array, Flags, Ints
from weightd.core.common.classes import coded_labels
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix
from weightd.core.features.numeric import column_width
from weightd.core.features.spectra import check_filters
from weightd.core.labels import Label
from weightd.core.network import Job
from weightd.core.settings import KindParams
from weightd.errors import Invalid

#: Sums of squares below this share of the whole are rounding, not data.
ROUNDING = 1e-14
_SAMPLED_ROWS = 5000
# Dense algebra grows with the square of the width, so a vocabulary gets a narrow range.
_FEWEST_TERMS, _MOST_TERMS = 256, 3000


def signs(axes: Array) -> Array:
    """An axis has no direction of its own. These factors make its largest entry positive."""
    return np.where(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)] < 0, -1.0, 1.0)


def check_rows(job: Job[KindParams], components: int) -> None:
    width = job.data.numbers.shape[1]
    check_filters(width, job.input)
    if len(job.data) < 2:
        raise Invalid("Components describe how rows differ, so they need 2 rows or more.")
    cells = len(job.data) * column_width(job.data)
    job.limits.require("max_cells", cells, "Rows × columns, with one for each category,")
    _require_weights(job, components, max(width, len(job.data.columns.inputs)))


def without_unanswered[P: KindParams](job: Job[P], has_answer: Flags, noun: str) -> Job[P]:
    """The job without the rows that have nothing to learn from."""
    if has_answer.all():
        return job
    job.warnings.append(f"Rows without a {noun} were left out: {(~has_answer).sum():,}.")
    return replace(job, data=job.data.take(np.flatnonzero(has_answer)))


def labelled[P: KindParams](job: Job[P]) -> tuple[Job[P], list[Label], Ints]:
    """The job's rows that have a label, the distinct labels, and each row's place among them."""
    labels, codes = coded_labels(job.data)
    return without_unanswered(job, codes >= 0, "label"), labels, codes[codes >= 0]


def training_rows(job: Job[KindParams], components: int) -> tuple[Features, Array, Array]:
    """The features, their centre, and the centred rows, which have NaN for missing cells."""
    data, limits = job.data, job.limits
    terms = min(max(limits.affordable_features(len(data)), _FEWEST_TERMS), _MOST_TERMS)
    features, matrix = Features.fit(data, job.input, terms + column_width(data), "float64")
    _require_weights(job, components, features.width)
    limits.require("max_cells", len(data) * features.width, "Rows × features")
    limits.require("max_weights", min(len(data), features.width) ** 2, "The covariance's size")
    centre = features.scaling.mean
    if matrix.terms is not None:
        sums = np.bincount(matrix.terms.indices, matrix.terms.values, matrix.terms.width)
        centre = np.concatenate([centre, sums / len(data)])
    rows = centred(matrix, centre)
    if not any((np.abs(part) > 1e-100).any() for part in (rows[:2], rows)):
        raise Invalid("All rows are alike, so there is no component to find.")
    return features, centre, rows


def centred(matrix: Matrix, centre: Array) -> Array:
    """Where there is nothing to do, this is the matrix's own array."""
    if matrix.terms is None:
        return matrix.dense - centre if centre.any() else matrix.dense
    rows, terms = np.zeros((len(matrix), len(centre))), matrix.terms
    width = matrix.dense.shape[1]
    rows[:, :width] = matrix.dense
    owners = terms.owners()
    rows[owners, width + terms.indices] = terms.values
    rows -= centre
    return rows


def sampled(rows: Array) -> Array:
    """Enough of the rows to set limits by. They are drawn at random, as data can be periodic."""
    if len(rows) <= _SAMPLED_ROWS:
        return rows
    return np.asarray(
        rows[np.sort(np.random.default_rng(0).choice(len(rows), _SAMPLED_ROWS, False))]
    )


def has_gaps(rows: Array) -> bool:
    return bool(np.isnan(np.vdot(rows, rows)))


def warn_of_rank(job: Job[KindParams], asked: int | None, found: int) -> None:
    if found < (asked or 0):
        job.warnings.append(
            f"The data's rank ran out: the model has {found} of the "
            f"{asked} components that were asked for."
        )


def _require_weights(job: Job[KindParams], components: int, width: int) -> None:
    count = min(components, len(job.data), width) * width
    job.limits.require("max_weights", max(count, width), "The number of weights")
