"""A map's parameters, options and results, and the choices made where the user made none."""

import math
from dataclasses import replace

from marshmallow import fields

from weightd.core.arrays import Array
from weightd.core.common.classification.schemas import number_field
from weightd.core.common.novelty import novelty_rate_setting
from weightd.core.common.prototypes.inputs import dimensions_setting
from weightd.core.common.prototypes.network import PrototypeOptions, PrototypeResult
from weightd.core.dataset import Dataset, has_labels
from weightd.core.features.settings import InputSettings
from weightd.core.kinds.som.codebook import METRICS
from weightd.core.settings import KindParams, setting
from weightd.errors import Invalid
from weightd.schema import choice, described, flag, number, revealing, whole

# Smoothing and clustering take time in the square of the units.
MOST_UNITS = 40_000
_MOST_CHOSEN_UNITS = 900
_MOST_CHOSEN_TEXT_UNITS = 400
_LEAST_SIGMA = 0.3
#: The online rule's last learning rate, as a share of its first.
LAST_RATE = 0.02


class Params(KindParams):
    rows: int | None = setting(
        whole(None, "Rows of the grid. Chosen from the data if absent.", low=1, high=1000)
    )
    cols: int | None = setting(
        whole(None, "Columns of the grid. Chosen from the data if absent.", low=1, high=1000)
    )
    mode: str = setting(
        choice("batch", "Move units once an epoch, or after every row.", "batch", "online")
    )
    lattice: str = setting(
        choice("rectangular", "How units are arranged.", "rectangular", "hexagonal")
    )
    toroidal: bool = setting(flag(False, "Join opposite edges of the grid."))
    neighborhood: str = setting(
        choice("gaussian", "How a winner's pull falls off along the grid.", "gaussian", "bubble")
    )
    distance: str = setting(
        choice("euclidean", "The measure for training, winners and errors.", *METRICS)
    )
    init: str = setting(
        choice(
            "pca",
            "Start on the plane of the first two principal components, from rows, or at random.",
            *("pca", "sample", "random"),
        )
    )
    epochs: int | None = setting(
        whole(None, "Passes over the data. Chosen from the data if absent.", low=1)
    )
    sigma_start: float | None = setting(
        number(
            None, "The first neighbourhood radius, in units. Follows the grid if absent.", 0.01, 1e4
        )
    )
    sigma_end: float | None = setting(
        number(
            None,
            "The last radius. Larger is smoother, smaller fits closer. If absent, at most 1.1, and "
            f"{_LEAST_SIGMA} with labels or targets.",
            *(0.01, 1e4),
        )
    )
    learning_rate: float = setting(
        number(
            0.5,
            f"The online mode's first rate. It falls to {LAST_RATE:.0%} of that.",
            0,
            1,
            above=True,
        )
    )
    clusters: int | None = setting(
        whole(None, "How many clusters the units form. Chosen if absent.", low=1)
    )
    dimensions: int | None = setting(dimensions_setting())
    novelty_rate: float = setting(novelty_rate_setting())
    shuffle: bool = setting(
        flag(True, "In the online mode, take the rows in a new order in each epoch.")
    )
    seed: int = setting(whole(0, "The same data and seed give the same weights."))

    def check_together(self) -> None:
        rows, cols, start, end = self.rows, self.cols, self.sigma_start, self.sigma_end
        if rows and rows % 2 and _needs_even_rows(self):
            raise Invalid(f"A hexagonal torus needs an even number of rows, not {rows}.")
        if rows and cols and rows * cols > MOST_UNITS:
            raise Invalid(f"A map has at most {MOST_UNITS:,} units, not {rows} × {cols}.")
        if start and end and end > start:
            raise Invalid(f"sigma_end ({end:g}) cannot be above sigma_start ({start:g}).")


class ResolvedParams(Params):
    """With the grid and the radii chosen."""

    rows: int
    cols: int
    sigma_start: float
    sigma_end: float


class TrainingParams(ResolvedParams):
    """With the epochs chosen too, which a map whose weights were set does not have."""

    epochs: int


class Options(PrototypeOptions):
    activity: bool = setting(flag(False, "Add each row's output-activity map."))
    fill: bool = setting(revealing("Add the winner's values for each row's missing cells."))

    def result_size(self, units: int) -> int:
        return units // 8 if self.activity else 0


