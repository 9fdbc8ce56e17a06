"""A run: checks, features, the order of rows, the vigilance, and passes until stable."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
import scipy.cluster.hierarchy

from weightd.core.arrays import Array, Ints, Longs
from weightd.core.common.classes import coded_labels
from weightd.core.common.novelty import relative
from weightd.core.common.prototypes.detector import Detector
from weightd.core.common.prototypes.groups import MOST_GROUPS
from weightd.core.common.prototypes.inputs import (
    ENOUGH_TO_GROUP,
    MOST_WEIGHTED_TERMS,
    Inputs,
    affordable_width,
    check_inputs,
    check_outcomes,
    fit_inputs,
    planned_width,
)
from weightd.core.common.prototypes.row_sample import RowSample
from weightd.core.common.prototypes.summaries import Summaries
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.dataset import Dataset, has_labels, has_targets
from weightd.core.features.growth import require_scalable
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.art import gaussian, vigilance
from weightd.core.kinds.art.engine import (
    Learner,
    assign,
    no_units,
    rows_of,
    rule_of,
    units_of,
)
from weightd.core.kinds.art.kernels import ART2A, FUZZY, SLACK, Rows, Rule
from weightd.core.kinds.art.novelty import Novelty, held_out_gaps, late_rows, with_unknown
from weightd.core.kinds.art.settings import (
    USUAL_VIGILANCE,
    Params,
    ResolvedParams,
    TrainingParams,
    input_settings,
    possible_units,
    resolved,
    weights_per_feature,
)
from weightd.core.network import Epoch, Job
from weightd.core.novelty_scale import NoveltyScale
from weightd.core.online.taught import TaughtAnswers
from weightd.core.threads import one_blas_thread
from weightd.core.training import finished
from weightd.errors import Invalid
from weightd.schema import Json

# A few rows on a border can swing between two directions for ever, which is no cause for alarm.
_OSCILLATING_SHARE = 0.02
_FEW_MISTAKES = 20
_ROWS_TO_CHOOSE_BY, _VIGILANCE_FOR_TEXTS = 50, 0.2
_PIVOTS = 512


def check(job: Job[Params]) -> None:
    data, given = job.data, job.params
    check_inputs(job)
    params = resolved(job)
    if given.units and given.vigilance is not None:
        raise Invalid("Give `vigilance` or `units`, not both: each decides the other.")
    if given.units and given.units > (most := min(len(data), params.max_units)):
        bound = "the number of rows" if most == len(data) else "`max_units`"
        raise Invalid(f"`units` is {given.units:,}, more than {bound}, {most:,}.")
    if params.variant == "gaussian" and (given.units or 0) > MOST_GROUPS:
        raise Invalid(
            f"A run of `gaussian` makes at most {MOST_GROUPS:,} `units`. For more, set `variant`."
        )
    if params.variant == "art1" and params.learning_rate != 1:
        raise Invalid("ART1 weights are 0 or 1, so its `learning_rate` can only be 1.")
    if (job.input.encoder or params.dimensions) and params.variant not in ("art2a", "gaussian"):
        raise Invalid("An `encoder` and `dimensions` need the variant `gaussian` or `art2a`.")
    if params.grouped and (data.texts or not params.shuffle):
        raise Invalid("`grouped` reorders the rows of a table: it needs `shuffle` and no texts.")
    units = possible_units(params, len(data))
    weights = units * planned_width(job, params.dimensions) * weights_per_feature(params)
    job.limits.require("max_weights", weights, "`max_units` × features")
    check_outcomes(data, units, job.limits)
    check_values(data, params.variant, input_settings(job, params).scale)


def check_values(data: Dataset, variant: str, scale: str | None) -> None:
    numbers = data.numbers
    if (
        variant in ("art2a", "gaussian")
        or not numbers.size
        or (variant, scale) == ("fuzzy", "minmax")
    ):
        return
    if variant == "art1":
        rule, wrong = "ART1 takes only 0 and 1", (numbers != 0) & (numbers != 1)
        advice = "Use the variant `fuzzy` for other numbers." if scale == "none" else "Use `none`."
    else:
        rule, wrong = "Fuzzy ART takes values from 0 to 1", (numbers < 0) | (numbers > 1)
        advice = "Use the scale `minmax`."
    if scale != "none":
        raise Invalid(f"{rule}, which the scale {scale!r} does not give. {advice}")
    if wrong.any() and len(places := np.argwhere(wrong & ~np.isnan(numbers))):
        row, column = places[0]
        place = f"Row {row + 1}, column {data.columns.numbers[column]!r}"
        raise Invalid(f"{place}: {rule}, not {numbers[row, column]:g}. {advice}")


def blank(job: Job[Params]) -> Json:
    """The fields of a network without units. Its first rows choose the vigilance, if enough."""
    params = resolved(job, blank=True)
    if params.variant == "gaussian":
        raise Invalid(
            "The variant `gaussian` takes its metric from a run. Train the model first, or leave "
            "`variant` out."
        )
    require_scalable(job.data, input_settings(job, params))
    inputs = _inputs(job, params)
    features, trials = inputs.features, _trials(job, params, inputs, coded_labels(job.data)[1])
    if params.vigilance is not None:
        chosen = params.vigilance
    elif len(job.data) >= _ROWS_TO_CHOOSE_BY or params.units:
        chosen = finished(vigilance.chosen(trials, params.units))
    else:
        loose = job.data.texts and trials.rule.variant != FUZZY
        chosen = _VIGILANCE_FOR_TEXTS if loose else USUAL_VIGILANCE
    units = no_units(features.width, trials.rule.variant)
    return {
        "features": features,
        "params": ResolvedParams.of(replace(params, vigilance=chosen)),
        "weights": units.weights,
        "highs": units.highs,
        "stats": UnitStats.empty(0, 0, len(job.data.columns.targets)),
        "novelty": Novelty.blank(trials.rows, trials.rule.variant),
    }


def _inputs(job: Job[Params], params: TrainingParams) -> Inputs:
    per_feature = possible_units(params, len(job.data)) * weights_per_feature(params)
    affordable = min(affordable_width(job.limits, per_feature), MOST_WEIGHTED_TERMS)
    return fit_inputs(job, input_settings(job, params), affordable, params.dimensions or 0)


def _trials(
    job: Job[Params], params: TrainingParams, inputs: Inputs, codes: Ints
) -> vigilance.Trials:
    data, rule, means = job.data, rule_of(params), inputs.features.scaling.mean
    rows = rows_of(inputs.matrix, rule.variant, means, codes)
    order = _presentation(rows, np.sort(inputs.order), params, means)
    targets = np.asarray(data.targets).reshape(len(data), -1) if has_targets(data) else None
    most = possible_units(params, len(data))
    return vigilance.Trials(rows, order, rule, most, params.epochs, means, params.seed, targets)


def fit(job: Job[Params]) -> Generator[Epoch, None, Json]:
    """Train, and return the network's fields."""
    with one_blas_thread():
        data, params, (labels, codes) = job.data, resolved(job), coded_labels(job.data)
        sample = RowSample(inputs := _inputs(job, params), params.seed)
        fitted_detector = Detector.start_fit(sample, params.novelty_rate)
        if params.variant == "gaussian":
            fields, winners = yield from _from_groups(sample, params)
        else:
            fields, winners = yield from _row_by_row(job, params, inputs, codes)
        count = fields["metrics"]["units"]
        job.warnings.extend(_group_warnings(job, sample, winners, params.variant))
        detector, scale = fitted_detector()
        return (
            fields
            | {
                "features": inputs.features,
                "labels": labels,
                "stats": UnitStats.of(winners, count, data, codes, len(labels)),
                "taught": TaughtAnswers.of(data, job.taught, labels),
                "summaries": Summaries.of(
                    sample, data, inputs.matrix.dense, winners, np.arange(count)
                ),
            }
            | ({"detector": detector, "novelty_scale": scale} if detector else {})
        )


