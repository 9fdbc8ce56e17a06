"""A perceptron's results for rows, and how good they are."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from weightd.core.arrays import Doubles2D, Flags
from weightd.core.common.classification import answers, evaluation
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.perceptron.explanation import explain
from weightd.core.kinds.perceptron.settings import Options
from weightd.core.kinds.perceptron.tasks import MULTILABEL, REGRESSION, SCORING
from weightd.core.labels import spelling
from weightd.core.threads import in_parallel, spans
from weightd.schema import Json

if TYPE_CHECKING:
    from weightd.core.kinds.perceptron.network import Perceptron

PLAIN = Options(top_k=0)
_BLOCK_SCORES = 1 << 21
# So many scores pay for a thread.
_SHARED_SCORES = 10_000


def results(network: "Perceptron", data: Dataset, options: Options, name_unit: bool) -> list[Json]:
    features, units = network.features, network.unit_count
    block = max(1, _BLOCK_SCORES // max(units, features.dense_width, 64))
    found: list[Json] = []
    for start in range(0, len(data), block):
        rows = data if len(data) <= block else data.take(slice(start, start + block))
        matrix, answer = features.transform(rows), partial(_answer, network, options, name_unit)
        if len(rows) * units < 2 * _SHARED_SCORES or options.explain:
            found += answer(matrix, rows)
        else:
            parts = [matrix.take(span) for span in spans(len(rows), _SHARED_SCORES // units)]
            for part in in_parallel(answer, parts):
                found += part
    for result in network.taught.overlay(data, found):
        if result["taught"]:
            _make_certain(result)
    return found


def _make_certain(result: Json) -> None:
    """The weights' doubts do not apply to an answer that was taught."""
    result["novel"] = False
    if "label" in result:
        result["probability"] = 1.0
    if top := result.get("top"):
        right = result["labels"] if "labels" in result else [result["label"]]
        spelled = set(map(spelling, right))
        others = [it | {"probability": 0.0} for it in top if spelling(it["label"]) not in spelled]
        result["top"] = [*({"label": it, "probability": 1.0} for it in right), *others][: len(top)]


def _answer(
    network: "Perceptron",
    options: Options,
    name_unit: bool,
    matrix: Matrix,
    rows: Dataset | None = None,
) -> list[Json]:
    """Only explanations need the `rows`."""
    scores = network.scores(matrix)
    if network.novelty:
        novel = network.novelty.flags(matrix, scores, network.weights)
    else:
        novel = np.zeros(len(scores), np.bool_)
    answered, units = judged(network, scores, matrix.known(), novel, options)
    if name_unit:
        for result, unit in zip(answered, units, strict=True):
            result["unit"] = unit
    for row, unit in enumerate(units if options.explain else ()):
        if unit is not None and rows is not None:
            sums = float(network.bias[unit]), float(scores[row, unit]), network.origin_of(unit)
            one, most = rows.take(slice(row, row + 1)), options.explain_terms
            parts = explain(network.features, one, network.weights[:, unit], *sums, most)
            answered[row]["explanation"] = {"unit": unit, **parts}
    return answered


def judged(
    network: "Perceptron", scores: Doubles2D, known: Flags, novel: Flags, options: Options
) -> tuple[list[Json], list[int | None]]:
    """Each row's result, and its winning unit if it has anything to go by."""
    if network.task == REGRESSION:
        origin = 0.0 if network.origin is None else network.origin
        results, winners = answers.regression(scores, network.features.columns.targets, origin)
    elif network.task == SCORING:
        results, winners = answers.unlabelled(scores)
    else:
        answer = answers.multi_label if network.task == MULTILABEL else answers.single_label
        results, winners = answer(
            scores, network.labels, network.calibration, options.top_k, options.min_probability
        )
    units: list[int | None] = list(winners)
    for row, (is_known, is_novel) in enumerate(zip(known.tolist(), novel.tolist(), strict=True)):
        if is_known:
            results[row]["novel"] = is_novel
        else:
            results[row], units[row] = answers.blank(results[row]), None
    return results, units


def metrics(network: "Perceptron", data: Dataset, results: list[Json]) -> Json:
    if network.task == REGRESSION:
        return evaluation.regression(data, network.features.columns.targets, results)
    if network.task == MULTILABEL:
        return evaluation.multi_label(data, results)
    return evaluation.single_label(data, network.labels, results)
