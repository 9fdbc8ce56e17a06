"""A map from the weights that a user gives."""

from dataclasses import replace

import numpy as np

from weightd.core.common.prototypes.axes import principal_axes
from weightd.core.common.prototypes.groups import TABLE_AXES, Grouping
from weightd.core.common.prototypes.unit_stats import UnitStats
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.som import settings
from weightd.core.kinds.som.clusters import cluster_units
from weightd.core.kinds.som.codebook import Codebook
from weightd.core.kinds.som.lattice import Lattice
from weightd.core.kinds.som.training import check_clusters
from weightd.core.network import WeightTable
from weightd.errors import Invalid
from weightd.schema import Json

_INERTIA = 50


def read(table: WeightTable, given: settings.Params, input_type: str) -> Json:
    """The network's fields."""
    if table.labels or table.bias is not None:
        raise Invalid("A map's weights come without `labels` and `bias`.")
    params = settings.shaped(given, len(table.weights))
    lattice, features = Lattice.of(params), Features.raw(list(table.features), input_type)
    check_clusters(params, lattice.size)
    by_unit = np.asarray(table.weights, np.float64)
    if features.dense_width and params.distance != "cosine":
        # Float32 would spend its digits on what all units of such a column share.
        offset = np.where(np.abs(by_unit[0]) > 10 * np.ptp(by_unit, axis=0), by_unit[0], 0)
        features.scaling, by_unit = replace(features.scaling, offset=offset), by_unit - offset
    weights = np.ascontiguousarray(by_unit.T, np.float32)
    book = Codebook(weights, features.dense_width, params.distance)
    random, units = np.random.default_rng(params.seed), book.weights.T
    points, order = (
        principal_axes(Matrix(units), TABLE_AXES, random).scores(units),
        random.permutation(len(units)),
    )
    grouping = Grouping(points[order], False, params.seed)
    clusters = cluster_units(grouping, points[order], order, points, params.clusters)
    return {
        "features": features,
        "params": replace(params, clusters=int(clusters.max()) + 1),
        "weights": weights,
        "stats": UnitStats.empty(lattice.size),
        "clusters": clusters,
        "inertia": _INERTIA,
    }
