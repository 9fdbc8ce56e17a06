"""Lessons for an ART network: one more presentation, to a copy of the units that it concerns."""

from dataclasses import dataclass, field

import numpy as np

from weightd.core.arrays import Array, Doubles, Floats, Floats2D, Ints, Longs
from weightd.core.common.prototypes.naming import WordPresence
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.common.prototypes.voting import LabelUpdate, Votes
from weightd.core.dataset import Dataset
from weightd.core.features.growth import Excerpt, room_for_terms
from weightd.core.features.vocabulary import NewTerms
from weightd.core.growing import lengthened
from weightd.core.kinds.art import engine, settings
from weightd.core.kinds.art.kernels import ART2A, FUZZY, Rows, Units
from weightd.core.kinds.art.novelty import lengths_of
from weightd.core.kinds.art.state import ArtState
from weightd.core.kinds.art.training import check_values
from weightd.core.network import LearnBatch, Update
from weightd.core.novelty_scale import novelty_threshold
from weightd.core.online import recent
from weightd.core.state import pack
from weightd.schema import Json


@dataclass(frozen=True, eq=False)
class Cells:
    """New values for some of the weights."""

    features: Ints
    units: Ints
    values: Floats

    @classmethod
    def changed(cls, before: Floats2D, after: Floats2D, units: Array) -> Cells:
        """`after` has a column for each of `units`; `before` lacks those that are new."""
        differs = after[:, : len(units)] != 0
        differs[:, : before.shape[1]] = after[:, : before.shape[1]] != before
        features, own = np.nonzero(differs)
        return cls(features.astype(np.int32), units[own].astype(np.int32), after[features, own])


@dataclass(frozen=True, eq=False)
class Effects:
    """The field names are stored."""

    count: int
    weights: Cells
    highs: Cells
    #: The units that learned, and what then brings an ART-2A unit back to length 1.
    learned: Longs
    factors: Floats | None
    votes: Votes
    new_terms: NewTerms | None
    #: For `Novelty`: the `lengths` of the units that learned, more recent gaps, and its settings.
    lengths: Doubles | None
    gaps: Doubles
    gap: float | None
    by_vigilance: bool
    #: The terms of the units that were opened, if the weights cannot name them.
    names: list[list[Json]] = field(default_factory=list)


