"""The map's kernels and lattice against plain references."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from weightd.core.common.prototypes.axes import principal_axes
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.kinds.som import kernels
from weightd.core.kinds.som.codebook import METRICS, Codebook, Sketch, comparable
from weightd.core.kinds.som.lattice import Lattice
from weightd.core.kinds.som.rules import Trainer, online_block
from weightd.core.kinds.som.settings import Params

LATTICES = [
    Lattice(rows, cols, hexagonal, toroidal, bubble)
    for rows, cols in [(4, 4), (4, 5), (11, 7), (1, 5), (5, 1), (2, 2), (1, 1)]
    for hexagonal in (False, True)
    for toroidal in (False, True)
    for bubble in (False, True)
    if not (hexagonal and toroidal and rows % 2)
]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def grid_distances(lattice):
    height = 0.75**0.5 if lattice.hexagonal else 1
    places = [
        (col + (row % 2) / 2 * lattice.hexagonal, row * height)
        for row in range(lattice.rows)
        for col in range(lattice.cols)
    ]
    turns = (-1, 0, 1) if lattice.toroidal else (0,)
    copies = [(x * lattice.cols, y * lattice.rows * height) for x in turns for y in turns]
    return np.min([cdist(places, np.add(places, copy)) for copy in copies], axis=0)


def neighborhood(lattice, sigma):
    distances = grid_distances(lattice)
    return 1.0 * (distances <= sigma) if lattice.bubble else np.exp(-(distances**2) / 2 / sigma**2)


def distances_to(row, by_unit, distance):
    has = ~np.isnan(row)
    return cdist([row[has]], by_unit[:, has], distance.replace("manhattan", "cityblock"))[0]


def sample(columns, terms, missing):
    """Rows as a plain array, and as a matrix."""
    rows = normal(40, columns + terms)
    rows[:, columns:] *= normal(40, terms, seed=1) > 0
    if missing:
        rows[::3, 1] = rows[::4, 6] = np.nan
    return rows, Matrix(rows[:, :columns].copy(), Sparse.of(rows[:, columns:]) if terms else None)


SHAPES = [(11, 0, False), (11, 0, True), (0, 30, False), (7, 30, True)]


@pytest.mark.parametrize("lattice", LATTICES, ids=str)
def test_neighbours_and_smoothing_follow_the_geometry(lattice):
    near = grid_distances(lattice) < 1.5
    for unit, around in enumerate(lattice.neighbors):
        assert {*around[around >= 0], unit} == set(np.flatnonzero(near[unit]))
    assert 2 * len(lattice.edges) == near.sum() - lattice.size
    np.testing.assert_equal(lattice.adjacent(*np.indices(near.shape).reshape(2, -1)), near.ravel())
    totals = normal(3, lattice.size)
    expected = totals @ neighborhood(lattice, 1.6)
    np.testing.assert_allclose(lattice.smooth(totals, 1.6), expected, atol=1e-5)


@pytest.mark.parametrize("distance", METRICS)
@pytest.mark.parametrize(("columns", "terms", "missing"), SHAPES)
def test_scan_measures_every_unit(distance, columns, terms, missing):
    rows, matrix = sample(columns, terms, missing)
    weights = normal(columns + terms, 37, seed=2)
    match = Codebook(weights, columns, distance).match(comparable(matrix, distance), activity=True)
    expected = np.array([distances_to(row, weights.T, distance) for row in rows])
    np.testing.assert_allclose(match.activity, expected, rtol=1e-4)
    np.testing.assert_allclose(match.distance, expected.min(axis=1), rtol=1e-4)
    np.testing.assert_equal([match.first, match.second], expected.argsort(axis=1)[:, :2].T)


@pytest.mark.parametrize("units", [1, 2, 3, 6, 61])
@pytest.mark.parametrize(("noise", "gap"), [(0.01, 0), (3, 0), (0.1, 1e4)])
def test_bounds_lose_no_winner(units, noise, gap):
    points = normal(600 + units, 4) @ normal(4, 100) + noise * normal(600 + units, 100, seed=1)
    points[::2] += gap
    matrix, by_unit = Matrix(points[:600]), points[600:]
    by_unit[-1] = by_unit[0]
    axes = principal_axes(matrix, 8, np.random.default_rng(0)).directions
    match = Codebook(by_unit.T, 100, "euclidean").match(matrix, Sketch.of(matrix.dense, axes))
    expected = cdist(matrix.dense, by_unit)
    np.testing.assert_equal(match.first, expected.argmin(axis=1))
    runner_up = np.sort(expected, axis=1)[:, min(1, units - 1)]
    np.testing.assert_allclose(expected[np.arange(600), match.second], runner_up, rtol=1e-5)
    np.testing.assert_allclose(match.distance, expected.min(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("columns", "terms", "missing"), SHAPES)
def test_batch_step_gives_weighted_means(columns, terms, missing):
    rows, matrix = sample(columns, terms, missing)
    lattice, winners = Lattice(4, 5, hexagonal=True), np.arange(40, dtype=np.int32) % 18 - 1
    trainer = Trainer(matrix, lattice, Params(distance="euclidean"), None)
    book = trainer.batch_step(trainer.codebook(normal(columns + terms, 20)), winners, 1.2)
    table = neighborhood(lattice, 1.2)[winners] * (winners >= 0)[:, None]
    expected = np.nan_to_num(rows).T @ table / (~np.isnan(rows).T @ table)
    np.testing.assert_allclose(book.weights, expected, atol=1e-5)


def online(rows, weights, lattice, rates, distance):
    by_unit = weights.T.astype(float)
    for row, rate in zip(rows, rates, strict=True):
        table = neighborhood(lattice, 1.2)[distances_to(row, by_unit, distance).argmin()]
        by_unit += rate * table[:, None] * np.nan_to_num(row - by_unit)
        if distance == "cosine":
            by_unit /= np.linalg.norm(by_unit, axis=1, keepdims=True)
    return by_unit.T


@pytest.mark.parametrize("distance", METRICS)
@pytest.mark.parametrize("missing", [False, True])
def test_online_rule_row_by_row(distance, missing):
    rows, lattice = comparable(sample(11, 0, missing)[1], distance).dense, Lattice(4, 5, True, True)
    weights, rates = Codebook(normal(11, 20, seed=3), 11, distance).weights, np.full(40, 0.3, "f")
    expected = online(rows, weights, lattice, rates, distance)
    kernels.online_steps(rows, weights, lattice.neighborhood_table(1.2), rates, METRICS[distance])
    np.testing.assert_allclose(weights, expected, atol=1e-5)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize(("columns", "terms"), [(600, 0), (0, 600), (5, 30)])
def test_online_rule_on_dot_products(distance, columns, terms):
    matrix, lattice = comparable(sample(columns, terms, False)[1], distance), Lattice(4, 5)
    weights = Codebook(normal(columns + terms, 20, seed=3), columns, distance).weights
    rates = np.linspace(1, 0.1, 40, dtype=np.float32)
    expected = online(matrix.sparse().scipy().toarray(), weights, lattice, rates, distance)
    online_block(matrix, weights, lattice.neighborhood_table(1.2), rates, METRICS[distance])
    np.testing.assert_allclose(weights, expected, atol=1e-4)
