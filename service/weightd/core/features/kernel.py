"""Random Fourier features (Rahimi and Recht, 2007), whose products approximate an RBF kernel.

Rows and frequencies are rounded to whole numbers, so their products are exact in any order. A
row's features then have the same bits in every batch and on every CPU, and a journal need not
store them.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from weightd.core.arrays import (
    Array,
    Doubles,
    Doubles2D,
    Floats,
    Floats2D,
    SignedBytes2D,
    require_shape,
)
from weightd.core.compiled import kernel
from weightd.core.threads import in_parallel, spans

# A frequency's standard deviation, the steps of a full turn, and the bits of a phase below a step.
_DEVIATION, _STEPS, _FINE_BITS = 32, 4096, 12
_PER_RADIAN = _STEPS * 2**_FINE_BITS / (2 * math.pi)
_FURTHEST = 2.0**28
_COSINES = np.rint(np.cos((np.arange(_STEPS) + 0.5) * 2 * np.pi / _STEPS) * 2**14).astype("f4")
_BLOCK_ROWS = 128


@dataclass(eq=False)
class Kernel:
    """exp(-½ |(x - y) × factors|²) over the last `len(factors)` of the given columns."""

    centre: Doubles
    factors: Doubles
    #: Columns × half the features. Each gives a cosine, and in the second half a sine.
    frequencies: SignedBytes2D
    #: The Euclidean length of a row's features.
    length: float

    def __post_init__(self) -> None:
        require_shape("factors", self.factors, len(self.centre))
        count = max(1, self.frequencies.shape[1])
        require_shape("frequencies", self.frequencies, max(1, len(self.centre)), count)

    @classmethod
    def drawn(cls, centre: Doubles, factors: Doubles, width: int, length: float) -> Kernel:
        return cls(centre, factors, _frequencies(len(centre), width // 2), length)

    @property
    def width(self) -> int:
        return 2 * int(self.frequencies.shape[1])

    @cached_property
    def _exact(self) -> Doubles2D:
        return self.frequencies.astype(np.float64)

    def appended(self, given: Array) -> Floats2D:
        """The given columns, and then these features."""
        dense = np.empty((len(given), given.shape[1] + self.width), np.float32)
        dense[:, : given.shape[1]] = given
        self.fill(dense)
        return dense

    def fill(self, dense: Floats2D) -> None:
        """Write the last `width` columns. They are missing where all that they stand for is."""
        given = dense.shape[1] - self.width
        cosines = _COSINES * np.float32(self.length / 2**14 / math.sqrt(self.width / 2))

        def work(rows: slice) -> None:
            for start in range(rows.start, rows.stop, _BLOCK_ROWS):
                block = dense[start : min(start + _BLOCK_ROWS, rows.stop)]
                _waves(self._rounded(block[:, :given]) @ self._exact, cosines, block)

        in_parallel(work, spans(len(dense), _BLOCK_ROWS))
        dense[np.isnan(dense[:, given - len(self.centre) : given]).all(axis=1), given:] = np.nan

    def _rounded(self, given: Array) -> Doubles2D:
        gaps = (given[..., -len(self.centre) :] - self.centre) * self.factors
        gaps[np.isnan(gaps)] = 0
        return np.asarray(np.rint(gaps * (_PER_RADIAN / _DEVIATION)).clip(-_FURTHEST, _FURTHEST))

    def contributions(self, given: Array, weights: Floats) -> tuple[Doubles, float]:
        """What each column of one row adds through these features, and their sum at the centre.

        These are the integrated gradients along the line from the centre, which add up exactly.
        """
        rounded, size = self._rounded(given), self.length / math.sqrt(self.width / 2)
        phases = rounded @ self._exact
        # A phase of 0 would leave nothing to share out.
        steps = np.where(phases == 0, 1, phases)
        angles = (np.floor(phases / 2**_FINE_BITS) + 0.5) * 2 * np.pi / _STEPS
        of_cosines, of_sines = np.split(weights.astype(np.float64) * size, 2)
        gains = of_cosines * (np.cos(angles) - 1) + of_sines * np.sin(angles)
        return rounded * (self._exact @ (gains / steps)), float(of_cosines.sum())


@lru_cache(maxsize=4)
def _frequencies(columns: int, count: int) -> SignedBytes2D:
    """Normal draws, made orthogonal in blocks, which lowers the error (Yu et al., 2016)."""
    random, each = np.random.default_rng(0), min(columns, count)
    blocks = np.linalg.qr(random.standard_normal((-(-count // each), columns, each), np.float32))[0]
    directions = np.hstack(list(blocks))[:, :count] * random.choice([-1, 1], count)
    drawn = directions * np.sqrt(random.chisquare(columns, count))
    return np.ascontiguousarray(np.rint(drawn * _DEVIATION).clip(-127, 127), np.int8)


@kernel
def _waves(phases: Doubles2D, cosines: Floats, dense: Floats2D) -> None:
    count = phases.shape[1]
    for row in range(len(phases)):
        own = dense[row, dense.shape[1] - 2 * count :]
        for wave in range(count):
            step = np.int64(phases[row, wave]) >> _FINE_BITS
            own[wave] = cosines[np.uint64(step & (_STEPS - 1))]
            own[np.uint64(count + wave)] = cosines[np.uint64((step - _STEPS // 4) & (_STEPS - 1))]
