"""Working out a lesson on a copy of the few weights that it touches.

A step on the new rows alone would drag common features towards their labels, so stored rows are
rehearsed with them. Where those are missing, the steps are cautious instead.
"""

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from weightd.core import network as base
from weightd.core.arrays import Array, Flags, Floats, Floats2D, Ints, Ints2D, Longs
from weightd.core.common.classification.label_sets import label_sets
from weightd.core.compiled import kernel
from weightd.core.dataset import Dataset
from weightd.core.features.growth import Excerpt, room_for_terms, unseen_categories
from weightd.core.kinds.perceptron import effects, kernels
from weightd.core.kinds.perceptron.effects import Effects, Moves, Notes
from weightd.core.kinds.perceptron.kernels import VALUES, Layer, Lesson, Steps
from weightd.core.kinds.perceptron.practice import TAUGHT, Drill, cuts_of
from weightd.core.kinds.perceptron.rules import no_steps, slots_for
from weightd.core.kinds.perceptron.tasks import BINARY, GOALS, MULTILABEL, REGRESSION, SCORING, Task
from weightd.core.kinds.perceptron.tracking import Tracked
from weightd.core.labels import Label, new_labels
from weightd.core.online.rehearsal import Roll
from weightd.core.state import pack
from weightd.errors import Invalid
from weightd.schema import Json

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron

# Stored rows for each new one. Rows without terms are cheap, and all pull at the same weights.
_REHEARSED, _REHEARSED_DENSE, _CONTESTED, _PASSES = 16, 96, 4, 2
# With a smaller share of its rows at hand, rehearsal does not speak for what the model knows.
_ENOUGH_STORED = 0.8
# Cautious steps: their margin, how much they favour rare terms, and cost × squared length.
_CAUTIOUS_MARGIN, _RARITY_POWER, _CAUTIOUS_COST, _CAUTIOUS_COST_OF_VALUES = 0.125, 4, 8.0, 0.03


def plan(network: "Perceptron", lesson: base.Lesson) -> base.Update:
    draft = _Draft(network, lesson)
    drill, roll = draft.drill, draft.roll
    new, rehearsed = roll.new, roll.rehearsed
    wrong = new[drill.leads(new) <= 0] if network.task != REGRESSION else new[:0]
    metrics = draft.measured(wrong)
    kernels.take_back(drill.layer, drill.lesson, roll.stale, drill.steps, drill.bias_rate)
    drill.visit(np.concatenate([new, rehearsed] * _PASSES + [new]))
    scarce = network.short_of_weights
    raised = drill.insist(new if scarce else np.flatnonzero(draft.firmness), scarce)
    draft.firmness[raised] = drill.lesson.importance[raised]
    if network.task != REGRESSION:
        metrics["unlearned"] = int(np.count_nonzero(drill.leads(new) <= 0))
    return base.Update(pack(draft.effects(wrong)), metrics)


def labels_in(data: Dataset, task: str) -> list[Label]:
    """Every label of every row. Refuses rows whose answers are not of the task's sort."""
    if task == SCORING:
        raise Invalid("These weights have no labels, so there is no right answer to learn.")
    if task == REGRESSION:
        if data.targets is None or data.labels is not None:
            raise Invalid("This model learns numbers: send `targets` and no `labels`.")
        return []
    if data.labels is None or data.targets is not None:
        raise Invalid("This model learns labels: send `labels` and no `targets`.")
    if task == MULTILABEL:
        return list(chain(*label_sets(data.labels)))
    for row, label in enumerate(data.labels):
        if label is None or isinstance(label, list):
            has = "no label" if label is None else "a list of labels; this model takes one"
            raise Invalid(f"Row {row + 1} has {has}.")
    return data.labels


