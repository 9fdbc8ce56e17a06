"""A network from the weights that a user gives. Fuzzy ART's are all lows, then all highs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weightd.core.arrays import Array
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.features import Features
from weightd.core.kinds.art import settings
from weightd.core.kinds.art.gaussian import Metric
from weightd.core.kinds.art.novelty import Novelty
from weightd.core.labels import distinct_labels, label_codes
from weightd.core.network import WeightTable
from weightd.errors import Invalid, quoted
from weightd.schema import Json

_ENDS = (":low", ":high")


@dataclass(frozen=True, eq=False)
class BoxNames(Sequence[str]):
    """`x:low`, `y:low`, `x:high`, `y:high`, made on demand, as there may be very many terms."""

    names: Sequence[str]

    def __len__(self) -> int:
        return 2 * len(self.names)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[i] for i in range(len(self))[place]]
        end, name = divmod(range(len(self))[place], len(self.names))
        return self.names[name] + _ENDS[end]


def read(table: WeightTable, given: settings.Params, input_type: str) -> Json:
    """The network's fields."""
    if not len(table.weights):
        raise Invalid("An ART network needs at least one unit.")
    boxes = any(name.endswith(_ENDS) for name in table.features)
    if given.variant == "gaussian" and (boxes or input_type != "numeric"):
        # These are another variant's weights, whatever the active version was trained as.
        given = replace(given, variant=None, vigilance=None, learning_rate=None)
    params = settings.with_variant(given, input_type != "numeric")
    if params.vigilance is None:
        params = replace(params, vigilance=settings.USUAL_VIGILANCE)
    features, weights, highs = _units(table, params.variant, input_type)
    metric = None
    if params.variant == "gaussian":
        offset = weights.mean(axis=1)
        features.scaling, metric = (
            replace(features.scaling, offset=offset),
            Metric.around(weights.T),
        )
        weights = metric.apply(weights.T - offset).T
    labels = distinct_labels(table.labels or ())
    stats = UnitStats.empty(len(table.weights), len(labels))
    if labels:
        stats.votes[:] = label_codes(table.labels or (), labels)[:, None] == range(len(labels))
    return {
        "features": features,
        "params": settings.ResolvedParams.of(params),
        "labels": labels,
        "weights": np.ascontiguousarray(weights, np.float32),
        "highs": np.ascontiguousarray(highs, np.float32),
        "stats": stats,
        "novelty": Novelty(),
        "metric": metric,
    }


def _units(table: WeightTable, variant: str, input_type: str) -> tuple[Features, Array, Array]:
    """The features, and `weights` and `highs` as features × units."""
    if table.bias is not None:
        raise Invalid("ART units have no bias.")
    if table.labels is not None and len(table.labels) != len(table.weights):
        raise Invalid(f"Give one label for each of the {len(table.weights):,} units, or none.")
    names, weights = list(table.features), table.weights.T.astype(np.float64)
    if variant == "fuzzy":
        return _boxes(names, weights, input_type)
    if variant == "art2a":
        weights /= np.maximum(np.linalg.norm(weights, axis=0), 1e-300)
    elif variant == "art1" and not np.isin(weights, (0, 1)).all():
        raise Invalid("ART1 weights must be 0 or 1.")
    return Features.raw(names, input_type), weights, weights[:0]


def _boxes(names: list[str], weights: Array, input_type: str) -> tuple[Features, Array, Array]:
    """Features without `:low` and `:high` give boxes that are points."""
    lows = highs = weights
    stems = [name.removesuffix(_ENDS[0]) for name in names if name.endswith(_ENDS[0])]
    if any(name.endswith(_ENDS) for name in names):
        places, paired = {name: place for place, name in enumerate(names)}, BoxNames(stems)[:]
        if odd := sorted(set(names) ^ set(paired)):
            raise Invalid(f"Each feature needs a `:low` and a `:high`; see {quoted(odd[0])}.")
        lows, highs = np.split(weights[[places[name] for name in paired]], 2)
        names = stems
    if len(inverted := np.argwhere(lows > highs)):
        feature, unit = inverted[0]
        raise Invalid(f"In unit {unit}, {quoted(names[feature])} has its low above its high.")
    features = Features.raw(names, input_type)
    if input_type == "numeric" and (lows.min() < 0 or highs.max() > 1):
        # A match needs a range for each column, and the boxes' extent is the only one at hand.
        offset, extent = lows.min(axis=1), highs.max(axis=1) - lows.min(axis=1)
        spread = np.where(extent > 0, extent, 1.0)
        scaling = replace(features.scaling, offset=offset, spread=spread)
        features = replace(
            features, scaling=scaling, settings=replace(features.settings, scale="minmax")
        )
        lows, highs = ((ends - offset[:, None]) / spread[:, None] for ends in (lows, highs))
    return features, lows, highs
