"""A PLS model's parameters and results."""

from marshmallow import fields

from weightd.core.common.classification.schemas import label_field, number_field
from weightd.core.common.projections.monitoring import MonitoredParams, MonitoredResult
from weightd.core.common.projections.network import MOST_COMPONENTS
from weightd.core.settings import setting
from weightd.schema import described, whole

USUAL_FOLDS = 10


class Params(MonitoredParams):
    components: int | None = setting(
        whole(None, "If absent, the count that cross-validates best.", low=1, high=MOST_COMPONENTS)
    )
    max_components: int = setting(
        whole(25, "The most components that cross-validation tries.", low=1, high=MOST_COMPONENTS)
    )
    folds: int | None = setting(
        whole(
            None,
            f"Folds of cross-validation. If absent, {USUAL_FOLDS}, or none if "
            "`components` is given.",
            low=2,
            high=1000,
        )
    )


class Result(MonitoredResult):
    value = number_field("The estimate of the one target.")
    values = fields.Dict(
        **described("The estimate of each target, or of each label's 0 or 1.", allow_none=True)
    )
    label = label_field("The label with the highest estimate.")