def _from_groups(
    sample: RowSample, params: TrainingParams
) -> Generator[Epoch, None, tuple[Json, Array]]:
    found = yield from gaussian.fit(sample, params)
    fields = {
        "params": ResolvedParams.of(replace(params, vigilance=found.vigilance)),
        "metrics": found.metrics,
        "metric": found.metric,
        "weights": found.weights,
        "highs": found.weights[:0],
        "novelty": Novelty(by_vigilance=len(sample.rows) < ENOUGH_TO_GROUP),
    }
    return fields, found.winners


def _group_warnings(job: Job[Params], sample: RowSample, winners: Array, variant: str) -> list[str]:
    """Warnings about units that are not what was asked for, or that are no groups."""
    given, count, rows = job.params, int(winners.max()) + 1, len(sample.inputs.order)
    warnings = []
    if given.units and given.units != count:
        warnings.append(
            f"No vigilance that was tried gives {given.units:,} units; the nearest gives {count:,}."
        )
    if has_labels(job.data) or has_targets(job.data) or rows < ENOUGH_TO_GROUP:
        return warnings
    if count == 1 and given.units != 1:
        return [
            *warnings,
            "All rows are in one unit. A higher `vigilance` parts those that differ.",
        ]
    if count > rows / 2 and not given.units:
        return [*warnings, "Most units hold a single row. A lower `vigilance` gives groups."]
    return warnings + sample.warnings(winners[sample.rows] + 1, "units", variant == "gaussian")


