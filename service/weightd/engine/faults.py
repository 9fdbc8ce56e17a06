"""How well `novelty` finds the rows that are marked as faults."""

from dataclasses import dataclass, field

import numpy as np
from marshmallow import Schema

from weightd.core.arrays import Array
from weightd.core.dataset import Dataset
from weightd.core.labels import spelling, spellings
from weightd.core.network import Network
from weightd.errors import Invalid, listed, quoted, suggestion
from weightd.formats.options import Names
from weightd.formats.roles import FAULT_COLUMN
from weightd.formats.table import Table, name_key
from weightd.schema import Json

_ORDINARY = {"normal", "ordinary", "ok", "good", "inlier"}
_FAULTS = {"fault", "faulty", "anomaly", "anomalous", "abnormal", "outlier", "novel"}
# Pairs of an ordinary mark and a fault's. The last is scikit-learn's.
_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"), ("1", "-1"))


class FaultOptions(Schema):
    fault_label = Names("Rows with these labels are faults, which `novelty` should find.")
    normal_label = Names("Rows with any other label than these are faults.")


@dataclass(eq=False)
class Faults:
    """Collects each labelled row's novelty, as only all labels together tell which are faults."""

    fault_labels: list[str]
    normal_labels: list[str]
    _codes: dict[str, int] = field(default_factory=dict)
    _blocks: list[tuple[Array, Array, Array]] = field(default_factory=list)

    @classmethod
    def wanted(cls, network: Network, options: Json) -> Faults | None:
        """If labels are named, or if the model has no other use for them."""
        faults, normal = ([*map(spelling, options.get(key, ()))] for key in FaultOptions().fields)
        if faults and normal:
            raise Invalid("Give `fault_label` or `normal_label`, not both: each decides the other.")
        answers = network.labels or network.features.columns.targets
        return cls(faults, normal) if faults or normal or not answers else None

    @staticmethod
    def with_column(table: Table, network: Network, options: Json) -> Json:
        columns = network.features.columns
        if columns.label or "label_column" in options:
            return options
        found = (name for name in table.names if FAULT_COLUMN.fullmatch(name_key(name)))
        name = next((name for name in found if name not in columns.inputs), None)
        return options if name is None else options | {"label_column": name}

    def add(self, data: Dataset, results: list[Json]) -> None:
        if data.columns.multi_label:
            raise Invalid("Faults are marked by one label a row, and this model takes lists.")
        marks = spellings(data.labels or [])
        rows = [row for row, mark in enumerate(marks) if mark is not None]
        codes = [self._codes.setdefault(str(marks[row]), len(self._codes)) for row in rows]
        novelty, novel = ([results[row][key] for row in rows] for key in ("novelty", "novel"))
        self._blocks.append((np.array(codes, "i"), np.array(novelty, "f"), np.array(novel, "?")))

    def metrics(self, warnings: list[str]) -> Json:
        if not (marks := self._fault_marks()):
            if self._codes:
                warnings.append(
                    f"The model has no labels, and the rows have {listed(self._codes)}. To see how "
                    "well it finds faults, mark every row, and name theirs in `fault_label`."
                )
            return {}
        codes, novelty, novel = map(np.concatenate, zip(*self._blocks, strict=True))
        faulty = np.isin(codes, [self._codes[mark] for mark in marks])
        own, ordinary = novelty[faulty], np.sort(novelty[~faulty])
        below = sum(int(ordinary.searchsorted(own, side).sum()) for side in ("left", "right"))
        return {
            "fault_labels": marks,
            "faults": len(own),
            "novelty_auc": below / (2 * len(own) * len(ordinary)) if len(ordinary) else None,
            "fault_recall": float(novel[faulty].mean()),
            "false_alarms": float(novel[~faulty].mean()) if len(ordinary) else None,
        }

    def _fault_marks(self) -> list[str]:
        found = list(self._codes)
        for name in [*self.fault_labels, *self.normal_labels]:
            if not found:
                raise Invalid("The rows have no labels to mark faults. Set `label_column`.")
            if name not in found:
                raise Invalid(f"No row has the label {quoted(name)}. {suggestion(name, found)}")
        if self.fault_labels or self.normal_labels:
            return self.fault_labels or [it for it in found if it not in self.normal_labels]
        plain = {mark: mark.strip().casefold() for mark in found}
        for pair in _PAIRS:
            if set(plain.values()) == set(pair):
                return [mark for mark in found if plain[mark] == pair[1]]
        if _ORDINARY.isdisjoint(plain.values()):
            return [mark for mark in found if plain[mark] in _FAULTS]
        return [mark for mark in found if plain[mark] not in _ORDINARY]
