"""A perceptron's results for rows, and how good they are."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from weightd.core.arrays import Doubles, Doubles2D, Flags, Floats, tidy
from weightd.core.common.classification import answers, evaluation
from weightd.core.common.novelty import add_columns
from weightd.core.dataset import Dataset
from weightd.core.features.matrix import Matrix
from weightd.core.kinds.perceptron.explanation import explain
from weightd.core.kinds.perceptron.settings import Options
from weightd.core.kinds.perceptron.state import PerceptronState
from weightd.core.kinds.perceptron.tasks import BINARY, MULTICLASS, MULTILABEL, REGRESSION, SCORING
from weightd.core.labels import spelling
from weightd.core.threads import in_parallel, spans
from weightd.core.totals import Totals
from weightd.errors import Invalid, quoted, suggestion
from weightd.schema import Json

_BLOCK_SCORES = 1 << 21
# So many scores pay for a thread.
_SHARED_SCORES = 10_000


def results(
    network: PerceptronState, data: Dataset, options: Options, name_unit: bool
) -> list[Json]:
    found: list[Json] = []
    for _, block, _ in blocks(network, data, options, name_unit):
        found += block
    return found


def blocks(
    network: PerceptronState, data: Dataset, options: Options, name_unit: bool
) -> Iterator[tuple[Dataset, list[Json], Doubles2D]]:
    """Some rows at a time, with their results and their scores."""
    features, units = network.features, network.unit_count
    block = max(1, _BLOCK_SCORES // max(units, features.dense_width, 64))
    answer = partial(_answer, network, options, name_unit)
    for start in range(0, len(data), block):
        rows = data if len(data) <= block else data.take(slice(start, start + block))
        parts = [(rows, features.transform(rows))]
        if len(rows) * units >= 2 * _SHARED_SCORES and not options.explain:
            cuts = spans(len(rows), _SHARED_SCORES // units)
            parts = [(rows.take(span), parts[0][1].take(span)) for span in cuts]
        yield from in_parallel(answer, parts)


def leads(network: PerceptronState, data: Dataset) -> Doubles:
    """How far each row's closest decision is from going the other way."""
    scores = network.scores(network.features.transform(data))
    if network.task == MULTICLASS:
        return np.asarray(np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0])
    return np.asarray(np.abs(scores).min(axis=1))


def _make_certain(result: Json, listed: int) -> None:
    """The weights' doubts do not apply to an answer that was taught."""
    result |= {"novelty": 0.0, "novel": False}
    if "label" in result:
        result["probability"] = 1.0
    if (top := result.get("top")) is not None:
        right = result["labels"] if "labels" in result else [result["label"]]
        spelled = set(map(spelling, right))
        others = [it | {"probability": 0.0} for it in top if spelling(it["label"]) not in spelled]
        result["top"] = [*({"label": it, "probability": 1.0} for it in right), *others][:listed]


def _answer(
    network: PerceptronState, options: Options, name_unit: bool, part: tuple[Dataset, Matrix]
) -> tuple[Dataset, list[Json], Doubles2D]:
    rows, matrix = part
    if rater := network.novelty:
        matrix, novelty = rater.within_range(matrix, network.features)
        scores = network.scores(matrix)
        if rows.texts:
            novelty = rater.combined(novelty, rater.familiarity(matrix, scores, network.layer))
    else:
        scores, novelty = network.scores(matrix), np.zeros(len(matrix))
    known = matrix.known()
    answered, winners = from_scores(network, rows, scores, known, novelty, options)
    if name_unit or options.explain:
        units = [unit if flag else None for unit, flag in zip(winners, known.tolist(), strict=True)]
        add_columns(answered, {"unit": units} if name_unit else {})
        asked = _unit_of(network, options.explain_label)
        for row, winner in enumerate(units if options.explain else ()):
            if winner is not None:
                unit = winner if asked is None else asked
                one = rows.take(slice(row, row + 1)), matrix.dense[row]
                parts = explain(
                    network, *one, unit, float(scores[row, unit]), options.explain_terms
                )
                answered[row]["explanation"] = {"unit": unit, **parts}
    for result in network.taught.overlay(rows, answered):
        if result["taught"]:
            _make_certain(result, options.top_k)
    return rows, answered, scores


def _unit_of(network: PerceptronState, label: str | None) -> int | None:
    if label is None:
        return None
    if (name := spelling(label)) not in (names := list(map(spelling, network.labels))):
        raise Invalid(f"The model has no label {quoted(label)}. {suggestion(name, names)}")
    return 0 if network.task == BINARY else names.index(name)


def from_scores(
    network: PerceptronState,
    data: Dataset,
    scores: Doubles2D,
    known: Flags,
    novelty: Doubles,
    options: Options,
) -> answers.Answers:
    """Each row's result, and its winning unit, which means nothing unless the row is `known`."""
    if network.task == REGRESSION:
        origin = 0.0 if network.origin is None else network.origin
        results, winners = answers.regression(scores, network.features.columns.targets, origin)
    elif network.task == SCORING:
        results, winners = answers.unlabelled(scores)
    else:
        answer = answers.multi_label if network.task == MULTILABEL else answers.single_label
        results, winners = answer(scores, network.labels, network.calibration, options)
    add_columns(results, network.novelty_scale.columns(data, novelty, known, options.novelty_rate))
    return answers.blanked(results, known), winners


def measure(
    network: PerceptronState,
    totals: Totals,
    data: Dataset,
    results: list[Json],
    scores: Doubles2D,
    curves: bool = True,
) -> Totals:
    if network.task == REGRESSION:
        return evaluation.regression(totals, data, network.features.columns.targets, results)
    labels, exclusive = network.labels, network.task != MULTILABEL
    if exclusive:
        evaluation.single_label(totals, data, labels, results)
    if curves or not exclusive:
        probabilities = evaluation.as_answered(
            network.calibration, scores, labels, results, exclusive
        )
        if not exclusive:
            evaluation.multi_label(totals, data, labels, results, probabilities)
        if curves:
            evaluation.add_curves(totals, data, labels, probabilities)
    return totals


def described(network: PerceptronState, unit: int, weights: Floats, terms: int) -> Json:
    features = network.features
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