def plan(network: ArtState, lesson: LearnBatch) -> Update:
    features, params, variant = network.features, network.params, network.rule.variant
    check_values(lesson.data, params.variant, features.settings.scale)
    labelled, size, count = LabelUpdate.of(network, lesson), len(lesson.data), network.unit_count
    new, means = labelled.rehearsal.new, features.scaling.mean
    per_feature = settings.weights_per_feature(params)
    most = params.max_units or settings.most_units(
        features.vocabulary is not None, bool(network.labels)
    )
    expected = min(most, max(count, 2 * (len(lesson.buffer) + size)))
    room = room_for_terms(features, expected * per_feature, lesson.limits)
    excerpt = Excerpt.of(features, lesson.data, size, room)
    width = features.width
    if excerpt.new_terms is not None and features.latent is None:
        width += len(excerpt.new_terms.keys)
    most = min(most, lesson.limits.max_weights // (width * per_feature))

    _, before = network.assign(features.transform(labelled.rehearsal.data), labelled.codes)
    winners = np.where(before.taken >= 0, before.taken, before.nearest)
    withdrawn = labelled.withdrawable(network.stats, winners)
    # Rows of a batch meet units that earlier ones changed. With texts, only those that won before.
    chosen = np.arange(count)
    if size == 1 or features.vocabulary is not None:
        chosen = np.setdiff1d(np.concatenate([before.nearest, before.taken]), -1)
    votes = network.stats.votes[chosen]
    voted = withdrawn[labelled.codes[withdrawn] >= 0]
    np.subtract.at(votes, (np.searchsorted(chosen, winners[voted]), labelled.codes[voted]), 1)
    lows = _columns(network.weights, chosen, width)
    highs = _columns(network.highs, chosen, width * (variant == FUZZY))
    spare = min(len(new), max(0, most - count))
    own = engine.units_of(lows, highs, variant, votes, network.stats.hits[chosen])
    own = engine.with_room(own, len(chosen) + spare)
    learner = engine.Learner(own, network.rule, len(chosen) + spare, means, len(chosen))
    rows = network.rows_of(excerpt.whole(), labelled.codes[:size])
    after = learner.learn(rows, new)

    units = np.concatenate([chosen, count + np.arange(learner.count - len(chosen))])
    winners[:size] = np.append(units, -1)[after.taken]
    learned = np.setdiff1d(after.taken, -1)
    factors = (1 / np.maximum(own.sizes[learned], 1e-30)).astype(np.float32)
    unplaced = int(np.count_nonzero(after.taken[new] < 0))
    # Rows that outnumber all before them are better judged by the units that they find in turn.
    gaps = (before if size <= len(lesson.buffer) else after).errors[new]
    gaps = gaps[np.isfinite(gaps)]
    gap, by_vigilance = _novelty(network, gaps, unplaced)
    effects = Effects(
        count=count + learner.count - len(chosen),
        weights=Cells.changed(lows, own.weights, units),
        highs=Cells.changed(highs, own.highs, units),
        learned=units[learned],
        factors=factors if variant == ART2A else None,
        votes=labelled.votes(network, excerpt.matrix.dense, winners, withdrawn),
        new_terms=excerpt.new_terms,
        lengths=_mean_lengths(network, rows, winners[:size], units[learned]),
        gaps=gaps,
        gap=gap,
        by_vigilance=by_vigilance,
        names=_names(network, lesson.data, winners[:size] - count),
    )
    error = float(np.nan_to_num(before.errors[new], nan=1).clip(0).mean()) if count else None
    metrics = {"error": error, "units": effects.count, "unplaced": unplaced}
    answers = network.answers(labelled.rehearsal.data, before) if count else {}
    return Update(pack(effects), metrics | labelled.label_error(answers, network.labels))


def _names(network: ArtState, data: Dataset, opened: Array) -> list[list[Json]]:
    """`opened` numbers the rows' units from the first new one."""
    if not 0 < len(network.summaries.unit_terms) == network.unit_count or opened.max() < 0:
        return []
    presence, latent = WordPresence.of(data.texts), network.features.latent
    if latent is not None:
        presence = presence.without_common(latent.vocabulary)
    return presence.names(opened.clip(-1) + 1, int(opened.max()) + 2)[1:]


def _columns(weights: Array, units: Array, width: int) -> Floats2D:
    """A copy of some units, with zeros for new terms."""
    columns = np.zeros((width, len(units)), np.float32)
    columns[: len(weights)] = weights[:, units]
    return columns


def _novelty(network: ArtState, gaps: Array, unplaced: int) -> tuple[float | None, bool]:
    """The threshold, and whether a row that resonates with no unit is novel."""
    novelty = network.novelty
    if novelty.recent is None or not len(later_half := recent.later_half(novelty.recent, gaps)):
        return novelty.gap, novelty.by_vigilance or bool(unplaced)
    full = network.unit_count == network.params.max_units
    return novelty_threshold(later_half, network.params.novelty_rate), full or bool(unplaced)


def _mean_lengths(network: ArtState, rows: Rows, winners: Array, learned: Array) -> Doubles | None:
    if (means := network.novelty.lengths) is None:
        return None
    owners, old = np.searchsorted(learned, winners[winners >= 0]), learned < len(means)
    sums = np.bincount(owners, lengths_of(rows)[winners >= 0], len(learned)).astype(np.float64)
    hits = np.bincount(owners, minlength=len(learned))
    sums[old] += means[learned[old]] * network.stats.hits[learned[old]]
    hits[old] += network.stats.hits[learned[old]]
    return np.asarray(sums / hits, np.float64)


def replay(network: ArtState, effects: Effects) -> None:
    """The network's weights become views of units with room, so that few lessons copy them."""
    units, variant, novelty = network.units, network.rule.variant, network.novelty
    if effects.count > len(units.sizes):
        units = engine.with_room(units, effects.count + effects.count // 4 + 16)
    network.summaries.unit_terms += effects.names
    if effects.new_terms is not None:
        network.features.extend(effects.new_terms)
        width = network.features.width
        highs = lengthened(units.highs, width * (variant == FUZZY))
        units = units._replace(weights=lengthened(units.weights, width), highs=highs)
    for weights, cells in ((units.weights, effects.weights), (units.highs, effects.highs)):
        weights[cells.features, cells.units] = cells.values
    if effects.factors is not None:
        units.weights[:, effects.learned] *= effects.factors
    effects.votes.apply(network, effects.count)
    _refresh(units, np.union1d(effects.learned, effects.votes.units), variant, network.stats)
    network.units = units
    network.weights, network.highs = (ends[:, : effects.count] for ends in units[:2])
    if novelty.lengths is not None and effects.lengths is not None:
        novelty.lengths = lengthened(novelty.lengths, effects.count)
        novelty.lengths[effects.learned] = effects.lengths
    if novelty.recent is not None:
        novelty.recent = recent.extended(novelty.recent, effects.gaps)
    novelty.gap, novelty.by_vigilance = effects.gap, effects.by_vigilance


def _refresh(units: Units, changed: Array, variant: int, stats: UnitStats) -> None:
    """Derive again what the kernel keeps about some units."""
    ends = units.weights.take(changed, axis=1), units.highs.take(changed, axis=1)
    fresh = engine.units_of(*ends, variant, stats.votes[changed], stats.hits[changed])
    for kept, derived in zip(units[2:], fresh[2:], strict=True):
        np.asarray(kept)[changed] = derived
