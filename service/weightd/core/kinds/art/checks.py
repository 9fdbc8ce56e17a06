"""The settings and values that a variant refuses."""

import numpy as np

from weightd.core.common.prototypes.inputs import check_inputs, check_outcomes, planned_width
from weightd.core.dataset import Dataset
from weightd.core.kinds.art.settings import (
    Params,
    input_settings,
    possible_units,
    resolved,
    weights_per_feature,
)
from weightd.core.network import Job
from weightd.errors import Invalid


def check(job: Job[Params]) -> None:
    data, given = job.data, job.params
    check_inputs(job)
    params = resolved(job)
    if given.units and given.vigilance is not None:
        raise Invalid("Give `vigilance` or `units`, not both: each decides the other.")
    if given.units and given.units > (most := min(len(data), params.max_units)):
        bound = "the number of rows" if most == len(data) else "`max_units`"
        raise Invalid(f"`units` is {given.units:,}, more than {bound}, {most:,}.")
    if params.variant == "art1" and params.learning_rate != 1:
        raise Invalid("ART1 weights are 0 or 1, so its `learning_rate` can only be 1.")
    if job.input.encoder and params.variant != "art2a":
        raise Invalid("An embedding is a direction, so an `encoder` needs the variant `art2a`.")
    if params.grouped and (data.texts or not params.shuffle):
        raise Invalid("`grouped` reorders the rows of a table: it needs `shuffle` and no texts.")
    units = possible_units(params, len(data))
    weights = units * planned_width(job) * weights_per_feature(params)
    job.limits.require("max_weights", weights, "`max_units` × features")
    check_outcomes(data, units, job.limits)
    check_values(data, params.variant, input_settings(job, params).scale)


def check_values(data: Dataset, variant: str, scale: str | None) -> None:
    numbers = data.numbers
    if variant == "art2a" or not numbers.size or (variant, scale) == ("fuzzy", "minmax"):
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
