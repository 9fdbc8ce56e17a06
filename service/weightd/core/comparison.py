"""Two networks on the same rows. Pairing the rows takes their own difficulty out of the noise."""

from typing import Any, NamedTuple

import numpy as np

from weightd.core.arrays import Array
from weightd.core.dataset import Dataset
from weightd.core.labels import spelling
from weightd.core.metrics import mean_interval
from weightd.schema import Json


class Difference(NamedTuple):
    """The second network's `metric` less the first's, with its 95% interval."""

    metric: str
    value: float
    interval: list[float]

    @property
    def clearly_worse(self) -> bool:
        return self.interval[1] < 0 if self.metric == "accuracy" else self.interval[0] > 0


def answer_of(result: Json) -> Any:
    """A result's label, labels or values. None if it has none."""
    return next(
        (result[key] for key in ("label", "labels", "value", "values") if key in result), None
    )


def row_losses(data: Dataset, results: list[Json]) -> Array:
    """For labels, 1 where the answer is wrong. For targets, the mean squared error. Else NaN."""
    if data.labels is not None and results[0].keys() & {"label", "labels"}:
        pairs = zip(data.labels, map(answer_of, results), strict=True)
        return np.array(
            [np.nan if cell is None else not same_answer(cell, given) for cell, given in pairs],
            float,
        )
    if data.targets is None or not results[0].keys() & {"value", "values"}:
        return np.full(len(data), np.nan)
    names = data.columns.targets
    given = [list(map((r.get("values") or {names[0]: r.get("value")}).get, names)) for r in results]
    squares = (np.array(given, float) - data.targets.reshape(len(data), -1)) ** 2
    counts = (~np.isnan(squares)).sum(axis=1)
    return np.asarray(np.nansum(squares, axis=1) / np.where(counts, counts, np.nan))


def paired_difference(first: Array, second: Array, labelled: bool) -> Difference | None:
    """From `row_losses` of the same rows. None if fewer than two rows have both."""
    both = ~(np.isnan(first) | np.isnan(second))
    if both.sum() < 2:
        return None
    first, second = first[both], second[both]
    if labelled:
        metric, changes = "accuracy", first - second
    else:
        # The difference of two roots is that of their squares over their sum.
        metric, changes = (
            "rmse",
            (second - first) / (first.mean() ** 0.5 + second.mean() ** 0.5 or 1),
        )
    return Difference(metric, float(changes.mean()), mean_interval(changes))


def same_answer(one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return set(map(spelling, one)) == set(map(spelling, other))
    if any(answer is None or isinstance(answer, list | dict) for answer in (one, other)):
        return bool(one == other)
    return spelling(one) == spelling(other)
