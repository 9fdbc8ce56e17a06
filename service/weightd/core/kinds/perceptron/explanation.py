"""What each word and column added to a perceptron's score."""

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.dataset import Dataset
from weightd.core.features.attribution import attribute
from weightd.core.kinds.perceptron.state import PerceptronState
from weightd.schema import Json


def explain(
    network: PerceptronState, row: Dataset, scaled: Array, unit: int, score: float, most: int
) -> Json:
    """For one row and one unit. Numbers count as scaled: from their mean, by default."""
    features, weights = network.features, network.layer.of_unit(unit)
    bias, origin = float(network.bias[unit]), network.origin_of(unit)
    added = np.where(np.isnan(scaled), features.scaling.mean, scaled) * weights[: len(scaled)]
    names, columns, given = features.names, features.column_width, features.given_width
    if (kernel := features.kernel) and features.encoder is None and not np.isnan(scaled[-1]):
        shares, at_centre = kernel.contributions(scaled[:given], weights[given : len(scaled)])
        added[:given] += shares
        bias += at_centre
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
    for term in features.sparse.terms(row).ravel().tolist() if features.sparse else ():
        if term >= 0:
            feature = len(scaled) + term
            items.append({"feature": names[feature], "contribution": weights[feature]})
    items = sorted(items, key=lambda item: -abs(item["contribution"]))[:most]
    listed = [item["contribution"] for item in items]
    rest = score - bias - sum(listed)
    # What rounding leaves over is no contribution.
    rest = rest if abs(rest) > 1e-7 * (abs(bias) + sum(map(abs, listed))) else 0.0
    *listed, rest = tidy(np.array([*listed, rest]))
    items = [item | {"contribution": share} for item, share in zip(items, listed, strict=True)]
    return {"contributions": items, "rest": rest, "bias": tidy(np.array(bias + origin), origin)}
