"""What a map stores. Lessons and answers both work on this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weightd.core.arrays import Array, Floats2D, Ints, require_indices, require_shape
from weightd.core.common.novelty import relative
from weightd.core.common.prototypes.network import Prototypes
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Matrix
from weightd.core.features.settings import InputSettings
from weightd.core.kinds.som import settings
from weightd.core.kinds.som.codebook import Codebook, novelty_scores
from weightd.core.kinds.som.kernels import Match
from weightd.core.kinds.som.lattice import Lattice
from weightd.schema import Json

#: Rows × units: the most distances that are held at once.
MOST_ACTIVITY = 5_000_000


@dataclass(frozen=True)
class Origin:
    """The settings that a map was given which started blank, and is laid out afresh with."""

    params: settings.Params
    input: InputSettings


@dataclass(kw_only=True, eq=False)
class MapState(Prototypes):
    """The stored fields of `SelfOrganizingMap`, and what follows from them alone."""

    params: settings.ResolvedParams
    #: Features × units, scaled as the rows are.
    weights: Floats2D
    clusters: Ints
    #: A row further than this from its winner is novel. None with a detector, or without rows.
    threshold: float | None = None
    #: How many rows each unit stands for besides its hits.
    inertia: int = 0
    origin: Origin | None = None

    def __post_init__(self) -> None:
        require_shape("weights", self.weights, self.features.width, self.unit_count)
        require_shape("clusters", self.clusters, self.unit_count)
        require_indices("clusters", self.clusters, 0, self.unit_count)
        super().__post_init__()

    @property
    def unit_count(self) -> int:
        return self.lattice.size

    @property
    def unit_clusters(self) -> Array:
        return self.clusters

    def _points(self, units: Array) -> Array:
        return self.weights[: self.features.dense_width, units].T

    def _term_weights(self, units: Array) -> Array:
        return self.weights[:, units]

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice.of(self.params)

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(self.weights, self.features.dense_width, self.params.distance)

    def novelty_columns(
        self, data: Dataset, matrix: Matrix, match: Match, rate: float | None = None
    ) -> Json:
        if (novelty := self.detected(data, matrix.dense)) is not None:
            return self.novelty_scale.columns(data, novelty, matrix.known(), rate)
        unknown = self.unknown_shares(matrix.terms)
        scores = novelty_scores(match.distance, matrix, self.codebook.distance, unknown)
        novelty, limited = relative(scores, self.threshold), self.threshold is not None
        return self.novelty_scale.columns(data, novelty, matrix.known(), rate, limited)

    def answers(self, data: Dataset, matrix: Matrix, winners: Array) -> Json:
        """Labels and targets. Where the winner has seen none, the nearest unit that has answers."""
        if not self.labels and not self.targets:
            return {}
        informed, winners = self.stats.informed(), winners.copy()
        lost = np.flatnonzero(~informed[winners] & (winners >= 0) & informed.any())
        units, block = np.flatnonzero(informed), max(1, MOST_ACTIVITY // self.unit_count)
        for start in range(0, len(lost), block):
            rows = lost[start : start + block]
            distances = self.codebook.match(matrix.take(rows), activity=True).activity
            winners[rows] = units[distances[:, units].argmin(axis=1)]
        return self.stats.answers(winners, self.labels, self.targets, self.taught_codes(data))
