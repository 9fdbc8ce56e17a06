"""Choosing the vigilance by trial runs."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import scipy.spatial.distance

from weightd.core.arrays import Array, Longs
from weightd.core.common.prototypes.groups import silhouette
from weightd.core.common.prototypes.neighbours import members_of
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.art.engine import Learner, assign, no_units
from weightd.core.kinds.art.kernels import FUZZY, Rows, Rule
from weightd.core.network import Epoch

_BISECTIONS, _FINE_STEPS = 14, 16
_LABELLED_ROWS, _LABELLED_ENTRIES, _LEAST_JUDGED = 4000, 800_000, 1000
_GROUPED_ROWS, _SILHOUETTE_ROWS = 20_000, 1000
_MOST_GROUPS, _MOST_TOPICS = 50, 100
#: The share of a run's progress that trials can take.
SHARE = 0.5
_USUAL_TRIALS = 30

Search = Generator[Epoch, None, float]


@dataclass(frozen=True, eq=False)
class Trials:
    """A run's rows and settings, to be tried at one vigilance after another."""

    rows: Rows
    order: Longs
    rule: Rule
    most: int
    epochs: int
    means: Array
    seed: int
    #: Rows × targets, if any row has one.
    targets: Array | None
    _done: Iterator[int] = field(default_factory=itertools.count)

    def progress(self) -> Epoch:
        """After each trial, so that the run can be followed and cancelled."""
        done = next(self._done)
        return Epoch(SHARE * done / (done + _USUAL_TRIALS), {})

    @property
    def width(self) -> int:
        return int(self.rows.dense.shape[1] + self.rows.terms.width)

    def learner(self, vigilance: float, most: int) -> Learner:
        rule = self.rule._replace(vigilance=vigilance)
        return Learner(no_units(self.width, rule.variant), rule, min(most, self.most), self.means)

    def run(self, vigilance: float, order: Longs, most: int, epochs: int) -> Learner | None:
        """What is learned, or None as soon as it takes more than `most` units."""
        learner = self.learner(vigilance, most)
        for _ in learner.passes(self.rows, order, epochs):
            if (learner.latest.taken[order] < 0).any():
                return None
        return learner

    def sample(self, order: Longs, size: int) -> Longs:
        """At most `size` random rows of `order`, in that order."""
        return order[np.sort(np.random.default_rng(self.seed).permutation(len(order))[:size])]


