"""Moving a few units towards a few rows, in arithmetic that any processor repeats exactly."""

from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Floats, Floats2D, Ints, Longs
from weightd.core.compiled import kernel
from weightd.core.features.matrix import Sparse


class Pulls(NamedTuple):
    """Row `r` draws each of `units[starts[r]:starts[r + 1]]` by its share of the way."""

    starts: Longs
    units: Ints
    shares: Floats


@kernel
def unit_sizes(weights: Floats2D, absolute: bool) -> Floats:
    """Each unit's sum of squares or of sizes, to the same bits whichever others stand beside it."""
    sums = np.zeros(weights.shape[1], np.float32)
    for feature in range(len(weights)):
        for unit in range(len(sums)):
            weight = weights[feature, unit]
            sums[unit] += abs(weight) if absolute else weight * weight
    return sums


@kernel
def draw(weights: Floats2D, dense: Floats2D, terms: Sparse, pulls: Pulls, moved: Ints) -> None:
    """Row by row, skipping missing cells. `moved` lists each unit of `pulls` once."""
    width = dense.shape[1]
    for row in range(len(dense)):
        for column in range(width):
            value = dense[row, column]
            for at in range(pulls.starts[row], 0 if np.isnan(value) else pulls.starts[row + 1]):
                unit = pulls.units[at]
                weights[column, unit] += pulls.shares[at] * (value - weights[column, unit])
    # Terms fade once for all rows; a row's own share fades by the rows after it.
    kept, shares = np.ones(weights.shape[1], np.float32), pulls.shares.copy()
    for at in range(len(shares) - 1, -1, -1):
        shares[at] *= kept[pulls.units[at]]
        kept[pulls.units[at]] *= np.float32(1) - pulls.shares[at]
    for feature in range(width, len(weights)):
        for unit in moved:
            faded = weights[feature, unit] * kept[unit]
            # Subnormal numbers are slow.
            weights[feature, unit] = faded if abs(faded) > 1e-18 else 0
    for row in range(len(dense)):
        for cell in range(terms.starts[row], terms.starts[row + 1]):
            feature, value = width + terms.indices[cell], terms.values[cell]
            for at in range(pulls.starts[row], pulls.starts[row + 1]):
                weights[feature, pulls.units[at]] += shares[at] * value
