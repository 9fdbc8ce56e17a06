"""A block of scores as results, for each task. Also gives each row's winning unit."""

from typing import Any

import numpy as np

from weightd.core.arrays import Doubles, Doubles2D, tidy
from weightd.core.common.classification.calibration import Calibration
from weightd.core.common.novelty import blank
from weightd.core.labels import Label
from weightd.schema import Json

Answers = tuple[list[Json], list[int]]


def single_label(
    scores: Doubles2D,
    labels: list[Label],
    calibration: Calibration,
    top_k: int,
    min_probability: float | None = None,
) -> Answers:
    listed, least = top_k, min_probability or 0
    ranking, probabilities = calibration.ranked(scores, max(1, listed), exclusive=True)
    if len(labels) == 1:
        ranking, probabilities = np.zeros_like(ranking[:, :1]), np.ones_like(probabilities[:, :1])
    winning = tidy(np.maximum.reduce(scores, axis=1))
    codes, likely = ranking.ravel().tolist(), tidy(probabilities.ravel())
    top, width = _top(labels, codes, likely) if listed else [], ranking.shape[1]
    results = [
        {
            "label": labels[codes[first]],
            "probability": likely[first],
            "score": score,
            "top": top[first : first + width],
        }
        for first, score in zip(range(0, len(codes), width), winning, strict=True)
    ]
    for result in results if least else ():
        if result["probability"] < least:
            result |= {"label": None, "reason": f"No label has a probability of {least:g} or more."}
    return results, codes[::width] if scores.shape[1] > 1 else [0] * len(scores)


def multi_label(
    scores: Doubles2D,
    labels: list[Label],
    calibration: Calibration,
    top_k: int,
    min_probability: float | None = None,
) -> Answers:
    listed, least, fewest = top_k, min_probability, 0
    if least is None:
        least, fewest = calibration.threshold, int(calibration.at_least_one)
    counts = np.maximum((calibration.probabilities(scores) >= least).sum(axis=1), fewest)
    ranking, probabilities = calibration.ranked(
        scores, max(1, listed, counts.max()), exclusive=False
    )
    winning = tidy(np.take_along_axis(scores, ranking[:, :1], axis=1)[:, 0])
    rows = zip(ranking.tolist(), tidy(probabilities), counts.tolist(), winning, strict=True)
    results = [
        {
            "labels": [labels[code] for code in codes[:count]],
            "score": score,
            "top": _top(labels, codes[:listed], likely),
        }
        for codes, likely, count, score in rows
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


def with_novel(results: list[Json], known: list[bool], novel: list[bool]) -> list[Json]:
    """Set `novel` in each result, and blank those of rows that have nothing to go by."""
    for result, is_known, is_novel in zip(results, known, novel, strict=True):
        result["novel"] = is_novel
        if not is_known:
            # Such a row's score is the bias, and its lists of labels stay lists.
            kept: Json = {name: [] for name in ("labels", "top") if name in result}
            if "score" in result:
                kept["score"] = result["score"]
            result |= blank(result) | kept
    return results


def _top(labels: list[Label], codes: list[int], probabilities: list[Any]) -> list[Json]:
    return [
        {"label": labels[c], "probability": p} for c, p in zip(codes, probabilities, strict=False)
    ]
