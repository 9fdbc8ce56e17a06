"""A block of scores as results, for each task. Also gives each row's winning unit."""

from itertools import pairwise
from typing import Any

import numpy as np

from weightd.core.arrays import Array, Doubles, Doubles2D, Flags, tidy
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.classification.schemas import LabelOptions
from weightd.core.common.novelty import blank
from weightd.core.labels import Label, spellings
from weightd.schema import Json

Answers = tuple[list[Json], list[int]]


def single_label(
    scores: Doubles2D, labels: list[Label], calibration: Calibration, options: LabelOptions
) -> Answers:
    listed, least = options.top_k, options.min_probability or 0
    ranking, probabilities = calibration.ranked(scores, max(1, listed), exclusive=True)
    if len(labels) == 1:
        ranking, probabilities = np.zeros_like(ranking[:, :1]), np.ones_like(probabilities[:, :1])
    codes, likely = ranking.ravel().tolist(), tidy(probabilities.ravel())
    top, width = _top(labels, codes, likely) if listed else [], ranking.shape[1]
    winners, sure, winning = codes[::width], likely[::width], np.maximum.reduce(scores, axis=1)
    own = _own_thresholds(labels, options) if len(labels) > 1 else None
    if own is not None:
        chosen, probability = _past_thresholds(calibration.probabilities(scores, True), own)
        winners, sure = chosen.tolist(), tidy(probability)
        winning = scores[np.arange(len(scores)), chosen if scores.shape[1] > 1 else 0]
    firsts = range(0, len(codes), width)
    results = [
        {"label": labels[code], "probability": p, "score": score, "top": top[first : first + width]}
        for code, p, score, first in zip(winners, sure, tidy(winning), firsts, strict=True)
    ]
    for result, code in zip(results, winners, strict=True) if least or own is not None else ():
        if result["probability"] < (
            bar := least if own is None or np.isnan(own[code]) else own[code]
        ):
            result |= {"label": None, "reason": f"No label has a probability of {bar:g} or more."}
    return results, winners if scores.shape[1] > 1 else [0] * len(scores)


def _own_thresholds(labels: list[Label], options: LabelOptions) -> Doubles | None:
    """Each label's threshold, or NaN. None if no label has one."""
    if not (given := options.thresholds):
        return None
    own = np.array([given.get(name, np.nan) for name in spellings(labels)])
    return None if np.isnan(own).all() else own


def _past_thresholds(probabilities: Doubles2D, thresholds: Doubles) -> tuple[Array, Array]:
    """The label that is furthest past its threshold, or else the likeliest that has none."""
    ratios = probabilities / np.maximum(thresholds, 1e-300)
    ranks = np.where(ratios >= 1, 1 + ratios, ratios - 2)
    chosen = np.where(np.isnan(thresholds), probabilities, ranks).argmax(axis=1)
    return chosen, probabilities[np.arange(len(chosen)), chosen]


def multi_label(
    scores: Doubles2D, labels: list[Label], calibration: Calibration, options: LabelOptions
) -> Answers:
    listed, least, own = options.top_k, options.min_probability, _own_thresholds(labels, options)
    every = calibration.probabilities(scores, exclusive=False)
    applies = every >= (calibration.threshold if least is None else least)
    if least is None and calibration.at_least_one:
        applies[np.arange(len(scores)), every.argmax(axis=1)] = True
    if own is not None:
        applies = np.where(np.isnan(own), applies, every >= own)
    owners, codes = np.nonzero(applies)
    in_order = [labels[it] for it in codes[np.lexsort((-every[owners, codes], owners))].tolist()]
    spans = pairwise([0, *applies.sum(axis=1).cumsum().tolist()])
    ranking, probabilities = calibration.ranked(scores, max(1, listed), exclusive=False)
    winning = tidy(np.take_along_axis(scores, ranking[:, :1], axis=1)[:, 0])
    rows = zip(ranking.tolist(), tidy(probabilities), spans, winning, strict=True)
    results = [
        {"labels": in_order[start:end], "score": score, "top": _top(labels, top[:listed], likely)}
        for top, likely, (start, end), score in rows
    ]
    return results, ranking[:, 0].tolist()


def regression(scores: Doubles2D, targets: list[str], origin: Doubles | float = 0.0) -> Answers:
    """Scores are distances from each target's `origin`."""
    results: list[Json] = [
        {"value": row[0]} if len(row) == 1 else {"values": dict(zip(targets, row, strict=True))}
        for row in tidy(scores + origin, origin)
    ]
    return results, [0] * len(results)


def unlabelled(scores: Doubles2D) -> Answers:
    units = scores.argmax(axis=1).tolist()
    rows = zip(units, tidy(scores.max(axis=1)), strict=True)
    return [{"unit": unit, "score": score} for unit, score in rows], units


def blanked(results: list[Json], known: Flags) -> list[Json]:
    """For rows that have nothing to go by. Their score is the bias, and their lists stay lists."""
    for result in (results[row] for row in np.flatnonzero(~known).tolist()):
        kept: Json = {name: [] for name in ("labels", "top") if name in result}
        if "score" in result:
            kept["score"] = result["score"]
        result |= blank(result) | kept
    return results


def _top(labels: list[Label], codes: list[int], probabilities: list[Any]) -> list[Json]:
    return [
        {"label": labels[c], "probability": p} for c, p in zip(codes, probabilities, strict=False)
    ]
