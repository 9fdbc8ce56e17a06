"""A network whose units answer for the rows that they have won."""

from dataclasses import dataclass, field

import numpy as np
from marshmallow import Schema, fields

from weightd.core.arrays import Array
from weightd.core.common.classification.schemas import label_field, number_field
from weightd.core.common.prototypes.pins import Pins
from weightd.core.common.prototypes.tally import Tally
from weightd.core.dataset import Dataset
from weightd.core.network import Network
from weightd.schema import Json, described, flag, whole


class PrototypeOptions(Schema):
    explain = flag(False, "Name the columns or terms that make each row differ from its unit.")
    top_k = whole(5, "How many columns or terms `explain` names.", low=1, high=1000)


class PrototypeResult(Schema):
    unit = fields.Integer(**described("The winning unit.", allow_none=True))
    novel = fields.Boolean(**described("Whether the row is unlike the training rows."))
    label = label_field("The unit's label, or the one taught for this very input.")
    share = number_field("The share of the unit's labelled rows that have that label.")
    value = number_field("The unit's mean of the one target.")
    values = fields.Dict(**described("The unit's mean of each target.", allow_none=True))
    explanation = fields.List(
        fields.Dict(),
        **described("Each `feature` that differs most from the unit, and its `share` of the gap."),
    )
    reason = fields.String(**described("Why the row has no unit."))


@dataclass(kw_only=True, eq=False)
class Prototypes(Network):
    tally: Tally
    pins: Pins = field(default_factory=Pins)

    def __post_init__(self) -> None:
        self.tally.require_shapes(self.unit_count, self.labels, self.targets)
        self.pins.require_shapes(len(self.labels))

    @property
    def targets(self) -> list[str]:
        return self.features.columns.targets

    def winner(self, data: Dataset, options: Json) -> list[Json]:
        return self.predict(data, options)

    def _in_user_units(self, table: Array) -> Array:
        """Units × features, with the scaling of the dense columns undone."""
        if not (width := self.features.dense_width):
            return table
        return np.hstack([self.features.scaling.in_user_units(table[:, :width]), table[:, width:]])
