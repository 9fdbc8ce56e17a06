"""What a lesson changed in a perceptron, and replaying that. The field names are stored."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Floats, Floats2D, Ints, Ints2D, Longs
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.novelty import familiarity_threshold
from weightd.core.compiled import kernel
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix
from weightd.core.features.vocabulary import NewTerms
from weightd.core.growing import lengthened
from weightd.core.kinds.perceptron.connections import Connections
from weightd.core.kinds.perceptron.kernels import DualCoef
from weightd.core.kinds.perceptron.layer import Layer, move
from weightd.core.kinds.perceptron.novelty import Novelty, ranges_of
from weightd.core.kinds.perceptron.state import PerceptronState
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, MULTILABEL
from weightd.core.labels import Label, label_codes
from weightd.core.network import LearnBatch
from weightd.core.online import recent
from weightd.core.state import stored_as

# The Fisher information about the calibration's slope: its decay for each row, and its prior.
_DECAY, _PRIOR = 0.997, 4.0


@dataclass(eq=False)
class Recalibration:
    """What keeps `novel` and the probabilities true as a model grows. None changes nothing.

    Taught rows are mostly mistakes, so they move the probabilities only of a model that has no
    others.
    """

    low: Floats | None = None
    high: Floats | None = None
    familiarities: Doubles | None = None
    least_familiarity: float | None = None
    slope_factor: float = 1.0
    evidence: float | None = None

    @classmethod
    def of(cls, network: PerceptronState, lesson: LearnBatch, dense: Array) -> Recalibration:
        recalibration, novelty, online = cls(), network.novelty, network.online
        if novelty is None:
            return recalibration
        if dense.size:
            recalibration._widen(novelty, dense, network.features.column_width)
        # A lesson with more rows than the model had changes it too much for its scores to count.
        if online.familiarities is None or len(lesson.data) > len(lesson.buffer):
            return recalibration
        matrix = network.features.transform(lesson.data)
        scores, known = network.scores(matrix), matrix.known()
        if matrix.terms is not None and lesson.data.texts:
            recalibration.familiarities = novelty.familiarity(matrix, scores, network.layer)
            if len(
                later_half := recent.later_half(online.familiarities, recalibration.familiarities)
            ):
                recalibration.least_familiarity = familiarity_threshold(later_half)
        if network.task in (BINARY, MULTICLASS) and len(network.labels) > 1:
            codes = label_codes(lesson.data.labels or [], network.labels)
            known &= codes >= 0
            gradient, evidence = _slope_evidence(network.calibration, scores[known], codes[known])
            recalibration.evidence = online.evidence * _DECAY ** len(codes) + evidence
            recalibration.slope_factor = math.exp(
                np.clip(gradient / (_PRIOR + recalibration.evidence), -1, 1)
            )
        return recalibration

    def _widen(self, old: Novelty, dense: Array, columns: int) -> None:
        seen = old.seen
        if ((dense < seen[0]) | (dense > seen[1])).any():
            self.low, self.high = ranges_of(np.vstack([*seen, dense]), columns)

    def replay(self, network: PerceptronState) -> None:
        novelty, online = network.novelty, network.online
        if novelty is not None and self.low is not None and self.high is not None:
            novelty.low, novelty.high = self.low, self.high
        if novelty is not None and self.least_familiarity is not None:
            novelty.least_familiarity = self.least_familiarity
        if online.familiarities is not None and self.familiarities is not None:
            online.familiarities = recent.extended(online.familiarities, self.familiarities)
        if self.evidence is not None:
            network.calibration.slopes = network.calibration.slopes * self.slope_factor
            online.evidence = self.evidence


@dataclass(frozen=True, eq=False)
class Moves:
    """Sparse rows, of which row `r` times `sizes[r, i]` is added to the unit `units[r, i]`."""

    starts: Longs
    features: Ints
    values: Floats
    units: Ints2D
    sizes: Floats2D
    #: The rows' dense cells, without a kernel's features.
    dense: Floats2D | None = None

    def add_to(self, layer: Layer, features: Features) -> None:
        move(layer, self.starts, self.features, self.values, self.units, self.sizes)
        if self.dense is not None:
            cells = Matrix(features.expanded(self.dense)).filled(features.scaling.mean)
            _move_dense(layer.weights, cells, self.units, self.sizes)


@dataclass(frozen=True, eq=False)
class Block:
    """What is added to the weights of some features, in every unit."""

    features: Longs
    change: Floats2D


@dataclass(frozen=True, eq=False)
class DualUpdate:
    """The dual coefficients that the rows at `places` now have."""

    places: Longs
    units: Ints2D
    sizes: Floats2D


@dataclass(frozen=True, eq=False)
class Effects:
    #: The lesson's rows take the places from `start` to before `end`.
    start: int
    end: int
    #: The change of the weights is one of `moves` and `block`.
    moves: Moves | None
    #: The units whose bias changed, and its new values.
    biased: Longs
    bias: Floats
    #: The label of each row, or each label of each row.
    codes: Ints
    new_labels: list[Label]
    recalibration: Recalibration = field(metadata=stored_as("tracked"))
    dual: DualUpdate | None = field(default=None, metadata=stored_as("notes"))
    new_terms: NewTerms | None = None
    at_least_one: bool = False
    unlabelled_rows: int = 0
    block: Block | None = None
    #: What a sparse layer gains before the moves.
    connections: Connections | None = None
    #: Idle terms that a taught text had alone, and that therefore count from now on.
    telling: Ints | None = None


def task_with(task: str, labels: int) -> str:
    return MULTICLASS if task == BINARY and labels > 2 else task


def widened(layer: Layer, task: str, labels: int, margin: float) -> Layer:
    """The layer with a unit for each label. Every answer stays the same."""
    if task_with(task, labels) != task:
        weights, bias = (np.concatenate([-part, part], axis=-1) for part in layer[:2])
        layer = Layer(weights, bias)
    elif task == BINARY or labels <= len(layer.bias):
        return layer
    more = (0, labels - len(layer.bias))
    if task == MULTILABEL:
        bias = np.pad(layer.bias, more, constant_values=-margin)
    else:
        bias = _with_means(layer.bias[None], labels)[0]
    if layer.is_sparse:
        return layer._replace(bias=bias)
    if task == MULTILABEL:
        return Layer(np.pad(layer.weights, ((0, 0), more)), bias)
    return Layer(_with_means(layer.weights, labels), bias)


def widened_dual(dual: DualCoef, slots: int, splitting: bool) -> DualCoef:
    """With more slots. A split unit's coefficient becomes one for each of its halves."""
    if not (more := slots - dual.units.shape[1]):
        return dual
    widths = (0, 0), (0, more)
    units, sizes = np.pad(dual.units, widths), np.pad(dual.sizes, widths)
    if splitting:
        units[:, 1], sizes[:, 1] = 1, sizes[:, 0]
        sizes[:, 0] *= -1
    return DualCoef(units, sizes)


