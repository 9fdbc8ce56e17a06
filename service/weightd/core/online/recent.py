"""The scores of the latest rows just before they were learned, which makes them held-out rows.

A model that had too few rows for a threshold of its own takes it from these.
"""

import numpy as np

from weightd.core.arrays import Array, Doubles

ENOUGH_ROWS, _MOST_ROWS = 20, 2000


def extended(recent: Doubles, scores: Array) -> Doubles:
    return np.concatenate([recent, scores])[-_MOST_ROWS:]


def later_half(recent: Doubles, scores: Array) -> Doubles:
    """The later half, as the earlier rows met a poorer model. Empty until there are enough."""
    both = extended(recent, scores)
    return both[len(both) // 2 :] if len(both) >= 2 * ENOUGH_ROWS else both[:0]
