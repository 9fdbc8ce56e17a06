"""A network whose units answer for the rows that they have won."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from marshmallow import fields

from weightd.core.arrays import Array, Floats2D, Hashes, Ints, require_indices
from weightd.core.common.classification.evaluation import outcomes
from weightd.core.common.classification.schemas import label_field, number_field
from weightd.core.common.novelty import NoveltyResult
from weightd.core.common.online import OnlineNetwork, TaughtResult
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Sparse
from weightd.core.labels import Label, label_codes
from weightd.core.network import results_of
from weightd.core.online.taught import TaughtAnswers
from weightd.core.settings import KindOptions, setting
from weightd.core.state import stored_as
from weightd.core.totals import Totals
from weightd.schema import Json, described, revealing, whole


class PrototypeOptions(KindOptions):
    explain: bool = setting(
        revealing("Name the columns or terms that make each row differ from its unit.")
    )
    top_k: int = setting(whole(5, "How many columns or terms `explain` names.", low=1, high=1000))


class PrototypeResult(TaughtResult, NoveltyResult):
    unit = fields.Integer(**described("The winning unit.", allow_none=True))
    label = label_field("The unit's label, or the one taught for this very input.")
    share = number_field("The share of the unit's labelled rows that have that label.")
    value = number_field("The unit's mean of the one target.")
    values = fields.Dict(**described("The unit's mean of each target.", allow_none=True))
    explanation = fields.List(
        fields.Dict(),
        **described("Each `feature` that differs most from the unit, and its `share` of the gap."),
    )
    reason = fields.String(**described("Why the row has no unit."))


@dataclass(frozen=True, eq=False)
class Format1Labels:
    """Taught labels as format 1 stored them: fingerprints, and codes of which -1 withdraws."""

    keys: Hashes
    codes: Ints

    def answers(self, labels: list[Label]) -> TaughtAnswers:
        require_indices("codes", self.codes, -1, len(labels))
        codes = self.codes.tolist()
        return TaughtAnswers(self.keys, [{"label": labels[c]} if c >= 0 else None for c in codes])


@dataclass(kw_only=True, eq=False)
class Prototypes(OnlineNetwork):
    stats: UnitStats = field(metadata=stored_as("tally"))
    #: Whether a text's unknown terms add to its novelty. If not, they make it look nearer.
    counts_unknown: bool = False
    #: Moved into `taught` on loading.
    format1_labels: Format1Labels | None = field(default=None, metadata=stored_as("pins"))

    def __post_init__(self) -> None:
        self.stats.require_shapes(self.unit_count, self.labels, self.targets)
        if self.format1_labels is not None:
            self.taught, self.format1_labels = self.format1_labels.answers(self.labels), None

    @property
    def targets(self) -> list[str]:
        return self.features.columns.targets

    def unknown_shares(self, terms: Sparse | None) -> Array | float:
        return self.features.unknown_shares(terms) if self.counts_unknown else 0.0

    def winner(self, data: Dataset, options: Any) -> list[Json]:
        return self.predict(data, options)

    def taught_codes(self, data: Dataset) -> Ints | None:
        """The code of the label that was taught for each row's input, or -1."""
        if not self.taught.answers:
            return None
        return label_codes(((a or {}).get("label") for a in self.taught.find(data)), self.labels)

    def _add_outcomes(self, totals: Totals, data: Dataset, answers: Json) -> None:
        """How the columns from `UnitStats.answers` compare with the answers that `data` has."""
        if answers:
            outcomes(totals, data, self.taught.overlay(data, results_of(**answers)))

    def _scaled(self, table: Array) -> Floats2D:
        """The reverse of `_in_user_units`, as features × units."""
        scaling, width = self.features.scaling, self.features.dense_width
        dense = (table[:, :width] - scaling.offset) / scaling.spread
        return np.ascontiguousarray(np.hstack([dense, table[:, width:]]).T, np.float32)

    def _in_user_units(self, table: Array) -> Array:
        """Units × features, with the scaling of the dense columns undone."""
        if not (width := self.features.dense_width):
            return table
        return np.hstack([self.features.scaling.in_user_units(table[:, :width]), table[:, width:]])
