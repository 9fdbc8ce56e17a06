"""Working out a lesson on a copy of the few weights that it touches.

A step on the new rows alone would drag common features towards their labels, so stored rows are
rehearsed with them. Both solvers approach the optimum of the margin rule's objective,
½|w|² + cost × Σ weight × loss, and change the layer in place.
"""

from itertools import chain, compress
from typing import Any

import numpy as np
import scipy.sparse

from weightd.core.arrays import Array, Floats, Floats2D, Ints, Ints2D, Longs
from weightd.core.common.classification.label_sets import label_sets
from weightd.core.common.rehearsal import Rehearsal
from weightd.core.compiled import kernel
from weightd.core.dataset import Dataset
from weightd.core.features.growth import Excerpt, room_for_terms, unseen_categories
from weightd.core.features.idle_terms import informative
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.perceptron import effects, kernels
from weightd.core.kinds.perceptron.connections import SPARSE_WEIGHTS_A_TERM, Connections
from weightd.core.kinds.perceptron.effects import Block, DualUpdate, Effects, Moves, Recalibration
from weightd.core.kinds.perceptron.kernels import HINGE, VALUES, DualCoef, Problem
from weightd.core.kinds.perceptron.layer import Layer
from weightd.core.kinds.perceptron.rules import slots_for, zero_dual
from weightd.core.kinds.perceptron.state import RARELY_UNLABELLED, PerceptronState
from weightd.core.kinds.perceptron.tasks import BINARY, GOALS, MULTILABEL, REGRESSION, SCORING, Task
from weightd.core.labels import Label, new_labels
from weightd.core.network import LearnBatch, Update
from weightd.core.state import pack
from weightd.errors import Invalid
from weightd.schema import Json

# Stored rows for each new one, and the fewest that stand for all rows of a table.
_REHEARSED, _FEWEST_SAMPLED = 16, 256
# More stored rows for each that a lesson overrules.
_RIVALS = 256
# Smaller changes of a dual coefficient, as a share of a typical one, are dropped.
_LEAST_MOVE = 0.1
# An outlier's squared length, in medians.
_OUTLYING = 16
# The dual solver needs stored rows to offset a new one. At most this share may be missing.
_MOST_MISSING = 0.2
# Weights set by hand count as so many rows. This share of rows lies within the margin.
_INHERITED_ROWS, _WITHIN_MARGIN = 50, 0.25
_PASSES = 2
_MOST_ITERATIONS, _MOST_TRIES, _TOLERANCE = 30, 8, 0.02


def plan(network: PerceptronState, lesson: LearnBatch) -> Update:
    usual = _REHEARSED * len(lesson.data)
    update = _PendingUpdate(network, lesson, usual)
    if (needed := _REHEARSED * update.relative_loss()) > 2 * usual:
        update = _PendingUpdate(network, lesson, int(min(needed, len(lesson.buffer))))
    metrics = update.metrics()
    return Update(pack(update.effects()), metrics)


def labels_in(data: Dataset, task: str) -> list[Label]:
    """Every label of every row. Refuses rows whose answers are not of the task's sort."""
    if task == SCORING:
        raise Invalid("These weights have no labels, so there is no right answer to learn.")
    if task == REGRESSION:
        if data.targets is None or data.labels is not None:
            raise Invalid("This model learns numbers: send `targets` and no `labels`.")
        return []
    if data.labels is None or data.targets is not None:
        instead = "" if data.targets is None else " and no `targets`"
        raise Invalid(f"This model learns labels: send `labels`{instead}.")
    if task == MULTILABEL:
        return list(chain(*label_sets(data.labels)))
    for row, label in enumerate(data.labels):
        if label is None or isinstance(label, list):
            has = "no label" if label is None else "a list of labels; this model takes one"
            raise Invalid(f"Row {row + 1} has {has}.")
    return data.labels


