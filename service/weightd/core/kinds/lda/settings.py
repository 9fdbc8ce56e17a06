"""A discriminant model's parameters and results."""

from marshmallow import fields

from weightd.core.common.classification.schemas import (
    Candidate,
    label_field,
    number_field,
)
from weightd.core.common.projections.network import (
    MOST_COMPONENTS,
    ProjectionParams,
    ProjectionResult,
)
from weightd.core.settings import HoldoutParams, setting
from weightd.schema import described, number, whole


class Params(ProjectionParams, HoldoutParams):
    components: int | None = setting(
        whole(
            None,
            "How many scores a result holds; if absent, all. Labels are always decided on all.",
            low=1,
            high=MOST_COMPONENTS,
        )
    )
    shrinkage: float | None = setting(
        number(
            None,
            "How far the covariance within labels is pulled toward a sphere. If absent, Ledoit and "
            "Wolf's estimate.",
            high=1,
        )
    )
    validation: float | None = setting(
        number(
            None,
            "The share of rows on which a second fit is tested. By default only "
            "small data is measured, by cross-validation.",
            high=0.5,
        )
    )


class ResolvedParams(Params):
    """With the values that were chosen from the data."""

    # Many labels give more components than a user may ask for.
    components: int = setting(whole(None, "How many scores a result holds.", low=1))


class Result(ProjectionResult):
    label = label_field("The likeliest label.")
    probability = number_field("Its probability.")
    top = fields.List(
        fields.Nested(Candidate), **described("The likeliest labels.", allow_none=True)
    )
