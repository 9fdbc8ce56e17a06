"""What a PLS model is to predict, and how well each number of components does it."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from weightd.core.arrays import Array, Ints, blocks, squares, tidy
from weightd.core.common.classes import check_labels
from weightd.core.common.projections.gaps import completed
from weightd.core.common.projections.monitoring import monitored_fields
from weightd.core.common.projections.rows import (
    check_rows,
    has_gaps,
    labelled,
    signs,
    training_rows,
    warn_of_rank,
    without_unanswered,
)
from weightd.core.holdout import folds_of
from weightd.core.kinds.pls.components import Components, fit_folds, fit_with_gaps
from weightd.core.kinds.pls.settings import USUAL_FOLDS, Params
from weightd.core.labels import Label
from weightd.core.metrics import accuracy_of, normal_rmse_interval
from weightd.core.network import Epoch, Job
from weightd.errors import Invalid, quoted
from weightd.schema import Json


@dataclass(frozen=True, eq=False)
class Targets:
    """Rows × targets as (value - mean) / spread. A label is a target of 0 and 1."""

    values: Array
    mean: Array
    spread: Array
    labels: list[Label]
    codes: Ints | None

    @classmethod
    def of(cls, job: Job[Params]) -> tuple[Job[Params], Self]:
        """Also gives the job without the rows that have no answer."""
        if job.data.targets is None:
            job, labels, codes = labelled(job)
            values = (codes[:, None] == np.arange(len(labels))).astype(np.float64)
            mean = values.mean(axis=0)
            return job, cls(values - mean, mean, np.ones(len(labels)), labels, codes)
        values = job.data.targets.reshape(len(job.data), -1).astype(np.float64)
        counts = (present := ~np.isnan(values)).sum(axis=0)
        mean = np.where(present, values, 0).sum(axis=0) / counts
        values = np.where(
            np.fmax.reduce(values) > np.fmin.reduce(values), values - mean, 0 * values
        )
        spread = np.ones(len(mean))
        if job.input.scale in (None, "standard", "minmax"):
            deviations = np.sqrt(squares(np.where(present, values, 0).T) / counts)
            spread = np.where(deviations > 0, deviations, 1)
        usable = present.any(axis=1)
        job = without_unanswered(job, usable, "target")
        return job, cls(values[usable] / spread, mean, spread, [], None)


def _check_targets(targets: Array, names: list[str]) -> None:
    values = targets.reshape(len(targets), -1)
    highs, lows = np.fmax.reduce(values), np.fmin.reduce(values)
    for name, high, low in zip(names, highs.tolist(), lows.tolist(), strict=True):
        if np.isnan(high):
            raise Invalid(f"No row has a value for the target {quoted(name)}.")
        if max(high, -low) > 1e30:
            raise Invalid(f"The target {quoted(name)} has values too large to compute with.")
    if not (highs > lows).any():
        raise Invalid("The targets are the same in every row, so there is nothing to predict.")


class Errors(NamedTuple):
    """By number of components: each target's mean squared error, and the share of wrong labels."""

    squared: Array
    wrong: Array | None

    def reported(self, targets: Targets) -> Array:
        """The share of wrong labels, or the mean of the targets' RMSEs in their own units."""
        rmse: Array = np.sqrt(self.squared) @ targets.spread / len(targets.spread)
        return rmse if self.wrong is None else self.wrong

    def best_count(self) -> int:
        """The fewest components that are as good as any, rounding aside."""
        squared = self.squared.mean(axis=1)
        if self.wrong is not None:
            squared = np.where(self.wrong == self.wrong.min(), squared, np.inf)
        return (
            int(np.argmax(squared <= squared.min() * (1 + 1e-9) + 1e-20 * self.squared.max())) + 1
        )


class Fit(NamedTuple):
    """`found` is the fit on all rows. The errors go on to the most components that were tried."""

    found: Components
    intercepts: Array
    training: Errors
    validation: Errors | None


def check(job: Job[Params]) -> None:
    if job.data.targets is not None:
        if job.data.columns.label:
            raise Invalid("A pls model predicts targets or a label. Name only one of them.")
        _check_targets(job.data.targets, job.data.columns.targets)
    elif not job.data.columns.label:
        raise Invalid("A pls model needs targets or labels. Set `target_column`, or use pca.")
    else:
        cells = check_labels(job, "pls") * len(job.data)
        job.limits.require("max_cells", cells, "Rows × labels")
    check_rows(job, job.params.components or job.params.max_components)