class _PendingUpdate:
    """A lesson's and the rehearsed rows, and the weights that they touch over the margin."""

    def __init__(self, network: PerceptronState, lesson: LearnBatch, rehearsed: int) -> None:
        self.network, self.lesson = network, lesson
        features, online, buffer = network.features, network.online, lesson.buffer
        self.added = new_labels(labels_in(lesson.data, network.task), network.labels)
        labels = network.labels + self.added
        name = effects.task_with(network.task, len(labels))
        self.splitting = name != network.task
        units = network.unit_count if name in (BINARY, REGRESSION) else len(labels)
        sparse = network.layer.is_sparse
        a_feature = SPARSE_WEIGHTS_A_TERM if sparse else units
        if self.added:
            lesson.limits.require("max_labels", len(labels), "The number of labels")
            lesson.limits.require("max_weights", a_feature * features.width, "Units × features")
        complete = buffer.missing() <= _MOST_MISSING * len(buffer)
        self.dual = network.dual_of(len(buffer)) if complete else None
        if sparse and self.dual is None:
            # The primal solver is dense. With no coefficients, rehearsed rows count as new ones.
            self.dual = zero_dual(len(buffer), slots_for(GOALS[name], network.unit_count))
        # With columns or targets, every row moves the same weights. Labelled texts share few.
        self.shared = bool(features.column_width) or network.task == REGRESSION
        self.rng = np.random.default_rng([network.params.seed, len(buffer)])
        self.rehearsal = self._rehearsal(rehearsed)
        if new_labels(chain(*label_sets(self.rehearsal.data.labels or [])), labels):
            raise Invalid("Stored rows have labels that this version lacks. Train it again.")
        room = room_for_terms(features, a_feature, lesson.limits)
        self.excerpt = Excerpt.of(features, self.rehearsal.data, len(lesson.data), room)
        self.task = Task.over(self.rehearsal.data, name, labels, network.origin)
        self.cost = online.cost / (1 + self.splitting)
        layer = network.layer.take(self.excerpt.places)
        layer = effects.widened(layer, network.task, len(labels), online.margin)
        self.layer = layer if online.margin == 1 else layer.divided(online.margin)
        self.connections = self._connect() if sparse else None

    def _connect(self) -> Connections:
        """Connect the lesson's terms to its labels. Gives the pairs by the network's features."""
        own = slice(len(self.lesson.data))
        rows, truth = self.excerpt.matrix.sparse().take(own), self.task.truth.take(own)
        new = Connections.missing(self.layer, rows, truth)
        self.layer, features = new.added_to(self.layer), self.excerpt.places[new.features]
        order = np.argsort(features, kind="stable")
        return Connections(features[order], new.units[order])

    def _rehearsal(self, wanted: int) -> Rehearsal:
        lesson, network = self.lesson, self.network
        if network.features.vocabulary is None:
            wanted = max(wanted, _FEWEST_SAMPLED)
        sampled = lesson.buffer.sample(wanted, self.rng)
        if self.dual is not None and len(lesson.overruled):
            sampled = np.union1d(sampled, self._rivals(self.dual))
        if self.dual is not None or network.task == REGRESSION:
            return Rehearsal.of(lesson, sampled)
        return Rehearsal.of(lesson, self._answerable(sampled), self._answerable(lesson.overruled))

    def _rivals(self, dual: DualCoef) -> Longs:
        """Rows with coefficients on the overruled rows' units, which had offset those rows."""
        overruled, buffer = self.lesson.overruled, self.lesson.buffer
        units = dual.units[overruled][dual.sizes[overruled] != 0]
        places = buffer.counting()
        places = places[(np.isin(dual.units, units) & (dual.sizes != 0)).any(axis=1)[places]]
        return self.rng.permutation(places)[: _RIVALS * len(overruled)]

    def _answerable(self, places: Longs) -> Longs:
        """Rows that were stored beside weights which were set may have other labels than those."""
        if not len(places):
            return places
        sets = label_sets(self.lesson.buffer.rows(places).labels or [None] * len(places))
        if not (unknown := new_labels(chain(*sets), self.network.labels)):
            return places
        return np.fromiter(compress(places, map(set(unknown).isdisjoint, sets)), np.int64)

    def _problem(self, matrix: Matrix) -> Problem:
        counts, known = None, self.network.online.label_counts
        if class_weight := self.network.params.class_weight:
            codes = self.task.codes_of(len(self.lesson.data))
            counts = np.bincount(codes, minlength=len(self.task.labels))
            counts[: len(known)] += known
        weights = self.task.sample_weight(class_weight or None, counts)
        answers = self.task.truth, weights, GOALS[self.task.name], HINGE
        return Problem.of(matrix, self.network.features.scaling.mean, *answers)

    def relative_loss(self) -> float:
        """How many ordinary rows' loss the lesson brings, where that calls for more rehearsal.

        Where rows share weights, a few rehearsed ones cannot absorb a large step.
        """
        if self.dual is None or not self.shared or not self.dual.sizes.any():
            return 0.0
        own, goal = self.excerpt.matrix.take(slice(len(self.lesson.data))), GOALS[self.task.name]
        scores = self.layer.scores(own, self.network.features.scaling.mean)
        slots = slots_for(goal, self.task.units)
        slopes = kernels.loss_slopes(scores.astype(np.float32), self.task.truth, goal, slots)
        ordinary = np.square(self.dual.sizes, dtype=np.float64).sum() / len(self.dual.sizes)
        return float(np.square(self.cost * slopes, dtype=np.float64).sum() / ordinary)

    def metrics(self) -> Json:
        """Of the lesson's rows, before they are learned."""
        network, new, layer = self.network, self.rehearsal.new, self.layer
        own = self.excerpt.matrix.take(slice(len(self.lesson.data)))
        if network.task == MULTILABEL:
            calibration = effects.recalibrated(network.calibration, len(layer.bias), False)
            thresholds = (calibration.thresholds() / network.online.margin).astype(np.float32)
            layer = layer._replace(bias=layer.bias - thresholds)
        problem = self._problem(own)
        error = kernels.measure(layer, problem._replace(loss=kernels.SQUARED), new)[0] / len(new)
        metrics: Json = {"error": error**0.5 if network.task == REGRESSION else error}
        if unseen := unseen_categories(network.features, self.lesson.data):
            metrics["unseen_categories"] = unseen
        return metrics

    def effects(self) -> Effects:
        network, lesson, before = self.network, self.lesson, self.layer.bias.copy()
        change, dual = self._by_dual(self.dual) if self.dual else (self._by_primal(), None)
        biased = np.flatnonzero(self.layer.bias != before)
        start, rows = len(lesson.buffer), len(lesson.data)
        unlabelled = int(self.task.unlabelled[:rows].sum())
        rare = network.online.unlabelled_rows + unlabelled < RARELY_UNLABELLED * (start + rows)
        return Effects(
            start=start,
            end=start + rows,
            moves=change if isinstance(change, Moves) else None,
            block=change if isinstance(change, Block) else None,
            biased=biased,
            bias=self.layer.bias[biased] * np.float32(network.online.margin),
            codes=self.task.codes_of(rows),
            new_labels=self.added,
            recalibration=Recalibration.of(network, lesson, self.excerpt.matrix.dense[:rows]),
            dual=dual,
            new_terms=self.excerpt.new_terms,
            at_least_one=network.calibration.at_least_one and rare,
            unlabelled_rows=unlabelled,
            connections=self.connections,
            telling=self._telling(),
        )

    def _telling(self) -> Ints | None:
        vocabulary, rows = self.network.features.vocabulary, self.excerpt.matrix.terms
        if vocabulary is None or rows is None:
            return None
        rows, width = rows.take(slice(len(self.lesson.data))), self.network.features.dense_width
        terms = (self.excerpt.places[width + rows.indices] - width).astype(np.int32)
        lone = terms[~informative(rows.starts, terms, vocabulary.idle)[rows.owners()]]
        return lone if len(lone) else None

    def _by_dual(self, known: DualCoef) -> tuple[Moves | Block, DualUpdate]:
        rehearsal, online, size = self.rehearsal, self.network.online, len(self.lesson.data)
        slots = max(slots_for(GOALS[self.task.name], self.task.units), known.units.shape[1])
        places = rehearsal.places[size:]
        before = zero_dual(len(rehearsal.data), slots)
        before.units[size:], before.sizes[size:] = effects.widened_dual(
            DualCoef(known.units[places], known.sizes[places]), slots, self.splitting
        )
        after = DualCoef(before.units.copy(), before.sizes.copy())
        rates = self.cost, online.bias_rate
        bias = self.layer.bias.copy()
        _solve_dual(
            self.layer, self._problem(self.excerpt.matrix), rehearsal, after, rates, self.rng
        )
        units, sizes = _differences(before, after, self.task.units)
        # Leaving out small moves halves the journal, but on shared weights, as those of an
        # embedding are too, they add up.
        least = np.zeros(len(sizes))
        if not (self.shared or self.network.features.dense_width):
            least[rehearsal.rehearsed] = _LEAST_MOVE * np.abs(after.sizes).max(axis=1).mean()
        moved = np.flatnonzero(np.abs(sizes).max(axis=1) > least)
        update = DualUpdate(rehearsal.places[moved], after.units[moved], after.sizes[moved])
        units, sizes = units[moved], sizes[moved]
        gains = np.bincount(units.ravel(), sizes.ravel(), self.task.units)
        self.layer.bias[:] = bias + online.bias_rate * gains
        sizes *= np.float32(online.margin)
        features, matrix = self.network.features, self.excerpt.matrix.take(moved)
        rows, width = matrix.terms or Sparse.empty(len(moved)), features.dense_width
        # A kernel's features follow from the others.
        dense = np.ascontiguousarray(matrix.dense[:, : features.given_width])
        as_rows = 2 * len(rows.values) + dense.size
        if self.layer.is_sparse or as_rows <= self.task.units * (width + rows.width):
            terms = self.excerpt.places.astype(np.int32)[width + rows.indices]
            moves = Moves(rows.starts, terms, rows.values, units, sizes, dense if width else None)
            return moves, update
        # For many rows, their sum in each unit takes less room in the journal.
        sums = Layer.zeros(width + rows.width, self.task.units)
        Moves(rows.starts, width + rows.indices, rows.values, units, sizes, dense).add_to(
            sums, features
        )
        return Block(self.excerpt.places, sums.weights), update

    def _by_primal(self) -> Block:
        network, rehearsal, buffer = self.network, self.rehearsal, self.lesson.buffer
        rows = self._with_ones()
        problem = self._problem(self.excerpt.matrix.take(slice(0)))
        stored = len(buffer.counting()) - len(self.lesson.overruled)
        stands_for = stored / max(1, len(rehearsal.rehearsed))
        squares = np.asarray((rows * rows).mean(axis=0))
        # Weights that were set came with no cost, and their features with no scale.
        cost = self.cost if network.online.bias_rate else 2 / float(squares.sum())
        # Each row's weight in the objective before the lesson, and after it.
        before, after = np.zeros((2, len(rehearsal.data)), np.float32)
        before[rehearsal.rehearsed] = after[rehearsal.rehearsed] = stands_for
        before[rehearsal.stale] = after[rehearsal.new] = 1
        weight = problem.sample_weight * cost * _outlier_weights(rows)
        before, after = before * weight, after * weight
        scores = rows @ np.vstack(self.layer[:2])
        if self.task.name != BINARY and self.added:
            scores[:, len(network.labels) :] = -1e9
            scores[: len(self.lesson.data)] = 0
        slots = slots_for(problem.goal, self.task.units)
        correction = before[:, None] * kernels.loss_slopes(
            scores, problem.truth, problem.goal, slots
        )
        curvature = self._curvature(squares, cost, stored)
        problem = problem._replace(sample_weight=after)
        change = _solve_primal(self.layer, rows, problem, correction, curvature)
        return Block(self.excerpt.places, change * np.float32(network.online.margin))

    def _with_ones(self) -> Any:
        """The rows, and a column of ones for the bias."""
        matrix = self.excerpt.matrix
        dense = matrix.filled(self.network.features.scaling.mean)
        ones = np.ones((len(matrix), 1), np.float32)
        if matrix.terms is None:
            return np.hstack([dense, ones])
        blocks = map(scipy.sparse.csr_array, (dense, matrix.terms.scipy(), ones))
        return scipy.sparse.hstack(list(blocks), "csr", np.float32)

    def _curvature(self, squares: Array, cost: float, stored: int) -> Floats:
        """The Hessian's diagonal, from the L2 penalty and from the rows that are not rehearsed.

        `squares` has each feature's mean square in the rehearsal.
        """
        network, sampled = self.network, len(self.rehearsal.rehearsed)
        features, width = network.features, network.features.dense_width
        # The fewer rows a sample has for each feature, the less it knows of the others.
        absent = (stored - sampled) * len(squares) / (len(squares) + sampled)
        absent += self.lesson.buffer.missing() + _INHERITED_ROWS * network.online.inherited
        absent *= 1 if GOALS[self.task.name] == VALUES else _WITHIN_MARGIN
        typical = np.full(len(squares), squares[:width].mean() if width else 0)
        if not features.columns.texts and features.settings.scale == "standard":
            typical[: len(features.columns.numbers)] = 1
        if (vocabulary := features.vocabulary) is not None and (rows := self.excerpt.matrix.terms):
            terms = self.excerpt.places[width:] - width
            known = terms < len(vocabulary)
            # A term's idf is 1 less the logarithm of the share of rows that have it.
            shares = np.exp(1 - vocabulary.idf[terms[known]]).clip(max=1)
            typical[width:-1] = 0
            typical[width:-1][known] = shares * np.mean(rows.values**2)
        penalty = np.ones(len(squares))
        typical[-1], penalty[-1] = 1, 1 / (network.online.bias_rate or 0.05 * squares.sum())
        return np.asarray(penalty + 2 * cost * absent * typical, np.float32)


