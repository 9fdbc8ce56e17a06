"""From a job to everything that a map stores."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from weightd.core.arrays import Array, Floats2D, Ints
from weightd.core.common.classes import coded_labels
from weightd.core.common.novelty import relative
from weightd.core.common.prototypes.detector import Detector
from weightd.core.common.prototypes.groups import MOST_GROUPS
from weightd.core.common.prototypes.inputs import (
    MOST_WEIGHTED_TERMS,
    Inputs,
    affordable_width,
    check_inputs,
    check_outcomes,
    fit_inputs,
    latent_dimensions,
    planned_width,
)
from weightd.core.common.prototypes.row_sample import RowSample
from weightd.core.common.prototypes.summaries import Summaries
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.dataset import has_labels, has_targets
from weightd.core.features import Features, growth
from weightd.core.features.matrix import Matrix
from weightd.core.features.numeric import column_width
from weightd.core.kinds.som import settings
from weightd.core.kinds.som.clusters import cluster_units
from weightd.core.kinds.som.codebook import Codebook, comparable, novelty_scores, row_lengths
from weightd.core.kinds.som.kernels import Match
from weightd.core.kinds.som.lattice import Lattice
from weightd.core.kinds.som.rules import Trainer
from weightd.core.kinds.som.start import first_weights
from weightd.core.network import Epoch, Job
from weightd.core.novelty_scale import NoveltyScale, novelty_threshold
from weightd.core.online.taught import TaughtAnswers
from weightd.core.threads import one_blas_thread
from weightd.errors import Invalid
from weightd.limits import Limits
from weightd.schema import Json

_FOLDS = 10
_HELD_OUT_ROWS = 500


def check(job: Job[settings.Params]) -> None:
    job, data, limits = _with_dimensions(job), job.data, job.limits
    check_inputs(job)
    units, columns = settings.planned_units(job.params, data), column_width(data)
    limits.require("max_columns", columns, "The number of columns, with one for each category,")
    limits.require(
        "max_weights", units * planned_width(job, job.params.dimensions), "Units × features"
    )
    check_outcomes(data, units, limits)
    check_clusters(job.params, units)


def check_clusters(params: settings.Params, units: int) -> None:
    if params.clusters and params.clusters > units:
        raise Invalid(f"A map of {units:,} units cannot have {params.clusters:,} clusters.")
    if params.clusters and params.clusters > MOST_GROUPS:
        raise Invalid(f"A map has at most {MOST_GROUPS:,} clusters, not {params.clusters:,}.")


def fit_in_a_run(job: Job[settings.Params]) -> Generator[Epoch, None, Json]:
    """`fit` with BLAS on one thread. That holds for the whole process, so lessons go without."""
    with one_blas_thread():
        return (yield from fit(job))


def fit(job: Job[settings.Params]) -> Generator[Epoch, None, Json]:
    """Train, and return the network's fields."""
    job, random = _with_dimensions(job), np.random.default_rng(job.params.seed)
    scaled, distance = _inputs(job), job.params.distance
    features, known = scaled.features, np.sort(scaled.order)
    unseen = comparable(Matrix(scaled.unseen), distance).dense
    inputs = scaled._replace(matrix=comparable(scaled.matrix, distance), unseen=unseen)
    sample, complete = RowSample(inputs, job.params.seed), len(known) == len(job.data)
    matrix = inputs.matrix if complete else inputs.matrix.take(known)
    params = settings.resolved(job.params, job.data, sample.axes.deviations)
    fitted_detector = Detector.start_fit(sample, params.novelty_rate)
    lattice = Lattice.of(params)
    trainer = Trainer(matrix, lattice, params, sample.axes)
    start = first_weights(params.init, matrix, lattice, sample.axes, random)
    for epoch, state in enumerate(trainer.epochs(start, random), 1):
        book, match, sigma = state
        errors = map_errors(match, lattice)
        point = {"error": errors["quantization_error"], **errors, "sigma": sigma}
        yield Epoch(epoch / params.epochs, point)

    winners = np.full(len(job.data), -1)
    winners[known] = match.first
    labels, codes = coded_labels(job.data)
    stats = UnitStats.of(winners, lattice.size, job.data, codes, len(labels))
    clusters = _clusters(job, sample, winners[sample.rows], book)
    detector, scale = fitted_detector()
    weights, threshold = book.weights, None
    if detector is None:
        held_out = _held_out_distances(features, trainer, book, match, random)
        threshold = novelty_threshold(held_out, params.novelty_rate)
        scale = NoveltyScale.of(relative(held_out, threshold))
    if distance == "cosine":
        weights = _at_row_length(weights, scaled.matrix.take(known), match.first, lattice, sigma)
    return {
        "features": features,
        "params": settings.ResolvedParams.of(replace(params, clusters=int(clusters.max()) + 1)),
        "labels": labels,
        "metrics": errors | {"empty_units": int((stats.hits == 0).sum())},
        "weights": weights,
        "stats": stats,
        "taught": TaughtAnswers.of(job.data, job.taught, labels),
        "clusters": clusters,
        "summaries": Summaries.of(sample, job.data, scaled.matrix.dense, winners, clusters),
        "detector": detector,
        "threshold": threshold,
        "counts_unknown": True,
        "novelty_scale": scale,
    }


