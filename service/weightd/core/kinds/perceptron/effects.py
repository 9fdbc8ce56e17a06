"""What a lesson changed in a perceptron, and replaying that. The field names are stored."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from weightd.core.arrays import Array, Floats, Floats2D, Ints, Ints2D, Longs
from weightd.core.common.classification.calibration import Calibration
from weightd.core.compiled import kernel
from weightd.core.features.vocabulary import NewTerms
from weightd.core.kinds.perceptron.kernels import Layer, Steps
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, MULTILABEL
from weightd.core.kinds.perceptron.tracking import Tracked
from weightd.core.labels import Label
from weightd.core.online.growing import appended, lengthened

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron


@dataclass(frozen=True, eq=False)
class Moves:
    """Sparse rows, of which row `r` times `sizes[r, i]` is added to the unit `units[r, i]`."""

    starts: Longs
    features: Ints
    values: Floats
    units: Ints2D
    sizes: Floats2D


@dataclass(frozen=True, eq=False)
class Notes:
    """The steps and the firmness that the rows at `places` now have."""

    places: Longs
    units: Ints2D
    sizes: Floats2D
    firmness: Floats
    contested: Longs


@dataclass(frozen=True, eq=False)
class Effects:
    #: The lesson's rows take the places from `start` to before `end`.
    start: int
    end: int
    moves: Moves
    notes: Notes
    #: The units whose bias changed, and its new values.
    biased: Longs
    bias: Floats
    #: The label of each row, or each label of each row.
    codes: Ints
    new_labels: list[Label]
    tracked: Tracked
    new_terms: NewTerms | None = None
    at_least_one: bool = False


def task_with(task: str, labels: int) -> str:
    return MULTICLASS if task == BINARY and labels > 2 else task


def widened(layer: Layer, task: str, labels: int, margin: float) -> Layer:
    """The layer with a unit for each label. Every answer stays the same."""
    if task_with(task, labels) != task:
        layer = Layer(*(np.concatenate([-part, part], axis=-1) for part in layer))
    elif task == BINARY or labels <= len(layer.bias):
        return layer
    if task == MULTILABEL:
        more = (0, labels - len(layer.bias))
        bias = np.pad(layer.bias, more, constant_values=-margin)
        return Layer(np.pad(layer.weights, ((0, 0), more)), bias)
    return Layer(_with_means(layer.weights, labels), _with_means(layer.bias[None], labels)[0])


def restepped(steps: Steps, slots: int, splitting: bool) -> Steps:
    """Steps with more slots. A split unit's step becomes one for each of its halves."""
    if not (more := slots - steps.units.shape[1]):
        return steps
    widths = (0, 0), (0, more)
    units, sizes = np.pad(steps.units, widths), np.pad(steps.sizes, widths)
    if splitting:
        units[:, 1], sizes[:, 1] = 1, sizes[:, 0]
        sizes[:, 0] *= -1
    return Steps(units, sizes)


def recalibrated(old: Calibration, units: int, splitting: bool) -> Calibration:
    """New labels share the first label's slope. Split units are twice as far apart."""
    slopes = _padded(old.slopes, units, old.slopes[0]) / (1 + splitting)
    offsets = _padded(old.offsets, units, 0)
    return Calibration(slopes, offsets, old.power, old.threshold, old.at_least_one)


def replay(network: "Perceptron", effects: Effects) -> None:
    practice, moves = network.practice, effects.moves
    labels = network.labels + effects.new_labels
    splitting = task_with(network.task, len(labels)) != network.task
    if effects.new_labels:
        layer = Layer(network.weights, network.bias)
        network.weights, network.bias = widened(layer, network.task, len(labels), practice.margin)
        network.calibration = recalibrated(network.calibration, len(network.bias), splitting)
        network.labels, network.task = labels, task_with(network.task, len(labels))
        practice.cost /= 1 + splitting
    if effects.new_terms is not None and network.features.vocabulary is not None:
        network.features.vocabulary.extend(effects.new_terms)
        network.weights = lengthened(network.weights, network.features.width)
    move(network.weights, moves.starts, moves.features, moves.values, moves.units, moves.sizes)
    network.bias[effects.biased] = effects.bias
    practice.label_rows = lengthened(practice.label_rows, len(labels))
    np.add.at(practice.label_rows, effects.codes, 1)
    network.calibration.at_least_one = effects.at_least_one
    effects.tracked.replay(network)
    _note(network, effects, splitting)


def _note(network: "Perceptron", effects: Effects, splitting: bool) -> None:
    practice, notes = network.practice, effects.notes
    steps = network.steps_of(effects.start)
    if steps is None:
        steps = Steps(notes.units[:0].copy(), notes.sizes[:0].copy())
        practice.inherited = True
        practice.firmness, practice.contested = notes.firmness[:0].copy(), notes.places[:0].copy()
    steps = restepped(steps, notes.units.shape[1], splitting)
    units, sizes = (lengthened(part, effects.end) for part in steps)
    units[notes.places], sizes[notes.places] = notes.units, notes.sizes
    network.step_units, network.step_sizes = units, sizes
    practice.firmness = lengthened(practice.firmness, effects.end)
    practice.firmness[notes.places] = notes.firmness
    practice.contested = appended(practice.contested, notes.contested)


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
def move(
    weights: Floats2D, starts: Longs, features: Ints, values: Floats, units: Ints2D, sizes: Floats2D
) -> None:
    """Add `Moves` to the weights."""
    for row in range(len(units)):
        for slot in range(units.shape[1]):
            unit, size = np.uint32(units[row, slot]), sizes[row, slot]
            if size != 0:
                for i in range(starts[row], starts[row + 1]):
                    weights[np.uint32(features[i]), unit] += values[i] * size