def _outlier_weights(rows: Any) -> Floats:
    """1 for all but outliers, as in Mallows's estimator.

    A run would take its scaling from an outlier too, and so shrink it. A lesson keeps the scaling.
    """
    lengths = np.asarray((rows * rows).sum(axis=1))
    return np.asarray(np.minimum(1, _OUTLYING * np.median(lengths) / lengths), np.float32)


@kernel
def _differences(before: DualCoef, after: DualCoef, unit_count: int) -> tuple[Ints2D, Floats2D]:
    """What each row's coefficients gained, with each unit named once in a row."""
    units = np.zeros((len(before.units), 2 * before.units.shape[1]), np.int32)
    sizes, gains = np.zeros(units.shape, np.float32), np.zeros(unit_count, np.float32)
    for row in range(len(units)):
        for slot in range(before.units.shape[1]):
            gains[before.units[row, slot]] -= before.sizes[row, slot]
            gains[after.units[row, slot]] += after.sizes[row, slot]
        filled = 0
        for dual in (before, after):
            for unit in dual.units[row]:
                if gains[unit] != 0:
                    units[row, filled], sizes[row, filled] = unit, gains[unit]
                    gains[unit] = 0
                    filled += 1
    return units, sizes


def _solve_dual(
    layer: Layer,
    problem: Problem,
    rehearsal: Rehearsal,
    dual: DualCoef,
    rates: tuple[float, float],
    rng: np.random.Generator,
) -> None:
    """Coordinate ascent as in a run, over the new rows and the rehearsed ones.

    Texts share few terms, so the rows that were not sampled have little to say. `rates` are the
    cost and the bias's rate.
    """
    kernels.remove_rows(layer, problem, rehearsal.stale, dual, rates[1])
    lengths = problem.lengths()
    sides = [rehearsal.new, rehearsal.rehearsed] * _PASSES
    order = np.concatenate([rng.permutation(rows) for rows in sides])
    kernels.margin_epoch(layer, problem, order, dual, lengths, *rates)


