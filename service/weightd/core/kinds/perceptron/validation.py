"""What rows that the weights have not seen tell about them."""

from typing import TYPE_CHECKING

import numpy as np

from weightd.core.arrays import Flags
from weightd.core.common.classification import evaluation
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.validation import sample_rows
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.perceptron import answering
from weightd.core.kinds.perceptron.novelty import Novelty, as_if_new
from weightd.core.kinds.perceptron.tasks import MULTILABEL, Task

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron


def validate(
    network: "Perceptron", data: Dataset, matrix: Matrix, task: Task, held: Flags, unit_texts: bool
) -> None:
    """Fit the probabilities and `novel`, and measure, on held-out rows or else on a sample."""
    honest = bool(held.any())
    network.practice.familiarities = None if honest else np.empty(0)
    places = np.flatnonzero(held) if honest else sample_rows(len(data))
    by_winner = task.classes is not None
    rows = as_if_new(matrix, places) if honest and not by_winner else matrix.take(places)
    scores = network.scores(rows)
    if network.task == MULTILABEL:
        truth = task.truth.scipy()[places].toarray()
        always = bool(np.diff(task.truth.starts).all())
        network.calibration = Calibration.independent(scores, truth, always)
    elif task.classes is not None:
        network.calibration = Calibration.exclusive(scores, task.classes[places])
    network.novelty = Novelty.around(matrix.dense, network.features.column_width, by_winner)
    if honest and rows.terms is not None and (by_winner or unit_texts):
        network.novelty.fit_texts(rows.terms, scores, network.weights)
    answerable = network.task != MULTILABEL or np.diff(task.truth.starts)[places].any()
    if answerable and rows.known().any():
        results, _ = answering.judged(network, rows, scores, answering.PLAIN)
        measured = answering.metrics(network, data.take(places), results)
        network.metrics |= evaluation.summary(measured, honest)