def _row_by_row(
    job: Job[Params], params: TrainingParams, inputs: Inputs, codes: Ints
) -> Generator[Epoch, None, tuple[Json, Array]]:
    features, trials = inputs.features, _trials(job, params, inputs, codes)
    rows, order, rule = trials.rows, trials.order, trials.rule
    begun = vigilance.SHARE if params.vigilance is None else 0.0
    if (chosen := params.vigilance) is None:
        chosen = yield from vigilance.chosen(trials, params.units)
    history: list[Json] = []
    learner = trials.learner(chosen, trials.most)
    for epoch, moved in enumerate(learner.passes(rows, order, params.epochs), 1):
        if epoch == 1:
            unknown = features.unknown_shares(rows.terms) if rule.variant == ART2A else 0.0
            gaps = with_unknown(learner.latest.errors, unknown)
            held_out = held_out_gaps(learner.latest._replace(errors=gaps), order, params.shuffle)
        point = _history_point(learner, rows, order, moved)
        history.append(point)
        overlap = bool(moved) and not job.params.epochs and _overlap(history, learner, order)
        done = 1.0 if overlap or not moved else epoch / params.epochs
        yield Epoch(begun + (1 - begun) * done, point)
        if overlap:
            params = replace(params, epochs=epoch)
            break

    kept = learner.in_use()
    places = np.full(learner.count + 1, -1)
    places[kept] = np.arange(len(kept))
    winners = places[learner.latest.taken]
    unplaced = int(np.count_nonzero(winners[order] < 0))
    metrics = point | {"epochs": epoch, "stable": not moved, "unplaced": unplaced}
    meant_to_settle = not (job.params.epochs or (params.dimensions and has_labels(job.data)))
    job.warnings.extend(_warnings(meant_to_settle, metrics, learner.count, len(order), overlap))
    weights = learner.units.weights.take(kept, axis=1)
    if rule.variant == ART2A:
        weights /= np.maximum(learner.units.sizes[kept], 1e-30).astype(np.float32)
    novelty = Novelty.fit(
        rows, rule.variant, held_out, winners, bool(unplaced), params.novelty_rate
    )
    # With few rows, lessons move the threshold, and these gaps would not stay in step with it.
    ordinary = held_out if novelty.recent is None else held_out[:0]
    fields = {
        "params": ResolvedParams.of(replace(params, vigilance=chosen)),
        "metrics": metrics,
        "weights": weights,
        "highs": learner.units.highs.take(kept, axis=1),
        "novelty": novelty,
        "counts_unknown": rule.variant == ART2A and novelty.recent is None,
        "novelty_scale": NoveltyScale.of(relative(ordinary, (novelty.gap or 0) + SLACK)),
    }
    return fields, winners