class _Draft:
    """The rows of a lesson and its rehearsal, with the network as it is once it has grown."""

    def __init__(self, network: "Perceptron", lesson: base.Lesson) -> None:
        self.network, self.lesson = network, lesson
        features, practice, memory = network.features, network.practice, lesson.memory
        self.added = new_labels(labels_in(lesson.data, network.task), network.labels)
        labels = network.labels + self.added
        name = effects.task_with(network.task, len(labels))
        self.splitting = name != network.task
        units = network.unit_count if name in (BINARY, REGRESSION) else len(labels)
        if self.added:
            lesson.limits.require("max_labels", len(labels), "The number of labels")
            lesson.limits.require("max_weights", units * features.width, "Units × features")

        known_steps = network.steps_of(len(memory))
        self.cautious = (
            known_steps is None or practice.inherited or memory.stored_share() < _ENOUGH_STORED
        )
        rng = np.random.default_rng([network.params["seed"], len(memory)])
        contested = practice.contested[: 0 if known_steps is None else None]
        if len(contested) > _CONTESTED:
            contested = contested[rng.integers(len(contested), size=_CONTESTED)]
        each = _REHEARSED if features.vocabulary is not None else _REHEARSED_DENSE
        self.roll = roll = Roll.call(lesson, each, rng, contested)
        if known_steps is None or practice.inherited:
            self.roll = roll = roll.only(self._answerable(roll.data, labels))
        room = room_for_terms(features, units, lesson.limits)
        self.excerpt = Excerpt.of(features, roll.data, len(lesson.data), room)
        self.task = Task.over(roll.data, name, labels, network.origin)

        slots = slots_for(GOALS[name], units)
        self.before = no_steps(len(roll.data), slots)
        self.firmness = np.zeros(len(roll.data), np.float32)
        if known_steps is not None and not self.cautious:
            places = roll.places[len(lesson.data) :]
            own = Steps(known_steps.units[places], known_steps.sizes[places])
            own = effects.restepped(own, slots, self.splitting)
            for part, known in zip(self.before, own, strict=True):
                part[len(lesson.data) :] = known
        if known_steps is not None:
            self.firmness[roll.rehearsed] = practice.firmness[roll.places[roll.rehearsed]]
        self.firmness[roll.new] = TAUGHT
        self._prepare(labels, units)

    def _answerable(self, data: Dataset, labels: list[Label]) -> Array:
        """Rows that were stored beside given weights may have other answers than those."""
        cells = data.labels or [None] * len(data)
        single = self.network.task != MULTILABEL
        return np.array(
            [
                self.network.task == REGRESSION
                or not (new_labels(found, labels) or (single and [cell] != found))
                for cell, found in zip(cells, label_sets(cells), strict=True)
            ]
        )

    def _prepare(self, labels: list[Label], units: int) -> None:
        network, practice, places = self.network, self.network.practice, self.excerpt.places
        goal = GOALS[self.task.name]
        self.rows = rows = self.excerpt.matrix.sparse(network.features.scaling.mean)
        self.margin, cost = practice.margin, practice.cost / (1 + self.splitting)
        weights = network.weights.take(places, axis=0, mode="clip")
        weights[places >= len(network.weights)] = 0
        layer = Layer(weights, network.bias.copy())
        layer = effects.widened(layer, network.task, len(labels), practice.margin)
        if self.cautious:
            self.margin *= _CAUTIOUS_MARGIN if goal != VALUES and network.short_of_weights else 1
            # Steps on stretched features move the plain weights by the square of the stretch.
            stretch = self._rarity()
            weights = layer.weights
            weights /= stretch[:, None]
            rows = rows._replace(values=rows.values * stretch[rows.indices])
            self.rows = rows._replace(values=rows.values * stretch[rows.indices])
        if self.margin != 1:
            for part in layer:
                part /= self.margin
        lengths = kernels.squared_lengths(rows.starts, rows.values)
        importance = np.maximum(self._importance(), self.firmness)
        bias_rate = practice.bias_rate
        if self.cautious:
            bias_rate, cost = float(lengths.mean()) * 1e-3 or 1.0, 1.0
            firm = _CAUTIOUS_COST_OF_VALUES if goal == VALUES else _CAUTIOUS_COST
            importance = (firm / (lengths + bias_rate)).astype(np.float32)
        cuts = np.zeros(units, np.float32)
        if network.task == MULTILABEL:
            cuts = cuts_of(effects.recalibrated(network.calibration, units, False), self.margin)
        lesson = Lesson(rows, self.task.truth, importance, goal, kernels.HINGE)
        steps = Steps(self.before.units.copy(), self.before.sizes.copy())
        self.bias = layer.bias.copy()
        self.drill = Drill(layer, lesson, steps, lengths, cost, bias_rate, cuts)

    def _rarity(self) -> Floats:
        """From 1 for terms that few rows have down towards 0 for those that all have."""
        features, stretch = self.network.features, np.ones(len(self.excerpt.places), np.float32)
        if (vocabulary := features.vocabulary) is not None:
            terms = self.excerpt.places - features.dense_width
            known = (terms >= 0) & (terms < len(vocabulary))
            share = vocabulary.idf[terms[known]] / vocabulary.unknown_idf
            stretch[known] = share.clip(0.05, 1) ** (_RARITY_POWER / 2)
        return stretch

    def _codes(self) -> Array:
        """The labels of the lesson's rows."""
        rows, task = len(self.lesson.data), self.task
        return task.codes[: task.truth.starts[rows] if task.classes is None else rows]

    def _importance(self) -> Floats:
        if (class_weight := self.network.params["class_weight"]) is None:
            return self.task.importance(None)
        counts = np.bincount(self._codes(), minlength=len(self.task.labels))
        counts[: len(self.network.practice.label_rows)] += self.network.practice.label_rows
        return self.task.importance(class_weight, counts)

    def measured(self, wrong: Longs) -> Json:
        """The lesson's metrics, before it is learned."""
        drill, new, network = self.drill, self.roll.new, self.network
        error = len(wrong) / len(new)
        if network.task in (REGRESSION, MULTILABEL):
            lesson = drill.lesson._replace(loss=kernels.SQUARED)
            layer = Layer(drill.layer.weights, drill.layer.bias - drill.cuts)
            error = kernels.measure(layer, lesson, new)[0] / len(new)
            error = error**0.5 if network.task == REGRESSION else error
        metrics: Json = {"error": error}
        if unseen := unseen_categories(network.features, self.lesson.data):
            metrics["unseen_categories"] = unseen
        return metrics

    def effects(self, wrong: Longs) -> Effects:
        network, roll, steps = self.network, self.roll, self.drill.steps
        start, rows = len(self.lesson.memory), len(self.lesson.data)
        moved = ((steps.sizes != self.before.sizes) | (steps.units != self.before.units)).any(1)
        noted = moved | (self.firmness > 0)
        noted[roll.stale] = True
        # Cautious steps are of another measure, and stay for good.
        sizes = steps.sizes[noted] * np.float32(not self.cautious)
        firmness = np.minimum(self.firmness, np.float32(TAUGHT)) if self.cautious else self.firmness
        notes = Notes(
            roll.places[noted], steps.units[noted], sizes, firmness[noted], roll.places[wrong]
        )
        biased = np.flatnonzero(np.abs(self.drill.layer.bias - self.bias) > 0)
        bias = self.drill.layer.bias[biased] * np.float32(self.margin)
        always = network.calibration.at_least_one and np.diff(self.task.truth.starts)[:rows].all()
        return Effects(
            *(
                start,
                start + rows,
                self._moves(moved),
                notes,
                biased,
                bias,
                self._codes(),
            ),
            new_labels=self.added,
            new_terms=self.excerpt.new_terms,
            at_least_one=bool(always),
            tracked=Tracked.of(network, self.lesson, self.excerpt.matrix.dense[:rows]),
        )

    def _moves(self, flags: Flags) -> Moves:
        moved = flags.nonzero()[0]
        rows, before, after = self.rows.take(moved), self.before, self.drill.steps
        units, sizes, changed = _differences(before, after, moved, self.margin, self.task.units)
        places = self.excerpt.places.astype(np.int32)
        if len(changed) * rows.width >= len(rows.values):
            return Moves(rows.starts, places[rows.indices], rows.values, units, sizes)
        # Dense rows are told more briefly by what they add up to in each unit.
        sums = np.zeros((rows.width, self.task.units), np.float32)
        effects.move(sums, *rows[:3], units, sizes)
        starts, ones = np.arange(len(changed) + 1) * rows.width, np.ones(len(changed), np.float32)
        values = sums.T[changed].ravel()
        return Moves(starts, np.tile(places, len(changed)), values, changed[:, None], ones[:, None])


@kernel
def _differences(
    before: Steps, after: Steps, rows: Longs, margin: float, unit_count: int
) -> tuple[Ints2D, Floats2D, Ints]:
    """What some rows' steps gained, with each unit named once in a row, and all units that did."""
    units = np.zeros((len(rows), 2 * before.units.shape[1]), np.int32)
    sizes, gains = np.zeros(units.shape, np.float32), np.zeros(unit_count, np.float32)
    changed = np.zeros(unit_count, np.bool_)
    for place, row in enumerate(rows):
        for slot in range(before.units.shape[1]):
            gains[before.units[row, slot]] -= before.sizes[row, slot]
            gains[after.units[row, slot]] += after.sizes[row, slot]
        filled = 0
        for steps in (before, after):
            for unit in steps.units[row]:
                if gains[unit] != 0:
                    units[place, filled], sizes[place, filled] = unit, gains[unit] * margin
                    gains[unit], changed[unit] = 0, True
                    filled += 1
    return units, sizes, np.flatnonzero(changed).astype(np.int32)
