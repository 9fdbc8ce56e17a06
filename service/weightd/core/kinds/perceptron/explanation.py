"""What each word, phrase and column added to a unit's score."""

from typing import TYPE_CHECKING

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.attribution import attribute
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, MULTILABEL, REGRESSION
from weightd.schema import Json

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron


def explain(
    features: Features,
    row: Dataset,
    weights: Array,
    bias: float,
    score: float,
    origin: float,
    most: int,
) -> Json:
    """For one row and one unit's weights. Numbers count as scaled: from their mean, by default.

    The bias and the score are distances from `origin`.
    """
    scaled = features.dense(row)[0]
    added = np.where(np.isnan(scaled), features.scaling.mean, scaled) * weights[: len(scaled)]
    names, columns = features.names, features.column_width
    largest = np.argsort(-np.abs(added[:columns]), kind="stable")[:most].tolist()
    items = [{"feature": names[i], "contribution": added[i]} for i in largest if added[i]]
    if features.encoder is not None:
        # Its dimensions mean nothing one by one.
        items.append({"feature": "<embedding>", "contribution": added[columns:].sum()})
    if features.vocabulary is not None:
        for column, (text,) in zip(features.columns.texts, row.texts, strict=True):
            found = attribute(
                text, features.vocabulary, features.settings.terms, weights[len(scaled) :], most
            )
            items += [item | {"column": column} for item in found]
    items = sorted(items, key=lambda item: -abs(item["contribution"]))[:most]
    shares = [item["contribution"] for item in items]
    rest = score - bias - sum(shares)
    # What rounding leaves over is no contribution.
    rest = rest if abs(rest) > 1e-7 * (abs(bias) + sum(map(abs, shares))) else 0.0
    *shares, rest = tidy(np.array([*shares, rest]))
    listed = [item | {"contribution": share} for item, share in zip(items, shares, strict=True)]
    return {"contributions": listed, "rest": rest, "bias": tidy(np.array(bias + origin), origin)}


def described(network: "Perceptron", unit: int, terms: int) -> Json:
    features, weights = network.features, network.weights[:, unit]
    about: Json = {"unit": unit}
    if network.labels:
        about["label"] = network.labels[-1 if network.task == BINARY else unit]
    elif network.task == REGRESSION:
        about["target"] = features.columns.targets[unit]
    origin = network.origin_of(unit)
    about["bias"] = tidy(network.bias[unit] + origin, origin)
    if features.vocabulary is not None:
        about["terms"] = features.top_terms(weights, terms)
        if network.task not in (MULTICLASS, MULTILABEL):
            about["terms_against"] = features.top_terms(-weights, terms)
    if dense := features.column_width:
        names, strongest = features.names, np.argsort(-np.abs(weights[:dense]))[:terms].tolist()
        about["columns"] = [{"column": names[i], "weight": tidy(weights[i])} for i in strongest]
    return about