class Result(PrototypeResult):
    row = fields.Integer(**described("The winner's row, from 0.", allow_none=True))
    col = fields.Integer(**described("The winner's column, from 0.", allow_none=True))
    distance = number_field("From the scaled row to the winner.")
    cluster = fields.Integer(**described("The winner's cluster.", allow_none=True))
    activity = fields.List(
        fields.List(fields.Float()),
        **described("The distance to every unit, rows × cols.", allow_none=True),
    )
    filled = fields.Dict(**described("A value for each missing cell, by column.", allow_none=True))


def _needs_even_rows(params: Params) -> bool:
    return params.toroidal and params.lattice == "hexagonal"


def _has_outcomes(data: Dataset) -> bool:
    return bool(data.columns.targets) or has_labels(data)


def planned_units(params: Params, data: Dataset) -> int:
    """The size of the map, exactly if it is given and roughly if it is still to be chosen."""
    if params.rows and params.cols:
        return params.rows * params.cols
    # Vesanto's 5√n; a map that predicts needs finer cells.
    wanted = (10 if _has_outcomes(data) else 5) * math.sqrt(len(data))
    most = _MOST_CHOSEN_TEXT_UNITS if data.texts and not params.dimensions else _MOST_CHOSEN_UNITS
    given = (count or 1 for count in (params.rows, params.cols, params.clusters))
    return min(max(round(min(wanted, most)), *given), MOST_UNITS)


def resolved(params: Params, data: Dataset, deviations: Array) -> TrainingParams:
    """`params` with shape and schedule chosen. `deviations` are along the principal axes."""
    units, rows, cols = planned_units(params, data), params.rows or 0, params.cols or 0
    if not rows and not cols:
        first, second = [*deviations.tolist(), 0.0][:2]
        rows = round(math.sqrt(units / (first / second if first < 2 * second else 2))) or 1
    elif not rows:
        rows = math.ceil(units / cols)
    if not params.rows:
        rows = min(rows + (rows % 2 if _needs_even_rows(params) else 0), 1000)
    cols = cols or min(math.ceil(units / rows), 1000, MOST_UNITS // rows)
    # Kohonen's rule of thumb for the online mode is 500 steps for each unit.
    online_epochs = min(math.ceil(500 * rows * cols / len(data)), 20)
    epochs = params.epochs or (20 if params.mode == "batch" else online_epochs)
    laid_out = _laid_out(params, rows, cols, predicts=_has_outcomes(data))
    return TrainingParams.of(replace(laid_out, epochs=epochs))


def shaped(params: Params, units: int) -> ResolvedParams:
    """`params` for `units` given weight vectors. One side of the grid settles the other."""
    rows, cols = params.rows or 0, params.cols or 0
    if not rows and not cols:
        raise Invalid(f"Set the parameters rows and cols, to say how the {units:,} units lie.")
    rows, cols = rows or max(units // cols, 1), cols or max(units // rows, 1)
    if rows * cols != units:
        raise Invalid(
            f"A {rows} × {cols} map takes {rows * cols:,} rows of weights, not {units:,}."
        )
    return _laid_out(params, rows, cols, predicts=False)


def _laid_out(params: Params, rows: int, cols: int, predicts: bool) -> ResolvedParams:
    """With this grid, and radii that suit it."""
    side = max(rows, cols)
    end = 1.0 if params.neighborhood == "bubble" else min(max(side / 18, 0.5), 1.1)
    end = _LEAST_SIGMA if predicts else end
    end = params.sigma_end or min(end, params.sigma_start or end)
    start = params.sigma_start or max(side / 4, end)
    chosen = replace(params, rows=rows, cols=cols, sigma_start=start, sigma_end=end)
    # A side that follows from the other can break a rule, and the map could then not be loaded.
    return ResolvedParams.load(chosen.to_json())


def input_settings(given: InputSettings, params: Params) -> InputSettings:
    settings = replace(given, scale=given.scale or "pooled")
    if given.scale == "none" and params.distance != "cosine":
        # A shift changes no distance, and saves float32's digits for the differences.
        settings = replace(settings, scale="center")
    return settings
