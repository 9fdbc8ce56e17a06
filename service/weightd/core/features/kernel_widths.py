"""The RBF kernel that suits an embedding or a table."""

import numpy as np

from weightd.core.arrays import Array
from weightd.core.features.kernel import Kernel
from weightd.core.features.numeric import statistics

EMBEDDING_FEATURES = 3072
#: Beside its kernel's features, an embedding itself keeps this share of its length.
LINEAR_SHARE = 0.3
#: For embeddings of length 1, the kernel is exp(SHARPNESS × (their product - 1)).
SHARPNESS = 2.5
# For columns: the kernel's exponent between typical rows, and its length over theirs.
_EXPONENT, _OVER_COLUMNS = 2.0, 4.0


def table_features(columns: int) -> int:
    return 512 if columns <= 64 else 1024 if columns <= 256 else 2048


def embedding_kernel(vectors: Array, length: float) -> Kernel:
    """`vectors` have the length `LINEAR_SHARE × length`."""
    factors = np.full(vectors.shape[1], SHARPNESS**0.5 / (LINEAR_SHARE * length))
    return Kernel.drawn(statistics(vectors, False)[2], factors, EMBEDDING_FEATURES, length)


def table_kernel(dense: Array, spread: Array | None, width: int | None = None) -> Kernel:
    """Columns of like range, such as pixels, count as they were before `spread` divided them.

    Standard scores would inflate those of them that seldom vary.
    """
    low, high, mean, deviation = statistics(dense, True)
    factors = np.ones(len(mean))
    if spread is not None and 2 * np.median(ranges := (high - low) * spread) >= ranges.max():
        factors = spread * (high > low) / spread.max()
    factors *= (_EXPONENT / (float(np.sum((deviation * factors) ** 2)) or 1)) ** 0.5
    length = _OVER_COLUMNS * (float(np.sum(deviation**2 + mean**2)) or 1) ** 0.5
    return Kernel.drawn(mean, factors, width or table_features(len(mean)), length)
