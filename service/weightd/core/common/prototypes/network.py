"""A network whose units answer for the rows that they have won."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from marshmallow import fields

from weightd.core.arrays import Array, Flags, Floats2D, Hashes, Ints, require_indices, require_shape
from weightd.core.common.classification.evaluation import outcomes
from weightd.core.common.classification.schemas import label_field, number_field
from weightd.core.common.novelty import NoveltyResult
from weightd.core.common.online import OnlineNetwork, TaughtResult
from weightd.core.common.prototypes.detector import Detector
from weightd.core.common.prototypes.explanation import distinctive_terms, profile
from weightd.core.common.prototypes.summaries import Summaries
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Sparse
from weightd.core.features.words import naming_terms
from weightd.core.labels import Label, label_codes
from weightd.core.network import results_of
from weightd.core.online.taught import TaughtAnswers
from weightd.core.settings import KindOptions, setting
from weightd.core.state import State, cloned, stored_as
from weightd.core.totals import Totals
from weightd.errors import Invalid, listed
from weightd.schema import Json, described, revealing, whole


class PrototypeOptions(KindOptions):
    explain: bool = setting(
        revealing("Name the columns or terms that make a row novel, or else unlike its unit.")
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
    #: Rates rows in place of their distance from the winner. Not for few rows, or rows of terms.
    detector: Detector | None = None
    summaries: Summaries = field(default_factory=Summaries)
    #: Moved into `taught` on loading.
    format1_labels: Format1Labels | None = field(default=None, metadata=stored_as("pins"))

    def __post_init__(self) -> None:
        self.stats.require_shapes(self.unit_count, self.labels, self.targets)
        if self.detector is not None:
            require_shape("centre", self.detector.centre, self.features.dense_width)
        if len(means := self.summaries.means):
            require_shape("means", means, len(means), self.features.column_width)
        if self.format1_labels is not None:
            self.taught, self.format1_labels = self.format1_labels.answers(self.labels), None

    @property
    def targets(self) -> list[str]:
        return self.features.columns.targets

    def unknown_shares(self, terms: Sparse | None) -> Array | float:
        return self.features.unknown_shares(terms) if self.counts_unknown else 0.0

    def detected(self, data: Dataset, dense: Array) -> Array | None:
        """The rows' novelty, if there is a detector."""
        if self.detector is None:
            return None
        novelty, features = self.detector.novelty(dense), self.features
        if features.latent is not None and features.encoder is None:
            vectors = dense[:, features.column_width :]
            unknown = features.latent.unknown_novelty(data.texts, features.settings.terms, vectors)
            novelty = np.maximum(novelty, unknown)
        return novelty

    def expected_cells(self, dense: Array, of_units: Array, novel: list[bool]) -> Array:
        """What `explain` compares rows with: their units, or for novel rows the detector's view."""
        if self.detector is not None and len(rows := np.flatnonzero(novel)):
            of_units = of_units.copy()
            of_units[rows] = self.detector.expected(dense[rows])
        return of_units

    def edited(self) -> Self:
        """A copy whose weights are about to change, which outdates its clusters' means."""
        copy = replace(cloned(self), metrics={})
        copy.summaries.means = Summaries().means
        return copy

    def winner(self, data: Dataset, options: Any) -> list[Json]:
        return self.predict(data, options)

    @property
    @abstractmethod
    def unit_clusters(self) -> Array: ...

    @abstractmethod
    def _points(self, units: Array) -> Array:
        """Units × dense features: the scaled point that stands for each unit."""

    @abstractmethod
    def _term_weights(self, units: Array) -> Array:
        """Features × units. A higher weight means that the unit's rows have more of a term."""

    @abstractmethod
    def describe(self, units: range, terms: int, shown: Array | None = None) -> list[Json]:
        """`shown` are the places of the columns that prototypes keep."""

    def describe_briefly(
        self, units: range, terms: int, columns: int, named: list[str]
    ) -> list[Json]:
        features, width = self.features, self.features.column_width
        names = features.scaling.names(features.columns)[:width]
        if unknown := set(named) - set(names):
            raise Invalid(f"The units have no column {listed(sorted(unknown))}.")
        spread = self._points(np.arange(self.unit_count))[:, :width].var(axis=0)
        telling = np.argsort(-spread, kind="stable")[:columns].tolist()
        shown = dict.fromkeys([*map(names.index, named), *telling])
        return self.describe(units, terms, np.array(list(shown), np.int64))

    def cluster_count(self) -> int:
        return int(self.unit_clusters.max(initial=-1)) + 1

    def describe_clusters(self, clusters: range, terms: int) -> list[Json]:
        features, noted, own = self.features, self.summaries, self.unit_clusters
        stats = self.stats.merged(own, self.cluster_count())
        columns = stats.describe(clusters, self.labels, self.targets)
        members = np.split(np.argsort(own, kind="stable"), np.bincount(own).cumsum())[
            clusters.start : clusters.stop
        ]
        head = {"cluster": columns.pop("unit"), "size": columns.pop("hits")}
        columns = head | {"units": [units.tolist() for units in members]} | columns
        if features.column_width:
            means = (
                noted.means[cluster]
                if cluster < len(noted.means)
                else self._shares(units) @ self._points(units)
                for cluster, units in zip(clusters, members, strict=True)
            )
            columns["profile"] = [profile(features, mean, terms) for mean in means]
        if features.columns.texts:
            names = noted.cluster_terms or noted.unit_terms
            columns["terms"] = [
                self._terms(names, *it, terms) for it in zip(clusters, members, strict=True)
            ]
        return results_of(**columns)

    def typical_keys(self, cluster: int) -> Hashes:
        return self.summaries.typical.compress(self.summaries.typical_of == cluster)

    def _unit_terms(self, units: range, count: int) -> Json:
        """A column for `results_of`, if there are texts."""
        if not self.features.columns.texts:
            return {}
        names = self.summaries.unit_terms
        return {"terms": [self._terms(names, unit, np.array([unit]), count) for unit in units]}

    def _terms(self, noted: list[list[Json]], place: int, units: Array, count: int) -> list[Json]:
        if place < len(noted) or self.features.vocabulary is None:
            return noted[place][:count] if place < len(noted) else []
        excess = self._term_weights(units) @ self._shares(units) - self._mean_unit
        return distinctive_terms(self.features, self._naming, excess, count)

    def _shares(self, units: Array) -> Array:
        hits = self.stats.hits[units].clip(0) + 1e-9
        return np.asarray(hits / hits.sum())

    @cached_property
    def _mean_unit(self) -> Array | float:
        count = self.unit_count
        return self._term_weights(np.arange(count)).mean(axis=1) if count > 1 else 0.0

    @cached_property
    def _naming(self) -> Flags:
        if (vocabulary := self.features.vocabulary) is None:
            return np.empty(0, np.bool_)
        return naming_terms(vocabulary.names(), vocabulary.shares())

    def apply(self, effects: State) -> None:
        super().apply(effects)
        for derived in ("_mean_unit", "_naming"):
            vars(self).pop(derived, None)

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
