"""A perceptron from the weights that a user gives."""

import numpy as np

from weightd.core.common.classification.calibration import Calibration
from weightd.core.features import Features
from weightd.core.features.numeric import LARGEST_SCALED
from weightd.core.kinds.perceptron.settings import Params, ResolvedParams
from weightd.core.kinds.perceptron.state import OnlineState, power_of_two
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, SCORING
from weightd.core.labels import distinct_labels
from weightd.core.network import WeightTable
from weightd.errors import Invalid, quoted
from weightd.schema import Json


def check(table: WeightTable) -> None:
    units, labels = len(table.weights), table.labels or []
    bias = np.zeros(units) if table.bias is None else np.asarray(table.bias)
    if bias.shape != (units,):
        raise Invalid(f"`bias` needs a number for each of {units} units; it has {bias.size}.")
    if len(distinct_labels(labels)) < len(labels):
        raise Invalid(f"`labels` names a label twice: {quoted(labels)}.")
    if max(np.abs(table.weights).max(initial=0), np.abs(bias).max(initial=0)) > LARGEST_SCALED:
        raise Invalid(f"Weights past {LARGEST_SCALED:g} are too large to compute with.")


def read(table: WeightTable, params: Params, input_type: str) -> Json:
    """The network's fields."""
    check(table)
    units, labels = len(table.weights), table.labels or []
    bias = np.zeros(units) if table.bias is None else np.asarray(table.bias)
    if len(labels) == 1:
        raise Invalid("Give a row of weights for each label, one row for two, or no labels.")
    size = float(np.abs(table.weights).sum()) / max(1, int(np.count_nonzero(table.weights)))
    return {
        "features": Features.raw(list(table.features), input_type),
        "params": ResolvedParams.of(params),
        "labels": labels,
        "task": SCORING if not labels else BINARY if units == 1 else MULTICLASS,
        "weights": np.array(table.weights.T, np.float32, order="C"),
        "bias": bias.astype(np.float32),
        "calibration": Calibration.plain(units),
        "online": OnlineState(margin=power_of_two(4 * size), inherited=True),
    }
