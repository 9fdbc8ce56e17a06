"""Ratings of unusual rows, and results for rows with nothing to go by."""

import numpy as np
from marshmallow import Schema, fields

from weightd.core.arrays import Array, Doubles, Flags
from weightd.core.novelty_scale import NOTHING_KNOWN
from weightd.schema import Json, described, number

# The share of held-out texts that a classifier calls novel.
_FALSE_ALARMS = 0.065


class NoveltyResult(Schema):
    novelty = fields.Float(**described("How unusual the row is. By default, above 1 is `novel`."))
    novel = fields.Boolean(**described("Whether the row is unlike those that trained the model."))


def relative(distances: Array, limit: float | None) -> Doubles:
    """As a novelty. Without a limit, the distances themselves."""
    return np.maximum(distances, 0, dtype=np.float64) / (1 if limit is None else max(limit, 1e-12))


def unfamiliarity(familiarities: Array, least: float | None) -> Doubles:
    """As a novelty, which without a `least` familiarity stays at 1 or below."""
    if least is None:
        return np.asarray(1 / (1 + familiarities.clip(0)), np.float64)
    lack = (least - familiarities) / max(abs(least), 1e-3)
    return np.asarray((1 + np.abs(lack)) ** np.sign(lack), np.float64)


def novelty_rate_setting() -> fields.Float:
    return number(0.01, "The share of ordinary new rows that may be called novel.", high=0.5)


def familiarity_threshold(familiarities: Doubles, rate: float = _FALSE_ALARMS) -> float:
    """A classifier's threshold, from held-out rows. A lower familiarity is more unusual."""
    least = np.quantile(familiarities, rate)
    # Just below, so that rounding cannot flag texts that are as familiar as can be.
    return float(least - 1e-4 * abs(least))


def blank(result: Json) -> Json:
    """The same fields, emptied, for a row that has nothing to go by. It counts as novel."""
    emptied = dict.fromkeys(result) | {"novelty": NOTHING_KNOWN, "novel": True}
    return emptied | {"reason": "The row has no feature that the model knows."}


def without_unknown(results: list[Json], known: Flags) -> list[Json]:
    for row in np.flatnonzero(~known).tolist():
        results[row] = blank(results[row])
    return results


def add_columns(results: list[Json], columns: Json) -> list[Json]:
    for name, cells in columns.items():
        for result, cell in zip(results, cells, strict=True):
            result[name] = cell
    return results
