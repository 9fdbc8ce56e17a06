"""A map's parameters, options and results, and the choices made where the user made none."""

import math
from typing import Any

from marshmallow import Schema, ValidationError, fields, validates_schema

from weightd.core.arrays import Array
from weightd.core.common.classification.schemas import number_field
from weightd.core.common.novelty import novelty_rate_setting
from weightd.core.common.prototypes.inputs import whole_words
from weightd.core.common.prototypes.network import PrototypeOptions, PrototypeResult
from weightd.core.common.prototypes.outcomes import has_labels
from weightd.core.dataset import Dataset
from weightd.core.kinds.som.codebook import METRICS
from weightd.core.kinds.som.rules import LAST_RATE
from weightd.errors import Invalid
from weightd.schema import Json, choice, described, flag, number, revealing, whole

# Smoothing and clustering take time in the square of the units.
MOST_UNITS = 40_000
_MOST_CHOSEN_UNITS = 900
_MOST_CHOSEN_TEXT_UNITS = 400
_LEAST_SIGMA = 0.3


class Params(Schema):
    rows = whole(None, "Rows of the grid. Chosen from the data if absent.", low=1, high=1000)
    cols = whole(None, "Columns of the grid. Chosen from the data if absent.", low=1, high=1000)
    mode = choice("batch", "Move units once an epoch, or after every row.", "batch", "online")
    lattice = choice("rectangular", "How units are arranged.", "rectangular", "hexagonal")
    toroidal = flag(False, "Join opposite edges of the grid.")
    neighborhood = choice(
        "gaussian", "How a winner's pull falls off along the grid.", "gaussian", "bubble"
    )
    distance = choice("euclidean", "The measure for training, winners and errors.", *METRICS)
    init = choice(
        "pca",
        "Start on the plane of the first two principal components, from rows, or at random.",
        *("pca", "sample", "random"),
    )
    epochs = whole(None, "Passes over the data. Chosen from the data if absent.", low=1)
    sigma_start = number(
        None, "The first neighbourhood radius, in units. Follows the grid if absent.", 0.01, 1e4
    )
    sigma_end = number(
        None,
        "The last radius. Larger is smoother, smaller fits closer. If absent, at most 1.1, and "
        f"{_LEAST_SIGMA} with labels or targets.",
        *(0.01, 1e4),
    )
    learning_rate = number(
        0.5, f"The online mode's first rate. It falls to {LAST_RATE:.0%} of that.", 0, 1, above=True
    )
    clusters = whole(None, "How many clusters the units form. Chosen if absent.", low=1)
    novelty_rate = novelty_rate_setting()
    shuffle = flag(True, "In the online mode, take the rows in a new order in each epoch.")
    seed = whole(0, "The same data and seed give the same weights.")

    @validates_schema
    def _fit_together(self, params: Json, **_: Any) -> None:
        rows, cols, start, end = map(params.get, ("rows", "cols", "sigma_start", "sigma_end"))
        if rows and rows % 2 and _needs_even_rows(params):
            raise ValidationError(f"A hexagonal torus needs an even number of rows, not {rows}.")
        if rows and cols and rows * cols > MOST_UNITS:
            raise ValidationError(f"A map has at most {MOST_UNITS:,} units, not {rows} × {cols}.")
        if start and end and end > start:
            raise ValidationError(f"sigma_end ({end:g}) cannot be above sigma_start ({start:g}).")


class Options(PrototypeOptions):
    activity = flag(False, "Add each row's output-activity map.")
    fill = revealing("Add the winner's values for each row's missing cells.")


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


def _needs_even_rows(params: Json) -> bool:
    return bool(params.get("toroidal") and params.get("lattice") == "hexagonal")


def _has_outcomes(data: Dataset) -> bool:
    return bool(data.columns.targets) or has_labels(data)


def planned_units(params: Json, data: Dataset) -> int:
    """The size of the map, exactly if it is given and roughly if it is still to be chosen."""
    if params["rows"] and params["cols"]:
        return int(params["rows"] * params["cols"])
    # Vesanto's 5√n; a map that predicts needs finer cells.
    wanted = (10 if _has_outcomes(data) else 5) * math.sqrt(len(data))
    most = _MOST_CHOSEN_TEXT_UNITS if data.texts else _MOST_CHOSEN_UNITS
    given = (params[name] or 1 for name in ("rows", "cols", "clusters"))
    return min(max(round(min(wanted, most)), *given), MOST_UNITS)


def resolved(params: Json, data: Dataset, deviations: Array) -> Json:
    """`params` with shape and schedule chosen. `deviations` are along the principal axes."""
    units, rows, cols = planned_units(params, data), params["rows"], params["cols"]
    if not rows and not cols:
        first, second = [*deviations.tolist(), 0.0][:2]
        rows = round(math.sqrt(units / (first / second if first < 2 * second else 2))) or 1
    elif not rows:
        rows = math.ceil(units / cols)
    if not params["rows"]:
        rows = min(rows + (rows % 2 if _needs_even_rows(params) else 0), 1000)
    cols = cols or min(math.ceil(units / rows), 1000, MOST_UNITS // rows)
    # Kohonen's rule of thumb for the online mode is 500 steps for each unit.
    online_epochs = min(math.ceil(500 * rows * cols / len(data)), 20)
    epochs = params["epochs"] or (20 if params["mode"] == "batch" else online_epochs)
    return _with_radii(params | {"rows": rows, "cols": cols, "epochs": epochs}, _has_outcomes(data))


def shaped(params: Json, units: int) -> Json:
    """`params` for `units` given weight vectors. One side of the grid settles the other."""
    rows, cols = params["rows"], params["cols"]
    if not rows and not cols:
        raise Invalid(f"Set the parameters rows and cols, to say how the {units:,} units lie.")
    rows, cols = rows or max(units // cols, 1), cols or max(units // rows, 1)
    if rows * cols != units:
        raise Invalid(
            f"A {rows} × {cols} map takes {rows * cols:,} rows of weights, not {units:,}."
        )
    return _with_radii(params | {"rows": rows, "cols": cols}, predicts=False)


def _with_radii(params: Json, predicts: bool) -> Json:
    side = max(params["rows"], params["cols"])
    end = 1.0 if params["neighborhood"] == "bubble" else min(max(side / 18, 0.5), 1.1)
    end = _LEAST_SIGMA if predicts else end
    end = params["sigma_end"] or min(end, params["sigma_start"] or end)
    return params | {"sigma_start": params["sigma_start"] or max(side / 4, end), "sigma_end": end}


def input_settings(given: Json, params: Json) -> Json:
    settings = whole_words(given) | given
    if given.get("scale") == "none" and params["distance"] != "cosine":
        # A shift changes no distance, and saves float32's digits for the differences.
        settings["scale"] = "center"
    return settings
