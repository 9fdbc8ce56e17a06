"""The rows on which a run is measured."""

from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Array, Flags, Longs
from weightd.core.holdout import families, folds_of, held_out
from weightd.core.network import Job
from weightd.core.settings import KindParams

#: Fewer rows measure nothing that a gate or a threshold could rest on.
FEWEST_MEASURED = 10
#: Fewer rows are all measured in turn, because a fifth of them would give a vague figure.
SMALL_DATA = 1000
_FOLDS = 5
# Taught rows are corrected for only if they make up this share of the other rows.
_FEW_LESSONS, _MOST_LESSONS = 0.1, 500
_MOST_HELD_OUT, _MOST_HELD_OUT_SCORES = 20_000, 5_000_000


class Fold(NamedTuple):
    """The rows that one fit does not see, and those among them on which it is measured."""

    held: Flags
    measured: Longs
    #: Some taught rows among the held ones, which show how many lessons were picked as mistakes.
    lessons: Longs


class Split(NamedTuple):
    """No fold means that nothing is held out. `share` is what a fold was meant to hold."""

    folds: list[Fold]
    share: float
    measured_on: str


def split_rows(
    job: Job[KindParams],
    share: float | None,
    units: int,
    strata: Array | None,
    folds_below: float = SMALL_DATA,
) -> Split:
    """Hold out a `share` of the rows, or without one as many as suit the data.

    Taught rows were picked for being hard, unless they were drawn, so they are
    measured only for lack of others.
    """
    fair, measured_on = np.ones(len(job.data), np.bool_), None
    if job.taught is not None:
        unpicked = ~job.taught if job.drawn is None else ~job.taught | job.drawn
        if np.count_nonzero(unpicked) >= FEWEST_MEASURED:
            fair = unpicked
        else:
            measured_on = "taught"
    places, seed = np.flatnonzero(fair), job.params.seed
    data = job.data if fair.all() else job.data.take(places)
    strata, rows = None if strata is None else strata[places], len(places)
    if share is None and rows < folds_below:
        fold_of, share = folds_of(data, _FOLDS, seed, strata), 1 / _FOLDS
        parts = [fold_of == fold for fold in range(fold_of.max() + 1) if fold_of.any()]
        measured_on = measured_on or "cross_validation"
    else:
        if share is None:
            most = min(_MOST_HELD_OUT, max(1000, _MOST_HELD_OUT_SCORES // units))
            share = min(0.2, max(0.1, 200 / rows), most / rows)
            share *= share * rows >= FEWEST_MEASURED
        parts = [held_out(data, share, seed, strata)] if share else []
    if not (measured := [places[part] for part in parts if part.any()]):
        return Split([], 0.0, "training")
    # A taught row with the input of a held-out row would give its answer away.
    family = np.arange(rows) if fair.all() else families(job.data)
    taught = np.random.default_rng(seed).permutation(np.flatnonzero(~fair))
    each = min(len(taught) // (2 * _FOLDS), _MOST_LESSONS) * (len(taught) >= _FEW_LESSONS * rows)
    folds = []
    for place, own in enumerate(measured):
        lessons = taught[place * each : (place + 1) * each]
        folds.append(Fold(np.isin(family, family[np.concatenate([own, lessons])]), own, lessons))
    return Split(folds, share, measured_on or "held_out")


def sample_rows(rows: int) -> Longs:
    """All of a few rows, or a few thousand spread over many."""
    return np.arange(0, rows, max(1, rows // 2000))
