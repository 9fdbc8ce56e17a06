"""How unlike its training rows a discriminant model finds a row."""

from dataclasses import dataclass

import numpy as np

from weightd.core.arrays import Array, Doubles, squares
from weightd.core.common.novelty import familiarity_threshold, relative, unfamiliarity
from weightd.core.novelty_scale import novelty_threshold

_RATE = 0.01


@dataclass(eq=False)
class Novelty:
    """The axes see only what separates labels, so this looks at the whole row."""

    #: The largest ordinary squared distance of a row's cells from their means.
    distance: float | None = None
    #: The least ordinary squared length of a text's known terms.
    familiarity: float | None = None

    @classmethod
    def fit(cls, rows: Array, centre: Array, width: int) -> Novelty:
        """The first `width` columns of the centred `rows` are not terms."""
        distances, familiarities = _measured(rows, centre, width)
        least = familiarity_threshold(familiarities, _RATE) if len(centre) > width else None
        return cls(novelty_threshold(distances, _RATE) if width else None, least)

    def of(self, rows: Array, centre: Array, width: int) -> Doubles:
        distances, familiarities = _measured(rows, centre, width)
        novelty = relative(distances, self.distance)
        if len(centre) == width:
            return novelty
        return np.maximum(novelty, unfamiliarity(familiarities, self.familiarity))


def _measured(rows: Array, centre: Array, width: int) -> tuple[Array, Array]:
    return squares(rows[:, :width]), squares(rows[:, width:] + centre[width:])
