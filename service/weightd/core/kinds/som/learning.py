"""Lessons for a map: units stay the means of the rows around them, as more rows arrive.

A winner c moves unit j by h(c, j) / (1 + Σ h(c, k) × hits(k)) of the way to the row. That cannot
unfold a map, so one that started blank is laid out afresh whenever its rows double.
"""

from dataclasses import dataclass, field

import numpy as np

from weightd.core.arrays import Array, Flags, Floats, Floats2D, Ints, Longs
from weightd.core.common.prototypes.voting import LabelUpdate, Votes
from weightd.core.dataset import concatenate
from weightd.core.features.growth import Excerpt
from weightd.core.features.matrix import Sparse
from weightd.core.features.vocabulary import NewTerms
from weightd.core.growing import lengthened
from weightd.core.kinds.som import kernels, training
from weightd.core.kinds.som.codebook import comparable
from weightd.core.kinds.som.settings import LAST_RATE, Params
from weightd.core.kinds.som.state import MapState
from weightd.core.network import Job, LearnBatch, Update
from weightd.core.state import pack, stored_as
from weightd.core.training import finished

#: A map that started blank keeps its layout from this many rows on.
GROWN = 1024
_LEAST_NEIGHBORHOOD = 0.003
# How far along the grid an empty unit may lie to be given to a row that has no good one.
_REACH = 3.0


@dataclass(frozen=True, eq=False)
class Effects:
    """Rows, and how far each moves which units. The field names are stored."""

    dense: Floats2D
    term_starts: Longs
    terms: Ints
    values: Floats
    move_starts: Longs = field(metadata=stored_as("pull_starts"))
    units: Ints
    shares: Floats
    votes: Votes
    new_terms: NewTerms | None = None


def plan(network: MapState, lesson: LearnBatch) -> Update:
    labelled, rows = LabelUpdate.of(network, lesson), len(lesson.data)
    rehearsal, features = labelled.rehearsal, network.features
    room = training.room_for_terms(features, network.unit_count, lesson.limits)
    excerpt = Excerpt.of(features, lesson.data, rows, room)
    scaled = features.transform(rehearsal.data)
    if excerpt.new_terms is not None and features.latent is not None:
        scaled.dense[:rows] = excerpt.matrix.dense
    matrix = comparable(scaled, network.codebook.distance)
    match, known = network.codebook.match(matrix), matrix.known()
    answers = network.answers(rehearsal.data, matrix, np.where(known, match.first, -1))
    errors = training.map_errors(match.take(rehearsal.new), network.lattice)
    metrics = {"error": errors["quantization_error"], **errors}
    metrics |= labelled.label_error(answers, network.labels)
    if (job := _fresh_start(network, lesson, labelled)) is not None:
        fields = finished(training.fit(job))
        return Update(pack(type(network)(**fields, origin=network.origin)), metrics)

    novel = network.novelty_columns(rehearsal.data, matrix, match)["novel"]
    misplaced = np.array(novel) | labelled.missed(answers, network.labels)
    withdrawn = labelled.withdrawable(network.stats, match.first)
    winners = match.first.copy()
    moves = _moves(network, winners, rehearsal.new, rows, misplaced)
    terms = excerpt.whole().terms or Sparse.empty(rows)
    votes = labelled.votes(network, matrix.dense, winners, withdrawn)
    effects = Effects(excerpt.matrix.dense, *terms[:3], *moves, votes, excerpt.new_terms)
    return Update(pack(effects), metrics)


def _fresh_start(
    network: MapState, lesson: LearnBatch, labelled: LabelUpdate
) -> Job[Params] | None:
    """Training on all rows, if it is time for that."""
    buffer, rehearsal, seen = lesson.buffer, labelled.rehearsal, len(lesson.buffer)
    doubled = (seen + len(lesson.data)).bit_length() > seen.bit_length()
    if network.origin is None or seen >= GROWN or not doubled or buffer.missing():
        return None
    places = np.setdiff1d(buffer.counting(), rehearsal.places[rehearsal.stale])
    data = concatenate(
        [*([buffer.rows(places)] if len(places) else []), rehearsal.data.take(rehearsal.new)]
    )
    taught = np.ones(len(data), np.bool_)
    job = Job(data, network.origin.params, network.origin.input, lesson.limits, [], taught)
    training.check(job)
    return job


def _moves(
    network: MapState, winners: Ints, new: Longs, rows: int, misplaced: Flags
) -> kernels.Moves:
    """A misplaced row takes over an empty unit if one is near, which changes its `winners`."""
    lattice, params = network.lattice, network.params
    table, neighborhood = (
        lattice.neighborhood_table(params.sigma_end),
        np.empty((1, lattice.size), np.float32),
    )
    mass, least_rate = network.stats.hits + network.inertia, params.learning_rate * LAST_RATE
    counts, units, shares = np.zeros(rows + 1, np.int64), [], []
    for row in new.tolist():
        if misplaced[row] and (spare := _spare(network, winners[row], mass)) is not None:
            winners[row], near, share = spare, np.array([spare]), np.ones(1)
        else:
            kernels.neighborhoods(table, winners[row], neighborhood)
            near = np.flatnonzero(neighborhood[0] >= _LEAST_NEIGHBORHOOD)
            around = np.maximum((neighborhood[0, near] * mass[near]).sum(), mass[near])
            share = neighborhood[0, near] * np.maximum(1 / (around + 1), least_rate)
        mass[winners[row]] += 1
        counts[row + 1] = len(near)
        units.append(near)
        shares.append(share)
    joined = np.concatenate(units, dtype=np.int32), np.concatenate(shares, dtype=np.float32)
    return kernels.Moves(np.cumsum(counts), *joined)


def _spare(network: MapState, winner: int, mass: Array) -> int | None:
    positions, empty = network.lattice.positions, np.flatnonzero(mass == 0)
    distances = np.hypot(*(positions[empty] - positions[winner]).T)
    return int(empty[distances.argmin()]) if distances.min(initial=np.inf) <= _REACH else None


def replay(network: MapState, effects: Effects) -> Ints:
    """Gives the units that moved."""
    network.features.extend(effects.new_terms)
    network.weights = lengthened(network.weights, network.features.width)
    terms = Sparse(effects.term_starts, effects.terms, effects.values, 0)
    moves = kernels.Moves(effects.move_starts, effects.units, effects.shares)
    moved = np.unique(effects.units)
    kernels.move_units(network.weights, effects.dense, terms, moves, moved)
    effects.votes.apply(network, network.unit_count)
    return moved