def chosen(trials: Trials, wanted: int | None) -> Search:
    if wanted:
        tightest = yield from _tightest_boxes(trials, wanted)
        return (yield from _for_count(trials, wanted)) if tightest is None else tightest
    if (trials.rows.codes[trials.order] >= 0).any():
        return (yield from _for_labels(trials))
    if trials.targets is not None:
        return (yield from _for_targets(trials, trials.targets))
    if trials.rows.terms.width:
        # Texts are all nearly equally far apart, so no number of groups stands out.
        topics = min(_MOST_TOPICS, math.isqrt(len(trials.order) // 2) + 1)
        return (yield from _for_count(trials, topics, leeway=topics // 5))
    return (yield from _for_groups(trials))


def _vigilance(halvings: float) -> float:
    """1 - 2^-halvings, to a few digits. Fuzzy ART on texts needs values such as 0.9993."""
    return round(1 - float(f"{2**-halvings:.4g}"), 12)


def _for_count(trials: Trials, wanted: int, leeway: int = 0) -> Search:
    """Bisect. The count rises with the vigilance, if not strictly, so the nearest miss is kept."""
    low, high, halvings = 0.0, 20.0, 1.0
    best, least_miss = 0.0, math.inf
    for _ in range(_BISECTIONS):
        learner = trials.run(_vigilance(halvings), trials.order, 2 * wanted + 8, trials.epochs)
        yield trials.progress()
        count = math.inf if learner is None else len(learner.in_use())
        if learner is not None and abs(count - wanted) <= least_miss:
            best, least_miss = _vigilance(halvings), abs(count - wanted)
        if least_miss <= leeway:
            break
        low, high = (halvings, high) if count <= wanted else (low, halvings)
        halvings = min((low + high) / 2, 2 * low + 1)
    return best


def _sweep(
    trials: Trials, order: Longs, most: int, epochs: int, steps: int
) -> Iterator[tuple[float, Learner]]:
    """Rising vigilances, `steps` for each halving of 1 - vigilance, until `most` units are few."""
    # Fuzzy ART's match is a mean over all terms, of which a text has next to none.
    first = 0
    if trials.rule.variant == FUZZY and (terms := trials.rows.terms).width:
        mass = trials.rows.dense.shape[1] + terms.values.sum() / len(trials.rows.dense)
        first = max(0, int(steps * math.log2(trials.width / (32 * mass + 1))))
    for step in range(first, first + 10 * steps):
        learner = trials.run(_vigilance(step / steps), order, most, epochs)
        if learner is None:
            return
        yield _vigilance(step / steps), learner


def _tightest_boxes(trials: Trials, wanted: int) -> Generator[Epoch, None, float | None]:
    """The highest vigilance with the count. Bisection could stop at one where boxes span groups."""
    if trials.rule.variant != FUZZY or wanted > _MOST_GROUPS:
        return None
    sweep = _sweep(trials, trials.order, wanted + wanted // 2 + 2, trials.epochs, _FINE_STEPS)
    highest = None
    for vigilance, run in sweep:
        yield trials.progress()
        highest = vigilance if len(run.in_use()) == wanted else highest
    return highest


def _for_labels(trials: Trials) -> Search:
    """The vigilance at which fewest rows are mislabelled just before they are learned."""
    labelled = trials.order[trials.rows.codes[trials.order] >= 0]

    def misses(learner: Learner, order: Longs, unseen: Longs) -> float:
        return float(learner.misses(trials.rows, order).sum())

    return _least_wrong(trials, labelled, misses)


def _for_targets(trials: Trials, targets: Array) -> Search:
    """The vigilance at which the units' means are nearest to the targets of unseen rows."""
    targets = targets[:, ~np.isnan(targets).all(axis=0)]
    spread = np.nanstd(targets, axis=0)
    scaled = (targets - np.nanmean(targets, axis=0)) / np.where(spread > 0, spread, 1)

    def squares(learner: Learner, order: Longs, unseen: Longs) -> float:
        stats = UnitStats.empty(learner.count, 0, scaled.shape[1])
        stats.add(learner.latest.taken[order], None, scaled[order])
        means = stats.target_sums / np.maximum(stats.target_counts, 1)
        nearest = assign(trials.rows, unseen, learner.units, learner.rule, learner.count).nearest
        return round(float(np.nansum((means[nearest[unseen]] - scaled[unseen]) ** 2)), 9)

    answered = trials.order[~np.isnan(scaled[trials.order]).all(axis=1)]
    return _least_wrong(trials, answered, squares, held_share=0.25)


def _least_wrong(
    trials: Trials,
    answered: Longs,
    error: Callable[[Learner, Longs, Longs], float],
    held_share: float = 0.0,
) -> Search:
    """The lowest vigilance with the least `error`, which gets the learned and the held-out rows."""
    if not len(answered):
        return 0.0
    rows, random = trials.rows, np.random.default_rng(trials.seed)
    entries = rows.dense.shape[1] + len(rows.terms.values) / len(rows.dense)
    size = int(np.clip(_LABELLED_ENTRIES / entries, _LEAST_JUDGED, _LABELLED_ROWS))
    sample = trials.sample(answered, size)
    # Units grow no faster than rows, so this keeps the whole run under its cap.
    most = math.ceil(min(trials.most / len(trials.order), 0.6) * len(sample))
    # One order of a small set says little, so it is tried in several.
    errors: dict[float, list[float]] = {}
    for _ in range(repeats := min(10, math.ceil(_LEAST_JUDGED / len(sample)))):
        unseen, order = np.split(random.permutation(sample), [int(held_share * len(sample))])
        for vigilance, learner in _sweep(trials, order, most, epochs=1, steps=4):
            errors.setdefault(vigilance, []).append(error(learner, order, unseen))
            yield trials.progress()
    tried = [(sum(each), vigilance) for vigilance, each in errors.items() if len(each) == repeats]
    return min(tried)[1] if tried else 0.0


def _for_groups(trials: Trials) -> Search:
    """The vigilance whose units are the most distinct groups, by their mean silhouette."""
    order = trials.sample(trials.order, _GROUPED_ROWS)
    scored = trials.sample(order, _SILHOUETTE_ROWS)
    points = Matrix(trials.rows.dense[scored]).filled(trials.means)
    metric = "cityblock" if trials.rule.variant == FUZZY else "euclidean"
    distances = scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(points, metric))
    most = min(_MOST_GROUPS, 2 * math.isqrt(len(order)) + 2)
    epochs = min(trials.epochs, 5)

    def best(runs: Iterable[tuple[float, Learner | None]]) -> Search:
        scores = {}
        for vigilance, run in runs:
            yield trials.progress()
            if run is not None:
                scores[vigilance] = round(_silhouette(distances, run.latest.taken[scored]), 3)
        top = max(scores.values(), default=None)
        plateau = [vigilance for vigilance in scores if scores[vigilance] == top] or [0.0]
        # The middle leaves the most room for later rows.
        return min(plateau, key=lambda v: abs(2 * v - plateau[0] - plateau[-1]))

    found = yield from best(_sweep(trials, order, most, epochs, _FINE_STEPS))
    if len(order) == len(trials.order):
        return found
    # Units around many more rows are wider, so all rows are tried at some lower vigilances.
    halvings = -math.log2(1 - found)
    lower = sorted({_vigilance(max(0, halvings - step / 8)) for step in range(7)})
    return (yield from best((v, trials.run(v, trials.order, 2 * most, epochs)) for v in lower))


def _silhouette(distances: Array, units: Array) -> float:
    found, codes = np.unique(units, return_inverse=True)
    return (
        silhouette((members_of(codes, len(found)) @ distances).T, codes) if len(found) > 1 else -1.0
    )
