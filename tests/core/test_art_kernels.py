"""The kernel against the textbook's rules, written plainly."""

import numpy as np
import pytest

from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.art import engine
from weightd.core.kinds.art.kernels import ART1, ART2A, FUZZY, Rule


def scores(rule, x, w):
    """A unit's choice value and match."""
    if rule.variant == ART2A:
        return x @ w, x @ w
    overlap = np.minimum(x, w).sum()
    return overlap / (rule.alpha + w.sum()), overlap / x.sum()


def learned(rule, x, w):
    if rule.variant != ART2A:
        return rule.rate * np.minimum(x, w) + (1 - rule.rate) * w
    mixed = rule.rate * x + (1 - rule.rate) * w
    return mixed / np.linalg.norm(mixed)


def coded(rule, rows):
    if rule.variant == ART2A:
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return np.hstack([rows, 1 - rows]) if rule.variant == FUZZY else rows


def textbook(rule, rows, codes, passes):
    weights, owners = [], []
    for _ in range(passes):
        taken = []
        for x, code in zip(coded(rule, rows), codes, strict=True):
            scored, least = [scores(rule, x, w) for w in weights], rule.vigilance
            for unit in sorted(range(len(weights)), key=lambda unit: -scored[unit][0]):
                if scored[unit][1] >= least:
                    if owners[unit] == code:
                        weights[unit] = learned(rule, x, weights[unit])
                        break
                    least = scored[unit][1]
            else:
                unit = len(weights)
                weights.append(x)
                owners.append(code)
            taken.append(unit)
    return taken, np.array(weights)


def made_up(variant, size=110, width=11):
    random = np.random.default_rng(variant)
    present = random.random((size, width)) < 0.5
    present[np.arange(size), random.integers(width, size=size)] = True
    if variant == ART2A:
        return present * random.normal(size=present.shape)
    return present * (random.integers(1, 17, present.shape) / 16 if variant == FUZZY else 1.0)


def learner_of(rule, width):
    return engine.Learner(engine.no_units(width, rule.variant), rule, 10_000, np.zeros(width))


def weights_of(learner):
    units, count = learner.units, learner.count
    if learner.rule.variant == ART2A:
        return (units.weights[:, :count] / units.sizes[:count]).T
    return np.vstack([units.weights, 1 - units.highs])[:, :count].T


RULES = [
    Rule(FUZZY, 0.5, 0.001, 1.0),
    Rule(FUZZY, 0.75, 0.5, 1.0),
    Rule(FUZZY, 0.6, 0.001, 0.5),
    Rule(ART2A, 0.4, 0.0, 0.1),
    Rule(ART2A, 0.0, 0.0, 0.95),
    Rule(ART2A, 0.3, 0.0, 1.0),
    Rule(ART1, 0.6, 1.0, 1.0),
]


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("labels", [0, 3])
def test_learning_and_answers_follow_the_textbook(rule, labels):
    numbers = made_up(rule.variant)
    order = np.arange(len(numbers))
    codes = (order % labels if labels else np.full(len(order), -1)).astype(np.int32)
    taken, weights = textbook(rule, numbers, codes, passes=2)
    nearest = [
        np.argmax([scores(rule, x, w)[0] for w in weights]) for x in coded(rule, numbers)[:20]
    ]
    for dense in (11, 4, 0):
        matrix = Matrix(numbers[:, :dense], Sparse.of(numbers[:, dense:]) if dense < 11 else None)
        rows, learner = (
            engine.rows_of(matrix, rule.variant, np.zeros(dense), codes),
            learner_of(rule, 11),
        )
        learner.learn(rows, order)
        assert learner.learn(rows, order).taken.tolist() == taken
        np.testing.assert_allclose(weights_of(learner), weights, atol=1e-5)
        if not labels:
            ends = (a[:, : learner.count].copy() for a in learner.units[:2])
            stored = engine.units_of(*ends, rule.variant, np.zeros((learner.count, 0)))
            assert engine.assign(rows, order, stored, rule).nearest[:20].tolist() == nearest


@pytest.mark.parametrize("rule", [RULES[0], RULES[3], RULES[6]], ids=str)
def test_learning_goes_on_from_stored_weights(rule):
    # Shifted, so that boxes reach below zero, as they do when later rows leave the range.
    numbers = made_up(rule.variant) - 0.25 * (rule.variant == FUZZY)
    rows, order = engine.rows_of(Matrix(numbers), rule.variant, np.zeros(11)), np.arange(110)
    whole, resumed = learner_of(rule, 11), learner_of(rule, 11)
    taken = whole.learn(rows, order).taken
    resumed.learn(rows, order[:50])
    ends = (a[:, : resumed.count].copy() for a in resumed.units[:2])
    resumed.units = engine.units_of(*ends, rule.variant, np.zeros((resumed.count, 0)))
    assert resumed.learn(rows, order[50:]).taken[50:].tolist() == taken[50:].tolist()
    assert taken.tolist() == textbook(rule, made_up(rule.variant), [-1] * 110, passes=1)[0]
    np.testing.assert_allclose(weights_of(resumed), weights_of(whole), atol=1e-6)


def test_a_missing_cell_adds_no_gap():
    numbers, rule, order = made_up(FUZZY), RULES[0], np.arange(110)
    learner = learner_of(rule, 11)
    learner.learn(engine.rows_of(Matrix(numbers), FUZZY, np.zeros(11)), order)
    lows, highs = (ends[:, : learner.count].copy() for ends in learner.units[:2])
    stored = engine.units_of(lows, highs, FUZZY, np.zeros((learner.count, 0)))
    asked = np.where(numbers[::-1] > 0.5, np.nan, numbers[:, ::-1])
    assignments = engine.assign(
        engine.rows_of(Matrix(asked), FUZZY, np.zeros(11)), order, stored, rule
    )
    gaps = np.nansum(np.abs(asked[:, :, None] - asked[:, :, None].clip(lows, highs)), axis=1)
    weights = 11 - (highs - lows).sum(axis=0, dtype=np.float64)
    nearest = ((weights - gaps) / (rule.alpha + weights)).argmax(axis=1)
    assert assignments.nearest.tolist() == nearest.tolist()
    np.testing.assert_allclose(assignments.errors, gaps[order, nearest] / 11)
