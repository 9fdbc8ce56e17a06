"""The weights that training starts from."""

import numpy as np

from weightd.core.arrays import Floats2D
from weightd.core.common.prototypes.axes import Axes, as_dense, filled
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.som.lattice import Lattice


def first_weights(
    init: str, matrix: Matrix, lattice: Lattice, axes: Axes, random: np.random.Generator
) -> Floats2D:
    """Features × units."""
    if init == "pca":
        places = lattice.positions - lattice.positions.mean(axis=0)
        places = places[:, ::-1] if lattice.rows > lattice.cols else places
        places = (places / np.maximum(places.std(axis=0), 1e-9))[:, : len(axes.deviations)]
        plane = axes.directions[:, :2] * axes.deviations[:2].astype(np.float32)
        weights = plane @ places.T.astype(np.float32) + axes.mean[:, None]
    else:
        picks = random.choice(len(matrix), lattice.size, replace=len(matrix) < lattice.size)
        weights = as_dense(filled(matrix.take(picks))).T
        if init == "random":
            low, high = weights.min(axis=1, keepdims=True), weights.max(axis=1, keepdims=True)
            weights = low + (high - low) * random.random(weights.shape, np.float32)
    return np.ascontiguousarray(weights, np.float32)