def fit(job: Job[Params]) -> Generator[Epoch, None, Json]:
    """Train, and return the network's fields."""
    most = job.params.components or job.params.max_components
    job, targets = Targets.of(job)
    features, centre, rows = training_rows(job, most)
    rows, centre, plane = completed(rows, centre, job.params)
    found, intercepts, training, validation = _fit_components(job, rows, targets, most)
    warn_of_rank(job, job.params.components, count := len(found.axes))
    if not job.params.components and count == most < min(rows.shape):
        job.warnings.append(
            f"The last count that was tried, {most}, did best. Try a higher `max_components`."
        )
    curves = {"error": training.reported(targets).tolist()}
    if validation:
        curves["validation_error"] = validation.reported(targets).tolist()
    tried = len(training.squared)
    for at in range(tried):
        point = {name: curve[at] for name, curve in curves.items()}
        yield Epoch((at + 1) / tried, point | {"components": at + 1})
    metrics: Json = {name: curve[count - 1] for name, curve in curves.items()}
    if validation:
        metrics |= {"measured_on": "cross_validation", "measured_rows": len(rows)}
    if validation and targets.labels:
        metrics |= accuracy_of(round((1 - metrics["validation_error"]) * len(rows)), len(rows))
    elif validation:
        metrics["rmse"] = metrics["validation_error"]
        metrics["rmse_interval"] = normal_rmse_interval(metrics["rmse"], len(rows))
        each = tidy(np.sqrt(validation.squared[count - 1]) * targets.spread)
        metrics["rmse_by_target"] = dict(zip(features.columns.targets, each, strict=True))
    present = ~np.isnan(targets.values)
    whole_variance = (squares(np.where(present, targets.values, 0).T) / present.sum(0)).sum()
    shares = 1 - training.squared[:count].sum(axis=1) / whole_variance
    metrics["target_variance_explained"] = float(shares[-1])
    sign = signs(found.weights)[:, None]
    axes, loadings = found.axes * sign, found.loadings * sign
    sums, total = squares(axes @ rows.T), float(np.vdot(rows, rows))
    return monitored_fields(rows, axes, loadings, sums, total, plane, job.params, metrics) | {
        "features": features,
        "centre": centre,
        "labels": targets.labels,
        "weights": found.weights * sign,
        "target_loadings": found.target_loadings * sign * targets.spread,
        "intercepts": targets.mean + intercepts * targets.spread,
        "target_explained": np.maximum(np.diff(shares, prepend=0), 0),
    }


def _fit_components(job: Job[Params], rows: Array, targets: Targets, most: int) -> Fit:
    folds, most = _folds(job, targets), min(most, len(rows) - 1, rows.shape[1])
    cells = (len(folds) + 1) * rows.shape[1] * max(most, len(targets.mean))
    job.limits.require("max_weights", cells, "The number of weights in all folds")
    gappy = has_gaps(targets.values)
    found, training, validation = (_with_gaps if gappy else _complete)(rows, targets, folds, most)
    present = found.loadings[0].any(axis=1)
    if not (rank := most if present.all() else int(present.argmin())):
        raise Invalid("No feature varies with the targets, so there is no component to find.")
    training, validation = (
        Errors(e.squared[:rank], None if e.wrong is None else e.wrong[:rank])
        for e in (training, validation)
    )
    count = rank
    if not job.params.components:
        count = validation.best_count() if folds else min(2, rank)
    intercepts = np.zeros(len(targets.mean))
    if gappy:
        found, intercepts, _ = fit_with_gaps(rows, targets.values, np.ones(len(rows), bool), count)
    chosen = Components(*(array[0, :count].copy() for array in found))
    return Fit(chosen, intercepts, training, validation if folds else None)


def _folds(job: Job[Params], targets: Targets) -> list[Array]:
    count = job.params.folds or (0 if job.params.components else USUAL_FOLDS)
    if not count:
        return []
    fold_of = folds_of(job.data, count, job.params.seed, targets.codes)
    if not fold_of.any():
        job.warnings.append("All rows are of one group, so nothing was cross-validated.")
        return []
    return [np.flatnonzero(fold_of == fold) for fold in range(fold_of.max() + 1)]


def _complete(
    rows: Array, targets: Targets, folds: list[Array], most: int
) -> tuple[Components, Errors, Errors]:
    found, means, target_means = fit_folds(rows, targets.values, folds, most)
    squared, wrong = np.zeros((2, most, len(targets.mean))), np.zeros((2, most))
    parts: list[slice | Array] = [slice(None), *folds]
    for fit, places in enumerate(parts):
        axes, effects, side = found.axes[fit], found.target_loadings[fit], min(fit, 1)
        scores = axes @ rows[places].T
        scores -= (axes @ means[fit])[:, None]
        wanted = (targets.values[places] - target_means[fit]).T
        for block in blocks(wanted.shape[1], 16 * len(wanted)):
            left = wanted[:, block].copy()
            if targets.codes is None and left.size * most < 2**16:
                steps = effects[:, :, None] * scores[:, None, block]
                squared[side] += squares(left - steps.cumsum(axis=0))
                continue
            for at in range(most):
                left -= effects[at, :, None] * scores[at, block]
                squared[side, at] += squares(left)
                if targets.codes is not None:
                    codes = targets.codes[places][block]
                    answers = (codes == np.arange(len(left))[:, None]) - left
                    wrong[side, at] += np.count_nonzero(answers.argmax(axis=0) != codes)
    training, validation = (
        Errors(sums / len(rows), None if targets.codes is None else misses / len(rows))
        for sums, misses in zip(squared, wrong, strict=True)
    )
    return found, training, validation


def _with_gaps(
    rows: Array, targets: Targets, folds: list[Array], most: int
) -> tuple[Components, Errors, Errors]:
    found, _, own = fit_with_gaps(rows, targets.values, np.ones(len(rows), bool), most)
    held, counts = np.zeros_like(own), (~np.isnan(targets.values)).sum(axis=0)
    for fold in folds:
        held += fit_with_gaps(rows, targets.values, ~np.isin(np.arange(len(rows)), fold), most)[2]
    return found, Errors(own[:, 0] / counts, None), Errors(held[:, 1] / counts, None)
