"""The answers that were taught for exact inputs.

One row of ordinary weight cannot outvote its neighbours, and should not. So the weights stay as
training would make them, and the taught input itself is looked up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from weightd.core.arrays import Flags, Hashes, require_shape
from weightd.core.dataset import Dataset
from weightd.core.growing import appended
from weightd.core.identity import fingerprints
from weightd.core.labels import Label, spelling, spellings
from weightd.errors import Invalid
from weightd.schema import Json


@dataclass(eq=False)
class TaughtAnswers:
    """Inputs' fingerprints, each with the fields of a result. The last counts; None withdraws."""

    keys: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    answers: list[Json | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_shape("keys", self.keys, len(self.answers))

    def require_answers(self) -> None:
        """For a file, whose answers could be anything."""
        if not all(_fits(*pair) for answer in self.answers for pair in (answer or {}).items()):
            raise Invalid("A taught answer is neither labels nor targets.")

    @classmethod
    def of(cls, data: Dataset, taught: Flags | None, labels: Sequence[Label]) -> Self:
        """Those of the `taught` rows that have an answer. Labels get their type from `labels`."""
        if taught is None:
            return cls()
        rows = data if taught.all() else data.take(np.flatnonzero(taught))
        answers = _answers(rows, labels)
        answered = [bool(answer) for answer in answers]
        return cls(fingerprints(rows)[answered], list(filter(None, answers)))

    @classmethod
    def withdrawing(cls, data: Dataset) -> Self:
        return cls(fingerprints(data), [None] * len(data))

    @cached_property
    def _by_key(self) -> dict[int, Json | None]:
        return dict(zip(self.keys.tolist(), self.answers, strict=True))

    def find(self, data: Dataset) -> list[Json | None]:
        if not self.answers:
            return [None] * len(data)
        return list(map(self._by_key.get, fingerprints(data).tolist()))

    def overlay(self, data: Dataset, results: list[Json]) -> list[Json]:
        """Put the taught answers into the results, and set `taught` in each."""
        for result, answer in zip(results, self.find(data), strict=True):
            result["taught"] = answer is not None
            if answer is not None:
                estimates = result.get("values") or {}
                result |= answer
                result.pop("reason", None)
                if "values" in answer:
                    result["values"] = estimates | answer["values"]
        return results

    def extend(self, more: TaughtAnswers) -> None:
        self._by_key.update(more._by_key)
        self.keys = appended(self.keys, more.keys)
        self.answers += more.answers


def _fits(field: str, value: object) -> bool:
    match field, value:
        case "labels", list(labels):
            return all(_fits("label", label) for label in labels)
        case "values", dict(values):
            return all(_fits("value", number) for number in values.values())
        case "value", int(number) | float(number):
            return abs(number) < 1e150
    return field == "label" and isinstance(value, Label)


def _answers(data: Dataset, labels: Sequence[Label]) -> list[Json]:
    answers: list[Json] = [{} for _ in range(len(data))]
    known = dict(zip(spellings(labels), labels, strict=True))
    for answer, cell in zip(answers, data.labels or (), strict=False):
        if isinstance(cell, list):
            answer["labels"] = [known.setdefault(spelling(label), label) for label in cell]
        elif cell is not None:
            answer["label"] = known.setdefault(spelling(cell), cell)
    if data.targets is not None:
        names = data.columns.targets
        for answer, row in zip(answers, data.targets.reshape(len(data), -1).tolist(), strict=True):
            given = {name: v for name, v in zip(names, row, strict=True) if not np.isnan(v)}
            if given:
                answer |= {"values": given} if len(names) > 1 else {"value": row[0]}
    return answers