def _solve_primal(
    layer: Layer, rows: Any, problem: Problem, correction: Floats2D, curvature: Floats
) -> Floats2D:
    """Minimize ½ Σ curvature × change² + Σ weight × loss + Σ correction × scores.

    The method is conjugate gradients. `correction` cancels the rehearsed rows' gradient at the
    start, where all rows together had none. So only the lesson moves the weights, and a sample can
    stand for all rows (as in DANE, by Shamir, Srebro and Zhang, 2014). `rows` is dense or sparse;
    its last column is 1, for the bias. Returns the change of the weights.
    """
    weight, slots = problem.sample_weight[:, None], slots_for(problem.goal, len(layer.bias))
    scores, columns = rows @ np.vstack(layer[:2]), rows.T
    curvature = curvature[:, None]

    def residuals_at(scores: Array) -> Array:
        slopes = kernels.loss_slopes(scores, problem.truth, problem.goal, slots)
        return np.asarray(weight * slopes - correction)

    change = np.zeros((len(curvature), len(layer.bias)), np.float32)
    residuals, step, least = residuals_at(scores), 1.0, 0.0
    direction, before, size_before = change, change, 1.0
    for _ in range(_MOST_ITERATIONS):
        descent = columns @ residuals - curvature * change
        scaled = descent / curvature
        size = _dot(descent, scaled)
        if size <= (least := least or _TOLERANCE**2 * size):
            break
        # Polak and Ribière's direction, which restarts where it would not descend.
        direction = scaled + max(0.0, (size - _dot(descent, before)) / size_before) * direction
        if (slope := _dot(descent, direction)) <= 0:
            direction, slope = scaled, size
        before, size_before, moves = scaled, size, rows @ direction
        quadratic, offset = (
            _dot(curvature * direction, direction),
            _dot(curvature * change, direction),
        )
        # The slope along the direction only falls. Find its zero by false position.
        low, high = (0.0, slope), None
        step = min(step, slope / quadratic)
        for _ in range(_MOST_TRIES):
            taken, residuals = step, residuals_at(scores + step * moves)
            left = _dot(residuals, moves) - offset - step * quadratic
            if abs(left) <= 0.1 * slope:
                break
            far = high if left > 0 and high else low
            low, high = ((step, left), high) if left > 0 else (low, (step, left))
            step += left * (step - far[0]) / (far[1] - left or left)
            step = min(max(step, low[0]), slope / quadratic)
        change, scores = change + taken * direction, scores + taken * moves
    layer.bias[:] += change[-1]
    return change[:-1]


def _dot(one: Array, other: Array) -> float:
    return float(np.vdot(one, other))
