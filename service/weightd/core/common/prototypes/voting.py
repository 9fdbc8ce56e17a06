"""What a lesson changes in the counts, the labels and the landmarks of a map or an ART network."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Floats2D, Ints, Longs
from weightd.core.common.prototypes.inputs import check_outcomes
from weightd.core.common.prototypes.network import Format1Labels, Prototypes
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.common.rehearsal import Rehearsal
from weightd.core.growing import lengthened
from weightd.core.labels import Label, label_codes, new_labels
from weightd.core.network import LearnBatch
from weightd.core.state import stored_as
from weightd.errors import Invalid
from weightd.schema import Json


@dataclass(frozen=True, eq=False)
class LabelUpdate:
    """A lesson's own rows and those that it overrules, with their answers in the model's terms."""

    rehearsal: Rehearsal
    added: list[Label]
    #: For each row of the rehearsal.
    codes: Ints
    targets: Doubles2D

    @classmethod
    def of(cls, network: Prototypes, lesson: LearnBatch) -> Self:
        data, wanted = lesson.data, network.targets
        check_outcomes(data, network.unit_count, lesson.limits, network.labels)
        if data.targets is not None and data.columns.targets != wanted:
            raise Invalid("The model was not trained on these targets. Train it on them first.")
        rehearsal, added = Rehearsal.of(lesson), new_labels(data.labels or (), network.labels)
        rows = len(rehearsal.data)
        codes = label_codes(rehearsal.data.labels or [None] * rows, network.labels + added)
        targets = np.full((rows, len(wanted)), np.nan)
        if rehearsal.data.targets is not None and wanted:
            targets[:] = rehearsal.data.targets.reshape(rows, -1)
        return cls(rehearsal, added, codes, targets)

    def withdrawable(self, stats: UnitStats, units: Array) -> Longs:
        """The stale rows whose units, as found now, do hold such a row. Units may have moved."""
        left: dict[tuple[int, int], int] = {}
        rows = []
        for row in self.rehearsal.stale.tolist():
            unit, code = int(units[row]), int(self.codes[row])
            if unit < 0 or code >= stats.votes.shape[1]:
                continue
            votes = stats.votes[unit]
            held = (
                min(votes[code], stats.hits[unit]) if code >= 0 else stats.hits[unit] - votes.sum()
            )
            if left.setdefault((unit, code), int(held)) > 0:
                left[unit, code] -= 1
                rows.append(row)
        return np.array(rows, np.int64)

    def label_error(self, answers: Json, known: list[Label]) -> Json:
        """The share of the lesson's labelled rows that `answers` have wrong, as a metric."""
        labelled = self.rehearsal.new[self.codes[self.rehearsal.new] >= 0]
        if not len(labelled):
            return {}
        return {"label_error": float(self.missed(answers, known)[labelled].mean())}

    def missed(self, answers: Json, known: list[Label]) -> Array:
        given = label_codes(answers.get("label") or [None] * len(self.codes), known)
        return np.asarray((self.codes >= 0) & (given != self.codes))

    def votes(self, network: Prototypes, dense: Array, units: Array, withdrawn: Longs) -> Votes:
        """`dense` has the lesson's own rows, and `units` the unit of each row of the rehearsal."""
        rehearsal = self.rehearsal
        placed = rehearsal.new[units[rehearsal.new] >= 0]
        rows = np.concatenate([withdrawn, placed])
        signs = np.repeat(np.array([-1, 1], np.int32), [len(withdrawn), len(placed)])
        units = units[rows].astype(np.int32)
        landmarks = network.detector.landmarks_for(dense[placed]) if network.detector else None
        return Votes(self.added, units, signs, self.codes[rows], self.targets[rows], landmarks)


@dataclass(frozen=True, eq=False)
class Votes:
    """Rows that join their units, with the sign 1, or leave them. The field names are stored."""

    new_labels: list[Label]
    units: Ints
    signs: Ints
    codes: Ints
    targets: Doubles2D
    #: Rows that were novel, for the detector.
    landmarks: Floats2D | None = None
    format1_labels: Format1Labels | None = field(default=None, metadata=stored_as("pins"))

    def apply(self, network: Prototypes, units: int) -> None:
        """Enter the votes in a network that now has this many `units`."""
        stats = network.stats
        if self.new_labels:
            network.labels = network.labels + self.new_labels
            stats.votes = np.pad(stats.votes, ((0, 0), (0, len(self.new_labels))))
        for name, array in vars(stats).items():
            setattr(stats, name, lengthened(array, units))
        for sign in (-1, 1):
            if (rows := self.signs == sign).any():
                stats.add(self.units[rows], self.codes[rows], self.targets[rows], sign)
        if network.detector is not None and self.landmarks is not None and len(self.landmarks):
            network.detector.extend(self.landmarks)
        if self.format1_labels is not None:
            network.taught.extend(self.format1_labels.answers(network.labels))
