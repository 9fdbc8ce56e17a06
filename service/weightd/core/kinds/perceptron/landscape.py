"""The error around the trained weights, in the plane in which training moved most.

Scores are linear in the weights. So a few rows' scores after some epochs stand for the weights of
those epochs and for every mixture of them, and no copy of the weights is ever kept.
"""

from dataclasses import dataclass

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Floats, Floats2D, require_shape, tidy
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.perceptron.kernels import (
    ONE_OF,
    VALUES,
    Problem,
    measure,
)
from weightd.core.kinds.perceptron.layer import Layer
from weightd.schema import Json

_FEWEST_ROWS, _MOST_ROWS, _MOST_SCORES = 100, 256, 20_000
# Training slows down, so the gaps between recorded epochs can grow by this factor.
_SPACING = 1.3


@dataclass(eq=False)
class Landscape:
    """Its matrices are rows × units: the sample's answers, its scores, and two ways they change."""

    goal: int
    loss: int
    wanted: Floats2D
    trained: Floats2D
    first: Floats2D
    second: Floats2D
    #: For each recorded epoch: its number, and its place along the two directions.
    path: Doubles2D
    explained: Doubles

    def __post_init__(self) -> None:
        rows, units = self.wanted.shape
        for name in ("trained", "first", "second"):
            require_shape(
                name, getattr(self, name), max(rows, 1), max(units, 1 + (self.goal == ONE_OF))
            )
        require_shape("path", self.path, max(len(self.path), 1), 3)

    def grid(self, size: int) -> Json:
        rows, units = self.wanted.shape
        if self.goal == ONE_OF:
            truth = _one_each(self.wanted.argmax(axis=1), units)
        else:
            starts, cells = np.arange(rows + 1) * units, np.arange(rows * units, dtype=np.int32)
            truth = Sparse(starts, cells % units, self.wanted.ravel(), units)
        # Row r has feature r alone, so a layer whose weights are the scores gives those scores.
        order, bias = np.arange(rows), np.zeros(units, np.float32)
        ones: Floats = np.ones(rows, np.float32)
        problem = Problem(
            self.first[:, :0].copy(), _one_each(order, rows), truth, ones, self.goal, self.loss
        )

        def at(x: float, y: float) -> tuple[float, float]:
            scores = self.trained + np.float32(x) * self.first + np.float32(y) * self.second
            errors, losses = measure(Layer(scores, bias), problem, order)
            return (errors / rows) ** (0.5 if self.goal == VALUES else 1), losses / rows

        reach = np.abs(self.path[:, 1:]).max(axis=0)
        xs, ys = (np.linspace(-far, far, size) for far in 1.2 * reach.clip(reach[0] / 2 or 1))
        error, loss = tidy(np.array([[at(x, y) for x in xs] for y in ys]).transpose(2, 0, 1))
        path = [
            {"epoch": int(epoch), "x": x, "y": y}
            | dict(zip(("error", "loss"), tidy(np.array(at(x, y))), strict=True))
            for epoch, x, y in tidy(self.path)
        ]
        axes = {"x": tidy(xs), "y": tidy(ys), "explained": tidy(self.explained)}
        return {"rows": rows, **axes, "error": error, "loss": loss, "path": path}


class PathRecorder:
    """Records a sample's scores while training goes on."""

    def __init__(self, problem: Problem, start: Layer) -> None:
        count, units = len(problem.sample_weight), problem.truth.width
        size = min(max(count // 20, _FEWEST_ROWS), _MOST_ROWS, max(_MOST_SCORES // units, 8), count)
        self._sample = np.random.default_rng(0).choice(count, size, replace=False)
        self._problem, self._rows = problem, problem.matrix.take(self._sample)
        self._scores: dict[int, Array] = {}
        self.record(0, start)

    def is_due(self, epoch: int) -> bool:
        return epoch >= int(_SPACING * max(self._scores))

    def record(self, epoch: int, layer: Layer) -> None:
        dense = self._rows.dense
        of_terms = layer._replace(weights=layer.weights[dense.shape[1] :])
        scores = of_terms.scores(Matrix(dense[:, :0].copy(), self._rows.terms), np.empty(0))
        self._scores[epoch] = scores + dense @ layer.weights[: dense.shape[1]]

    def landscape(self) -> Landscape:
        """Around the last record. A step of 1 changes the scores by a root mean square of 1."""
        scores = np.array(list(self._scores.values()))
        moves = (scores - scores[-1]).reshape(len(scores), -1)
        squares, mixtures = np.linalg.eigh(moves @ moves.T)
        squares, directions = squares[::-1].clip(0), mixtures.T[::-1][:2] @ moves
        # A straight path has no second direction, only rounding errors.
        directions[squares[:2] <= 1e-12 * squares[0]] = 0
        directions /= np.sqrt(np.mean(directions**2, axis=1, keepdims=True)).clip(1e-300)
        places = moves @ directions.T / moves.shape[1]
        signs = np.where(places[0] > 0, -1, 1)
        first, second = (
            (directions * signs[:, None]).astype(np.float32).reshape(2, *scores[0].shape)
        )
        truth = self._problem.truth.take(self._sample)
        wanted = np.full(first.shape, -1, np.float32)
        wanted[truth.owners(), truth.indices] = truth.values
        return Landscape(
            self._problem.goal,
            self._problem.loss,
            wanted,
            scores[-1].astype(np.float32),
            first,
            second,
            np.column_stack([list(self._scores), places * signs]),
            squares[:2] / (squares.sum() or 1),
        )


def _one_each(columns: Array, width: int) -> Sparse:
    count = len(columns)
    return Sparse(np.arange(count + 1), columns.astype(np.int32), np.ones(count, np.float32), width)
