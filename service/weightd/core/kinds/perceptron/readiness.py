"""Making a newly trained or blank perceptron ready to go on learning."""

from typing import TYPE_CHECKING

import numpy as np

from weightd.core.arrays import Doubles
from weightd.core.common.classification.validation import sample_rows
from weightd.core.kinds.perceptron import kernels
from weightd.core.kinds.perceptron.kernels import VALUES, Layer, Lesson, Steps
from weightd.core.kinds.perceptron.practice import TAUGHT, Drill, Practice, cuts_of, power_of_two
from weightd.core.kinds.perceptron.rules import Margin, no_steps, slots_for
from weightd.core.kinds.perceptron.tasks import MULTILABEL, Task
from weightd.core.network import Job
from weightd.schema import Json

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron

# Epochs in which the other rows win back what insisting took from them in passing.
_ANSWERS = 2


def first_practice(lesson: Lesson, lengths: Doubles, params: Json, unit_texts: bool) -> Practice:
    chosen = Margin.defaults(lesson, lengths, params, unit_texts)
    given = params["cost"] if params["rule"] == "margin" else None
    return Practice(given or chosen["cost"], chosen["bias_rate"], familiarities=np.empty(0))


def settle(
    network: "Perceptron", job: Job, task: Task, lesson: Lesson, lengths: Doubles, own: Steps | None
) -> None:
    """Give every training row its step, and hold the weights to the taught rows."""
    practice, layer = network.practice, Layer(network.weights, network.bias)
    cuts = np.zeros(task.units, np.float32)
    if own is None and lesson.goal != VALUES:
        # The margin rule leaves its middle row about one margin in the right.
        leads = kernels.leads(layer, lesson, sample_rows(len(lengths)), cuts)
        practice.margin = power_of_two(float(np.quantile(np.abs(leads), 0.3)))
    if task.name == MULTILABEL:
        cuts = cuts_of(network.calibration, practice.margin)
    steps = own or no_steps(len(lengths), slots_for(lesson.goal, task.units))
    network.step_units, network.step_sizes = steps
    practice.label_rows = np.bincount(task.codes, minlength=len(task.labels))
    practice.firmness = np.zeros(len(lengths), np.float32)
    _scale(layer, 1 / practice.margin)
    if own is None:
        kernels.impute_steps(layer, lesson, steps, practice.cost)
    if job.taught is not None and len(taught := np.flatnonzero(job.taught)):
        drill = Drill(layer, lesson, steps, lengths, practice.cost, practice.bias_rate, cuts)
        raised = drill.insist(taught, network.short_of_weights)
        for _ in range(_ANSWERS if raised.any() and not network.short_of_weights else 0):
            drill.visit(np.random.default_rng(job.params["seed"]).permutation(len(lengths)))
            raised |= drill.insist(taught, scarce=False)
        practice.firmness[taught] = TAUGHT
        practice.firmness[raised] = lesson.importance[raised]
        practice.contested = np.flatnonzero(raised)
        if lesson.goal != VALUES and (lost := np.count_nonzero(drill.leads(taught) <= 0)):
            job.warnings.append(
                f"{lost:,} of the {len(taught):,} taught rows are not answered as taught: one "
                "layer cannot get them right together with the other rows."
            )
    _scale(layer, practice.margin)


def _scale(layer: Layer, factor: float) -> None:
    if factor != 1:
        for part in layer:
            part *= factor
