"""A run: features, the vigilance, passes until stable, and the fields of the network."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from weightd.core.arrays import Longs
from weightd.core.common.classes import coded_labels
from weightd.core.common.prototypes.inputs import affordable_width, known_rows
from weightd.core.common.prototypes.tally import Tally
from weightd.core.dataset import has_targets
from weightd.core.features import Features
from weightd.core.features.growth import require_scalable
from weightd.core.kinds.art import settings, vigilance
from weightd.core.kinds.art.engine import Learner, no_units, rows_of, rule_of
from weightd.core.kinds.art.kernels import ART2A, FUZZY, Rows
from weightd.core.kinds.art.novelty import Novelty, held_out_gaps
from weightd.core.kinds.art.order import presentation
from weightd.core.labels import Label
from weightd.core.network import Epoch, Job
from weightd.core.online.taught import TaughtAnswers
from weightd.core.training import finished
from weightd.schema import Json

# A few rows on a border can swing between two directions for ever, which is no cause for alarm.
_RESTLESS_SHARE = 0.02
_FEW_MISTAKES = 20
_ROWS_TO_CHOOSE_BY, _VIGILANCE_FOR_TEXTS = 50, 0.2


def blank(job: Job[settings.Params]) -> Json:
    """The fields of a network without units. Its first rows choose the vigilance, if enough."""
    require_scalable(job.data, settings.input_settings(job, settings.resolved(job)))
    params, features, _, trials = _prepare(job)
    if params.vigilance is not None:
        chosen = params.vigilance
    elif len(job.data) >= _ROWS_TO_CHOOSE_BY or params.units:
        chosen = finished(vigilance.chosen(trials, params.units))
    else:
        loose = job.data.texts and trials.rule.variant != FUZZY
        chosen = _VIGILANCE_FOR_TEXTS if loose else settings.USUAL_VIGILANCE
    units = no_units(features.width, trials.rule.variant)
    return {
        "features": features,
        "params": settings.ResolvedParams.of(replace(params, vigilance=chosen)),
        "weights": units.weights,
        "highs": units.highs,
        "tally": Tally.empty(0, 0, len(job.data.columns.targets)),
        "novelty": Novelty.blank(trials.rows, trials.rule.variant),
    }


def _prepare(
    job: Job[settings.Params],
) -> tuple[settings.TrainingParams, Features, list[Label], vigilance.Trials]:
    data, params = job.data, settings.resolved(job)
    most = settings.possible_units(params, len(data))
    per_feature = most * settings.weights_per_feature(params)
    affordable = affordable_width(job.limits, per_feature)
    features, matrix = Features.fit(data, settings.input_settings(job, params), affordable)
    labels, codes = coded_labels(data)
    rule, means = rule_of(params), features.scaling.mean
    rows = rows_of(matrix, rule.variant, means, codes)
    order = presentation(rows, known_rows(job, matrix), params, means)
    targets = np.asarray(data.targets).reshape(len(data), -1) if has_targets(data) else None
    trials = vigilance.Trials(rows, order, rule, most, params.epochs, means, params.seed, targets)
    return params, features, labels, trials


def fit(job: Job[settings.Params]) -> Generator[Epoch, None, Json]:
    params, features, labels, trials = _prepare(job)
    data, rows, order, rule = job.data, trials.rows, trials.order, trials.rule
    begun = vigilance.SHARE if params.vigilance is None else 0.0
    if (chosen := params.vigilance) is None:
        chosen = yield from vigilance.chosen(trials, params.units)
    history: list[Json] = []
    learner = trials.learner(chosen, trials.most)
    for epoch, moved in enumerate(learner.passes(rows, order, params.epochs), 1):
        if epoch == 1:
            held_out = held_out_gaps(learner.latest, order, params.shuffle)
        point = _history_point(learner, rows, order, moved, bool(labels))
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
    job.warnings.extend(_warnings(job.params, metrics, learner.count, len(order), overlap))
    weights = learner.units.weights.take(kept, axis=1)
    if rule.variant == ART2A:
        weights /= np.maximum(learner.units.sizes[kept], 1e-30).astype(np.float32)
    rate = params.novelty_rate
    return {
        "features": features,
        "params": settings.ResolvedParams.of(replace(params, vigilance=chosen)),
        "labels": labels,
        "metrics": metrics,
        "weights": weights,
        "highs": learner.units.highs.take(kept, axis=1),
        "tally": Tally.of(winners, len(kept), data, rows.codes, len(labels)),
        "taught": TaughtAnswers.of(job.data, job.taught, labels),
        "novelty": Novelty.fit(rows, rule.variant, held_out, winners, bool(unplaced), rate),
    }


def _history_point(learner: Learner, rows: Rows, order: Longs, moved: int, labelled: bool) -> Json:
    # The very first row meets no unit, and has no error.
    error = float(np.nan_to_num(learner.latest.errors[order]).clip(0).mean())
    point = {"error": error, "units": len(learner.in_use()), "moved": moved}
    if labelled and len(misses := learner.misses(rows, order)):
        point["label_error"] = float(misses.mean())
    return point


def _overlap(history: list[Json], learner: Learner, order: Longs) -> bool:
    """Whether more passes would only learn noise: mistakes stay many, and no longer halve."""
    errors = [point.get("label_error", 0.0) for point in history[-2:]]
    if errors[-1] <= _RESTLESS_SHARE or errors[-1] * len(order) <= _FEW_MISTAKES:
        return False
    full = (learner.latest.taken[order] < 0).any()
    return bool(full or (len(errors) > 1 and errors[1] > errors[0] / 2))


def _warnings(
    given: settings.Params, metrics: Json, opened: int, rows: int, overlap: bool
) -> list[str]:
    warnings = []
    if metrics["unplaced"]:
        warnings.append(
            f"All {opened:,} units that `max_units` allows were opened. Rows that fit none were "
            f"not learned: {metrics['unplaced']:,}. Rows below the vigilance are reported as "
            "novel. Raise `max_units` to learn them all."
        )
    if given.units and given.units != metrics["units"]:
        warnings.append(
            f"No vigilance that was tried gives {given.units:,} units; the nearest gives "
            f"{metrics['units']:,}."
        )
    if overlap:
        warnings.append(
            f"Training ended with pass {metrics['epochs']:,}, in which "
            f"{metrics['label_error']:.0%} of the rows met a unit of another label. Where labels "
            "overlap, more passes only open units for the noise. Set `epochs` to go on."
        )
    elif metrics["moved"] > _RESTLESS_SHARE * rows and not given.epochs:
        warnings.append(
            f"Rows still changed unit in pass {metrics['epochs']:,}: {metrics['moved']:,}. Raise "
            "`epochs` or lower `learning_rate` to let them settle."
        )
    return warnings