def _history_point(learner: Learner, rows: Rows, order: Longs, moved: int) -> Json:
    # The very first row meets no unit, and has no error.
    error = float(np.nan_to_num(learner.latest.errors[order]).clip(0).mean())
    point = {"error": error, "units": len(learner.in_use()), "moved": moved}
    if len(misses := learner.misses(rows, order)):
        point["label_error"] = float(misses.mean())
    return point


def _overlap(history: list[Json], learner: Learner, order: Longs) -> bool:
    """Whether more passes would only learn noise: mistakes stay many, and no longer halve."""
    errors = [point.get("label_error", 0.0) for point in history[-2:]]
    if errors[-1] <= _OSCILLATING_SHARE or errors[-1] * len(order) <= _FEW_MISTAKES:
        return False
    full = (learner.latest.taken[order] < 0).any()
    return bool(full or (len(errors) > 1 and errors[1] > errors[0] / 2))


def _warnings(
    meant_to_settle: bool, metrics: Json, opened: int, rows: int, overlap: bool
) -> list[str]:
    warnings = []
    if metrics["unplaced"]:
        warnings.append(
            f"All {opened:,} units that `max_units` allows were opened. Rows that fit none were "
            f"not learned: {metrics['unplaced']:,}. Rows below the vigilance are reported as "
            "novel. Raise `max_units` to learn them all."
        )
    if overlap:
        warnings.append(
            f"Training ended with pass {metrics['epochs']:,}, in which "
            f"{metrics['label_error']:.0%} of the rows met a unit of another label. Where labels "
            "overlap, more passes only open units for the noise. Set `epochs` to go on."
        )
    elif metrics["moved"] > _OSCILLATING_SHARE * rows and meant_to_settle:
        warnings.append(
            f"Rows still changed unit in pass {metrics['epochs']:,}: {metrics['moved']:,}. Raise "
            "`epochs` or lower `learning_rate` to let them settle."
        )
    return warnings


def _presentation(rows: Rows, known: Longs, params: TrainingParams, means: Array) -> Longs:
    """The places in `known`, in the order for every pass, on which the network depends."""
    order = known
    if params.shuffle:
        order = np.random.default_rng(params.seed).permutation(known)
    if params.grouped and len(order) > 3:
        # The late rows stay in a random order, as they calibrate `novel`.
        early, late = np.split(order, [len(order) - late_rows(len(order))])
        order = np.concatenate([_grouped(rows, early, means), late])
    # Labelled rows go first, or the others would stretch units across the labels' borders.
    return order[np.argsort(rows.codes[order] < 0, kind="stable")]


def _grouped(rows: Rows, order: Longs, means: Array) -> Longs:
    """Similar rows together: each goes with its nearest pivot, in their dendrogram's order.

    In a random order, a young box takes rows of several groups and spans them for good. In this
    one it fills up with one group before it meets the next.
    """
    pivots = Matrix(rows.dense[order[:_PIVOTS]]).filled(means)
    leaves = scipy.cluster.hierarchy.leaves_list(scipy.cluster.hierarchy.ward(pivots))
    points = np.ascontiguousarray(pivots[leaves].T, np.float32)
    boxes = units_of(points, points, FUZZY, np.zeros((len(leaves), 0)))
    nearest = assign(rows, order, boxes, Rule(FUZZY, 0.0, 1.0, 0.0)).nearest[order]
    return order[np.argsort(nearest, kind="stable")]