def _with_dimensions(job: Job[settings.Params]) -> Job[settings.Params]:
    dimensions = latent_dimensions(job, job.params.dimensions)
    return replace(job, params=replace(job.params, dimensions=dimensions))


def _inputs(job: Job[settings.Params]) -> Inputs:
    units = settings.planned_units(job.params, job.data)
    affordable = min(affordable_width(job.limits, units), MOST_WEIGHTED_TERMS)
    wanted = settings.input_settings(job.input, job.params)
    inputs = fit_inputs(job, wanted, affordable, job.params.dimensions or 0)
    if job.input.scale:
        inputs.features.settings = replace(inputs.features.settings, scale=job.input.scale)
    return inputs


def _clusters(job: Job[settings.Params], sample: RowSample, winners: Array, book: Codebook) -> Ints:
    units, wanted = sample.axes.scores(book.weights.T), job.params.clusters
    clusters = cluster_units(sample.grouping, sample.points, winners, units, wanted)
    if (found := int(clusters.max()) + 1) < (wanted or 0):
        job.warnings.append(f"The rows differ enough for {found:,} clusters, not {wanted:,}.")
    if not (has_labels(job.data) or has_targets(job.data)):
        job.warnings.extend(sample.warnings(clusters[winners], "clusters"))
    return clusters


def room_for_terms(features: Features, units: int, limits: Limits) -> int:
    """Lessons may double the vocabulary that training allows."""
    room = growth.room_for_terms(features, units, limits)
    if features.settings.max_features:
        return room
    return min(room, max(0, 2 * MOST_WEIGHTED_TERMS - features.width))


def row_errors(match: Match, lattice: Lattice) -> dict[str, Array]:
    return {
        "quantization_error": match.distance,
        "topographic_error": ~lattice.adjacent(match.first, match.second),
    }


def map_errors(match: Match, lattice: Lattice) -> Json:
    errors = row_errors(match, lattice)
    return {name: float(values.mean(dtype=np.float64)) for name, values in errors.items()}


def _held_out_distances(
    features: Features, trainer: Trainer, book: Codebook, match: Match, random: np.random.Generator
) -> Array:
    """Hold rows out of one more batch step, and see how far they fall from the map that it gives.

    Unlike holding them out of the whole run, this costs the map no data.
    """
    count, params = len(trainer.matrix), trainer.params
    wanted = max(_HELD_OUT_ROWS, count // (2 * _FOLDS))
    held = random.choice(count, min(count, wanted), replace=False)
    held_out, held_in = [], []
    for rows in np.array_split(held, min(count, -(-len(held) * _FOLDS // count))):
        winners, matrix = match.first.copy(), trainer.matrix.take(rows)
        winners[rows] = -1
        distances = trainer.match(
            trainer.batch_step(book, winners, params.sigma_end), rows
        ).distance
        unknown = features.unknown_shares(matrix.terms)
        held_out.append(novelty_scores(distances, matrix, book.distance, unknown))
        held_in.append(novelty_scores(match.distance[rows], matrix, book.distance, unknown))
    # An online map can be further from its rows than a batch step leaves it.
    return np.asarray(np.maximum(np.concatenate(held_out), np.concatenate(held_in)))


def _at_row_length(
    weights: Floats2D, rows: Matrix, winners: Array, lattice: Lattice, sigma: float
) -> Floats2D:
    """The cosine ignores length, so units are made as long as their rows, to read like them."""
    lengths = row_lengths(rows)
    totals = [np.bincount(winners, cells, lattice.size) for cells in (lengths, None)]
    sums, mass = lattice.smooth(np.array(totals), sigma)
    typical = np.full(lattice.size, lengths.mean(), np.float32)
    np.divide(sums, mass, out=typical, where=sums > 0)
    return weights * typical
