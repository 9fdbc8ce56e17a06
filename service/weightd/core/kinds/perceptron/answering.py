"""A perceptron's results for rows, how good they are, and what each word and column added."""

from functools import partial

import numpy as np

from weightd.core.arrays import Array, Doubles2D, Flags, tidy
from weightd.core.common.classification import answers, evaluation
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.attribution import attribute
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.perceptron.settings import Options
from weightd.core.kinds.perceptron.state import PerceptronState
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, MULTILABEL, REGRESSION, SCORING
from weightd.core.labels import spelling
from weightd.core.threads import in_parallel, spans
from weightd.core.totals import Totals
from weightd.schema import Json

PLAIN = Options(top_k=0)
_BLOCK_SCORES = 1 << 21
# So many scores pay for a thread.
_SHARED_SCORES = 10_000


def results(
    network: PerceptronState, data: Dataset, options: Options, name_unit: bool
) -> list[Json]:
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
    network: PerceptronState,
    options: Options,
    name_unit: bool,
    matrix: Matrix,
    rows: Dataset | None = None,
) -> list[Json]:
    """Only explanations need the `rows`."""
    if novelty := network.novelty:
        matrix, novel = novelty.within_range(matrix)
        scores = network.scores(matrix)
        novel |= novelty.unfamiliar(matrix, scores, network.layer)
    else:
        scores, novel = network.scores(matrix), np.zeros(len(matrix), np.bool_)
    known = matrix.known()
    answered, winners = from_scores(network, scores, known, novel, options)
    if not (name_unit or options.explain):
        return answered
    units = [unit if flag else None for unit, flag in zip(winners, known.tolist(), strict=True)]
    if name_unit:
        for result, unit in zip(answered, units, strict=True):
            result["unit"] = unit
    for row, unit in enumerate(units if options.explain else ()):
        if unit is not None and rows is not None:
            sums = float(network.bias[unit]), float(scores[row, unit]), network.origin_of(unit)
            one, most = rows.take(slice(row, row + 1)), options.explain_terms
            parts = explain(
                network.features, one, matrix.dense[row], network.layer.of_unit(unit), *sums, most
            )
            answered[row]["explanation"] = {"unit": unit, **parts}
    return answered


def from_scores(
    network: PerceptronState, scores: Doubles2D, known: Flags, novel: Flags, options: Options
) -> answers.Answers:
    """Each row's result, and its winning unit, which means nothing unless the row is `known`."""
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
    return answers.with_novel(results, known.tolist(), novel.tolist()), winners


def measure(network: PerceptronState, totals: Totals, data: Dataset, results: list[Json]) -> Totals:
    if network.task == REGRESSION:
        return evaluation.regression(totals, data, network.features.columns.targets, results)
    if network.task == MULTILABEL:
        return evaluation.multi_label(totals, data, results)
    return evaluation.single_label(totals, data, network.labels, results)


def explain(
    features: Features,
    row: Dataset,
    scaled: Array,
    weights: Array,
    bias: float,
    score: float,
    origin: float,
    most: int,
) -> Json:
    """For one row and one unit's weights. Numbers count as scaled: from their mean, by default.

    The bias and the score are distances from `origin`.
    """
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
    for term in features.sparse.terms(row).ravel().tolist() if features.sparse else ():
        if term >= 0:
            feature = len(scaled) + term
            items.append({"feature": names[feature], "contribution": weights[feature]})
    items = sorted(items, key=lambda item: -abs(item["contribution"]))[:most]
    shares = [item["contribution"] for item in items]
    rest = score - bias - sum(shares)
    # What rounding leaves over is no contribution.
    rest = rest if abs(rest) > 1e-7 * (abs(bias) + sum(map(abs, shares))) else 0.0
    *shares, rest = tidy(np.array([*shares, rest]))
    listed = [item | {"contribution": share} for item, share in zip(items, shares, strict=True)]
    return {"contributions": listed, "rest": rest, "bias": tidy(np.array(bias + origin), origin)}


def described(network: PerceptronState, unit: int, terms: int) -> Json:
    features, weights = network.features, network.layer.of_unit(unit)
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
