"""What a run notes about the rows of each unit and cluster, which its weights cannot tell."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from weightd.core.arrays import Array, Floats2D, Hashes, Ints, ranks_within, require_shape
from weightd.core.common.prototypes.naming import WordPresence
from weightd.core.common.prototypes.neighbours import means_of, members_of
from weightd.core.common.prototypes.row_sample import RowSample
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.identity import fingerprints
from weightd.schema import Json

_TYPICAL_ROWS = 5


@dataclass(eq=False)
class Summaries:
    #: Clusters × the features of the user's columns: the scaled means.
    means: Floats2D = field(default_factory=lambda: np.empty((0, 0), np.float32))
    #: The fingerprints of typical rows, the most typical of a cluster first, and their clusters.
    typical: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    typical_of: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    #: Empty where the weights are of words, and so name the units themselves.
    unit_terms: list[list[Json]] = field(default_factory=list)
    #: Empty where `unit_terms` is, and where each unit is a cluster.
    cluster_terms: list[list[Json]] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_shape("typical_of", self.typical_of, len(self.typical))

    @classmethod
    def of(
        cls, sample: RowSample, data: Dataset, dense: Array, winners: Array, clusters: Array
    ) -> Self:
        """`dense` and `winners` are those of all rows, and `clusters` has each unit's cluster."""
        features, count = sample.inputs.features, int(clusters.max()) + 1
        placed = winners[sample.rows] >= 0
        rows, points = sample.rows[placed], sample.points[placed]
        units, codes = winners[rows], clusters[winners[rows]]
        typical = typical_rows(points, codes, _TYPICAL_ROWS)
        columns = dense[:, : features.column_width]
        means = _means(columns, np.append(clusters, count)[winners], count, features)
        summaries = cls(
            means, fingerprints(data.take(rows[typical])), codes[typical].astype(np.int32)
        )
        if data.texts and not has_word_weights(features):
            presence = WordPresence.of(data.take(rows).texts)
            summaries.unit_terms = presence.names(units, len(clusters))
            if (clusters != np.arange(len(clusters))).any():
                summaries.cluster_terms = presence.names(codes, count)
        return summaries


def has_word_weights(features: Features) -> bool:
    return features.vocabulary is not None and features.settings.terms.word_ngrams is not None


def typical_rows(points: Array, codes: Array, count: int) -> Array:
    """The places of the different points nearest to each group's mean, group by group."""
    means, dense_codes = means_of(points, codes)
    gaps = points - means[dense_codes]
    order = np.lexsort((squares := np.vecdot(gaps, gaps), codes))
    repeats = (np.diff(squares[order], prepend=-1) == 0) & (np.diff(codes[order], prepend=-1) == 0)
    order = order[~repeats]
    return np.asarray(order[ranks_within(codes[order]) < count])


def _means(columns: Array, codes: Array, count: int, features: Features) -> Floats2D:
    """Over the cells that rows have. The code `count` leaves a row out."""
    members = members_of(codes, count + 1)
    sums, sizes = members @ columns, np.bincount(codes, minlength=count + 1)[:, None]
    if np.isnan(sums).any():
        sums, sizes = members @ np.nan_to_num(columns), members @ (~np.isnan(columns)).astype("f")
    overall = features.scaling.mean[: features.column_width]
    return np.where(sizes > 0, sums / np.maximum(sizes, 1), overall)[:count].astype(np.float32)