def recalibrated(old: Calibration, units: int, splitting: bool) -> Calibration:
    """New labels share the first label's slope. Split units are twice as far apart."""
    slopes = _padded(old.slopes, units, old.slopes[0]) / (1 + splitting)
    offsets = _padded(old.offsets, units, 0)
    priors = None if old.priors is None else lengthened(old.priors, max(2, units))
    return replace(old, slopes=slopes, offsets=offsets, priors=priors)


def replay(network: PerceptronState, effects: Effects) -> None:
    online, moves = network.online, effects.moves
    labels = network.labels + effects.new_labels
    splitting = task_with(network.task, len(labels)) != network.task
    if effects.new_labels:
        network.keep_layer(widened(network.layer, network.task, len(labels), online.margin))
        network.calibration = recalibrated(network.calibration, len(network.bias), splitting)
        network.labels, network.task = labels, task_with(network.task, len(labels))
        online.cost /= 1 + splitting
    if effects.new_terms is not None and network.features.vocabulary is not None:
        network.features.vocabulary.extend(effects.new_terms)
        network.keep_layer(network.layer.lengthened(network.features.width))
    if effects.telling is not None and network.features.vocabulary is not None:
        network.features.vocabulary.idle[effects.telling] = False
    if effects.connections is not None:
        network.keep_layer(effects.connections.added_to(network.layer))
    if moves is not None:
        moves.add_to(network.layer, network.features)
    if effects.block is not None:
        _add_block(network.weights, effects.block.features, effects.block.change)
    network.bias[effects.biased] = effects.bias
    online.label_counts = lengthened(online.label_counts, len(labels))
    np.add.at(online.label_counts, effects.codes, 1)
    online.unlabelled_rows += effects.unlabelled_rows
    network.calibration.at_least_one = effects.at_least_one
    effects.recalibration.replay(network)
    dual, update = network.dual_of(effects.start), effects.dual
    if dual is None or update is None:
        network.keep_dual(None)
        return
    dual = widened_dual(dual, update.units.shape[1], splitting)
    units, sizes = (lengthened(part, effects.end) for part in dual)
    units[update.places], sizes[update.places] = update.units, update.sizes
    network.keep_dual(DualCoef(units, sizes))


def _padded(array: Array, size: int, value: float) -> Array:
    return np.concatenate([array, np.full(size - len(array), value, array.dtype)])


@kernel
def _with_means(weights: Floats2D, units: int) -> Floats2D:
    """New units start as the mean of the others, which never beats the best of them."""
    wider, known = np.empty((len(weights), units), np.float32), weights.shape[1]
    for feature in range(len(weights)):
        total = 0.0
        for unit in range(known):
            wider[feature, unit] = weights[feature, unit]
            total += weights[feature, unit]
        for unit in range(known, units):
            wider[feature, unit] = total / known
    return wider


@kernel
def _add_block(weights: Floats2D, features: Longs, change: Floats2D) -> None:
    for row, feature in enumerate(features):
        for unit in range(change.shape[1]):
            weights[feature, unit] += change[row, unit]


@kernel
def _move_dense(weights: Floats2D, cells: Floats2D, units: Ints2D, sizes: Floats2D) -> None:
    """Row by row for each weight, so that the sums are the same on every CPU."""
    rows, slots = np.nonzero(sizes)
    for feature in range(cells.shape[1]):
        for i in range(len(rows)):
            row, slot = rows[i], slots[i]
            weights[feature, np.uint32(units[row, slot])] += cells[row, feature] * sizes[row, slot]


def _slope_evidence(
    calibration: Calibration, scores: Doubles2D, codes: Ints
) -> tuple[float, float]:
    """The log-likelihood's derivative in the slope's logarithm, and its Fisher information."""
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    gaps = (scores.max(axis=1, keepdims=True) - scores) * calibration.slopes[0]
    odds = -np.minimum(gaps**calibration.power, 30)
    probabilities = np.exp(odds)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    effects = calibration.power * (odds - (probabilities * odds).sum(axis=1, keepdims=True))
    return float(effects[np.arange(len(codes)), codes].sum()), float(
        (probabilities * effects**2).sum()
    )
