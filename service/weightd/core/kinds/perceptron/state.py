"""What a perceptron stores. Training, lessons and answers all work on this."""

import math
from dataclasses import dataclass, field

import numpy as np

from weightd.core.arrays import (
    Doubles,
    Doubles2D,
    Floats,
    Floats2D,
    Ints,
    Ints2D,
    Longs,
    require_indices,
    require_shape,
)
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.online import OnlineNetwork
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.perceptron.kernels import DualCoef
from weightd.core.kinds.perceptron.landscape import Landscape
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.kinds.perceptron.novelty import Novelty
from weightd.core.kinds.perceptron.settings import ResolvedParams
from weightd.core.kinds.perceptron.tasks import (
    BINARY,
    MULTICLASS,
    MULTILABEL,
    REGRESSION,
    SCORING,
)
from weightd.core.state import stored_as
from weightd.errors import Invalid

#: While fewer of the rows than this have no label, the likeliest label always applies.
RARELY_UNLABELLED = 0.02


@dataclass(eq=False)
class OnlineState:
    """What a perceptron keeps in order to go on learning.

    Whatever rule trained it, lessons follow the `margin` rule, whose objective says what a row
    adds.
    """

    cost: float = 1.0
    bias_rate: float = 0.0
    #: The score that counts as a full margin. A power of two, so that dividing by it is exact.
    margin: float = 1.0
    #: Whether the weights were set, so that no row in the buffer stands for them.
    inherited: bool = False
    label_counts: Longs = field(
        default_factory=lambda: np.empty(0, np.int64), metadata=stored_as("label_rows")
    )
    unlabelled_rows: int = 0
    #: Of `recent` texts. None if uploaded rows gave the calibration and `novel`, which then stay.
    familiarities: Doubles | None = None
    #: The recent rows' Fisher information about the calibration's slope.
    evidence: float = 0.0

    def __post_init__(self) -> None:
        if not self.margin > 0:
            raise Invalid("The margin must be above zero.")


@dataclass(kw_only=True, eq=False)
class PerceptronState(OnlineNetwork):
    """The stored fields of `Perceptron`, and what follows from them alone."""

    params: ResolvedParams
    task: str
    #: Features × units, over the scaled input.
    weights: Floats2D
    bias: Floats
    #: With these, the weights are those of a sparse `Layer`.
    sparse_starts: Longs | None = None
    sparse_units: Ints | None = None
    calibration: Calibration
    #: A regression's scores, its bias included, are distances from these.
    origin: Doubles | None = None
    novelty: Novelty | None = None
    #: The margin rule's `DualCoef`, with a row for each place in the buffer. Only texts keep it.
    dual_units: Ints2D | None = field(default=None, metadata=stored_as("step_units"))
    dual_sizes: Floats2D | None = field(default=None, metadata=stored_as("step_sizes"))
    online: OnlineState = field(default_factory=OnlineState, metadata=stored_as("practice"))
    #: As training left it. Lessons do not move it.
    error_surface: Landscape | None = field(default=None, metadata=stored_as("surroundings"))

    def __post_init__(self) -> None:
        units, labels = len(self.bias), len(self.labels)
        if self.sparse_starts is None or self.sparse_units is None:
            require_shape("weights", self.weights, self.features.width, units)
        else:
            self._require_sparse(self.sparse_starts, self.sparse_units)
        require_shape("slopes", self.calibration.slopes, units)
        if self.origin is not None:
            require_shape("origin", self.origin, units)
        if self.novelty is not None:
            require_shape("low", self.novelty.low, self.features.dense_width)
        if self.dual_units is not None and self.dual_sizes is not None:
            require_shape("step_sizes", self.dual_sizes, *self.dual_units.shape)
            require_indices("step_units", self.dual_units, 0, units)
        possible = {
            BINARY: units == 1 and labels in (1, 2),
            MULTICLASS: units == labels > 1,
            MULTILABEL: units == labels > 0,
            REGRESSION: units == len(self.features.columns.targets) > 0,
            SCORING: units > labels == 0,
        }
        if self.features.columns.multi_label and self.task in (BINARY, MULTICLASS):
            raise Invalid("The columns have lists of labels, but the task has one for each row.")
        if not possible.get(self.task):
            raise Invalid(
                f"{units} rows of weights do not go with {labels} labels. Give a row for each "
                "label, one row for two labels, or no labels."
            )

    def _require_sparse(self, starts: Longs, units: Ints) -> None:
        require_shape("weights", self.weights, len(units), 1)
        require_shape("sparse_starts", starts, self.features.width + 1)
        require_indices("sparse_units", units, 0, len(self.bias))
        if starts[0] or starts[-1] != len(units) or (starts[1:] < starts[:-1]).any():
            raise Invalid("The terms' weights do not lie one after another.")
        if self.features.dense_width or self.task not in (MULTICLASS, MULTILABEL):
            raise Invalid("Sparse weights go with texts and a unit for each label.")

    @property
    def layer(self) -> Layer:
        if self.sparse_starts is None or self.sparse_units is None:
            return Layer(self.weights, self.bias)
        return Layer(self.weights, self.bias, self.sparse_starts, self.sparse_units)

    def keep_layer(self, layer: Layer) -> None:
        self.weights, self.bias = layer[:2]
        self.sparse_starts, self.sparse_units = layer[2:] if layer.is_sparse else (None, None)

    @property
    def unit_count(self) -> int:
        return len(self.bias)

    @property
    def weight_count(self) -> int:
        return self.weights.size

    def origin_of(self, unit: int) -> np.float64:
        """Unlike a plain float, it widens the float32 that it is added to."""
        return np.float64(0 if self.origin is None else self.origin[unit])

    def scores(self, matrix: Matrix) -> Doubles2D:
        return self.layer.scores(matrix, self.features.scaling.mean)

    def dual_of(self, places: int) -> DualCoef | None:
        """The rows' coefficients, if they add up to the weights and are of so many places."""
        if self.dual_units is None or self.dual_sizes is None or self.online.inherited:
            return None
        usable = self.features.vocabulary is not None and len(self.dual_units) == places
        return DualCoef(self.dual_units, self.dual_sizes) if usable else None

    def keep_dual(self, dual: DualCoef | None) -> None:
        useful = dual is not None and self.features.vocabulary is not None
        self.dual_units, self.dual_sizes = dual if useful and dual else (None, None)


def power_of_two(size: float) -> float:
    return float(2.0 ** np.clip(round(math.log2(size)), -60, 60)) if size > 0 else 1.0
