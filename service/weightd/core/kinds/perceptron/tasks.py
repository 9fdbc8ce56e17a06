"""What a perceptron is asked to learn: the task, its labels, and each row's right answer."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from weightd.core.arrays import Array, Doubles, Flags, Floats, Ints
from weightd.core.common.classification.label_sets import flagged, label_rows, label_sets
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Sparse
from weightd.core.features.numeric import LARGEST_SCALED
from weightd.core.kinds.perceptron.kernels import EACH, ONE_OF, VALUES
from weightd.core.kinds.perceptron.settings import ClassWeight
from weightd.core.labels import Label, distinct_labels, label_codes, spelling
from weightd.errors import Invalid, quoted, suggestion

BINARY, MULTICLASS, MULTILABEL, REGRESSION = "binary", "multiclass", "multilabel", "regression"
#: Weights that a user gave without labels.
SCORING = "scoring"
GOALS = {BINARY: EACH, MULTICLASS: ONE_OF, MULTILABEL: EACH, REGRESSION: VALUES}


@dataclass(frozen=True, eq=False)
class Task:
    """`truth` is rows × units. `classes` has each row's label, where a row has exactly one."""

    name: str
    labels: list[Label]
    truth: Sparse
    classes: Ints | None = None
    #: What was taken off each target, lest float32 spend its digits on that.
    origin: Doubles | None = None

    @classmethod
    def of(cls, data: Dataset, fewest_labels: int = 2) -> Task:
        if data.targets is not None and data.labels is not None:
            raise Invalid("A perceptron learns labels or targets; these rows have both.")
        if data.targets is not None:
            return cls.over(data, REGRESSION, [])
        if data.labels is None:
            raise Invalid(
                "A perceptron needs an answer for each row: a column called 'label', 'labels' or "
                "'target', or one that `label_column` or `target_column` names."
            )
        if data.columns.multi_label:
            labels = distinct_labels(chain(*label_sets(data.labels)))
            return cls.over(data, MULTILABEL, _at_least(fewest_labels, labels))
        if None in data.labels:
            raise Invalid(f"Row {data.labels.index(None) + 1} has no label.")
        labels = _at_least(fewest_labels, distinct_labels(data.labels))
        return cls.over(data, MULTICLASS if len(labels) > 2 else BINARY, labels)

    @classmethod
    def over(
        cls, data: Dataset, name: str, labels: list[Label], origin: Doubles | None = None
    ) -> Task:
        """For rows whose answers fit the task, and are all among `labels`."""
        if name == REGRESSION:
            truth, origin = _target_rows(data, origin)
            return cls(REGRESSION, [], truth, origin=origin)
        if name == MULTILABEL:
            return cls(MULTILABEL, labels, label_rows(label_sets(data.labels or []), labels))
        codes = label_codes(data.labels or [], labels)
        if name == BINARY:
            return cls(BINARY, labels, flagged(codes, np.zeros(codes.sum(), np.int32), 1), codes)
        return cls(MULTICLASS, labels, flagged(np.ones(len(codes), int), codes, len(labels)), codes)

    @property
    def units(self) -> int:
        return self.truth.width

    @property
    def codes(self) -> Ints:
        """The label of each row, or each label of each row."""
        if self.classes is not None:
            return self.classes
        return self.truth.indices[: None if self.labels else 0]

    def codes_of(self, rows: int) -> Ints:
        """Those of the first so many rows."""
        return self.codes[: self.truth.starts[rows] if self.classes is None else rows]

    @property
    def unlabelled(self) -> Flags:
        """Multi-label: the rows to which no label applies."""
        return np.asarray((np.diff(self.truth.starts) == 0) & (self.name == MULTILABEL))

    def clips(self, data: Dataset) -> bool:
        """Only a regression on columns alone is meant to extrapolate."""
        return self.name != REGRESSION or bool(data.texts)

    def strata(self) -> Array | None:
        """What a split spreads evenly: each row's label, or the rarest of its labels."""
        if self.name != MULTILABEL:
            return self.classes
        starts, codes = self.truth.starts, self.truth.indices
        rarity = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        strata = np.full(len(starts) - 1, -1)
        np.maximum.at(strata, self.truth.owners(), rarity[codes])
        return strata

    def kinds_of_answer(self) -> Array | None:
        """Like `strata`, and for targets whether the first is above its mean."""
        return self.truth.values[:: self.units] > 0 if self.name == REGRESSION else self.strata()

    def sample_weight(self, class_weight: ClassWeight, label_counts: Array | None = None) -> Floats:
        """Each row's weight: that of its label, or the mean of its labels'.

        If these rows are a few of many, `label_counts` counts the labels of all.
        """
        rows = len(self.truth.starts) - 1
        if class_weight is None:
            return np.ones(rows, np.float32)
        if self.name == REGRESSION:
            raise Invalid("`class_weight` weighs labels; these rows have targets.")
        codes = self.codes
        if isinstance(class_weight, str):
            counts = np.bincount(codes) if label_counts is None else np.maximum(label_counts, 1)
            weights = counts.sum() / (len(self.labels) * counts)
        else:
            names = list(map(spelling, self.labels))
            class_weight = {spelling(name): weight for name, weight in class_weight.items()}
            if label_counts is None and (unknown := sorted(class_weight.keys() - set(names))):
                raise Invalid(
                    f"`class_weight` names {quoted(unknown[0])}, which no row has as its label. "
                    + suggestion(unknown[0], names)
                )
            weights = np.array([class_weight.get(name, 1.0) for name in names])
        if self.classes is not None:
            return np.asarray(weights[codes], np.float32)
        counts = np.diff(self.truth.starts)
        means = self.truth.scipy() @ weights / np.maximum(counts, 1)
        return np.where(counts, means, 1).astype(np.float32)


def _at_least(fewest: int, labels: list[Label]) -> list[Label]:
    if len(labels) < fewest:
        found = f"only {quoted(labels[0])}" if labels else "none"
        needed = "two labels" if fewest > 1 else "one label"
        raise Invalid(f"A perceptron needs at least {needed}; these rows have {found}.")
    return labels


def _target_rows(data: Dataset, origin: Doubles | None) -> tuple[Sparse, Doubles]:
    """The targets less their origin, which by default is their mean."""
    targets = np.reshape(np.asarray(data.targets), (len(data), -1))
    for row, column in np.argwhere(~(np.abs(targets) <= LARGEST_SCALED))[:1]:
        fault = "is missing" if np.isnan(targets[row, column]) else "is too large to compute with"
        raise Invalid(f"Row {row + 1}: the target {data.columns.targets[column]!r} {fault}.")
    width = targets.shape[1]
    units = np.tile(np.arange(width, dtype=np.int32), len(data))
    centre: Doubles = targets.mean(axis=0, dtype=np.float64) if origin is None else origin
    values = (targets - centre).astype(np.float32).ravel()
    return Sparse(np.arange(len(data) + 1) * width, units, values, width), centre
