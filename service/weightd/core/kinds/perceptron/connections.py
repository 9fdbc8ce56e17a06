"""Which weights a sparse layer has: a term is connected to the labels that use it most.

With very many labels, dense weights leave room for few terms, and each row reads all of them.
"""

from dataclasses import dataclass

import numpy as np

from weightd.core.arrays import Flags, Ints, Longs
from weightd.core.features.matrix import Sparse
from weightd.core.kinds.perceptron.layer import Layer

# How many weights a run reads for each term of a row, on average.
_READS_A_TERM = 24
#: What a term counts for in the budget. Most are rare, and have only a weight or two.
SPARSE_WEIGHTS_A_TERM = 32


@dataclass(frozen=True, eq=False)
class Connections:
    """Pairs of a feature and a unit, in the order of the features."""

    features: Longs
    units: Ints

    @classmethod
    def missing(cls, layer: Layer, rows: Sparse, truth: Sparse) -> Connections:
        """Between the rows' terms and their labels, where the layer has none."""
        wanted, count = _masses(rows, truth), len(layer.bias)
        pairs = [it.owners() * count + it.indices for it in (wanted, layer.connected())]
        features, units = np.divmod(np.setdiff1d(pairs[0], pairs[1]), count)
        return cls(features, units.astype(np.int32))

    def added_to(self, layer: Layer) -> Layer:
        """With a weight of 0 for each pair."""
        if not len(self.units):
            return layer
        places, starts = layer.starts[self.features + 1], layer.starts.copy()
        starts[1:] += np.bincount(self.features, minlength=len(starts) - 1).cumsum()
        weights = np.insert(layer.weights.ravel(), places, 0)[:, None]
        return Layer(weights, layer.bias, starts, np.insert(layer.units, places, self.units))


def sparse_layer(rows: Sparse, truth: Sparse, held: Flags | None) -> Layer:
    """Weights of 0, with connections that no `held` row had a say in."""
    if held is not None:
        truth = truth._replace(values=truth.values * ~held[truth.owners()])
    masses = _masses(rows, truth)
    kept = np.flatnonzero(_most_useful(masses, rows))
    starts, units = kept.searchsorted(masses.starts), masses.indices[kept]
    weights, bias = np.zeros((len(units), 1), np.float32), np.zeros(truth.width, np.float32)
    return Layer(weights, bias, starts, units)


def _masses(rows: Sparse, truth: Sparse) -> Sparse:
    """Terms × labels: the sum of a term's values in a label's rows."""
    return Sparse.of((truth.scipy().T.tocsr() @ rows.scipy()).T)


def _most_useful(masses: Sparse, rows: Sparse) -> Flags:
    """Those with the most mass for the time that they cost.

    A connection costs a step in every row that has its term.
    """
    costs = np.bincount(rows.indices, minlength=rows.width).astype(np.float32)
    costs = np.repeat(costs, np.diff(masses.starts))
    # The high bits of a positive float are a coarse logarithm, so a histogram can replace a sort.
    ranks = (masses.values / costs).view(np.int32) >> 19
    spent = np.bincount(ranks, costs)[::-1].cumsum()[::-1]
    return np.asarray((spent <= _READS_A_TERM * len(rows.indices))[ranks])
