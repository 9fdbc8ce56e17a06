"""Maps as their users see them."""

import tracemalloc
from dataclasses import replace

import numpy as np
import orjson
import pytest
from scipy.spatial.distance import cdist

from benchmarks.som import accuracy, labelled
from tests.datasets import numeric_data, read_numbers, text_data
from tests.networks import fitted
from weightd.core.dataset import Columns, Dataset
from weightd.core.jobs import make_job
from weightd.core.kinds.som import KIND
from weightd.core.network import Job, WeightTable
from weightd.core.state import pack, unpack
from weightd.core.training import train
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits

RAW = {"scale": "none"}
MODES = ["batch", "online"]
TOPICS = {"fruit": "apple pear plum fig lime", "tools": "saw drill nail file awl"}


def params(**given):
    return KIND.Params.load(given)


def ask(som, data, **options):
    data = data if isinstance(data, Dataset) else numeric_data(data)
    results = som.predict(data, KIND.Options.load(options))
    assert orjson.loads(orjson.dumps(results)) == results
    assert all(result.keys() <= KIND.Result().fields.keys() for result in results)
    return results


def column(results, name):
    return [result[name] for result in results]


def given(weights, **settings):
    table = WeightTable([f"x{place}" for place in range(len(weights[0]))], np.array(weights))
    return KIND.from_weights(table, params(**settings), "numeric")


def blobs(count=300, seed=0):
    groups = np.arange(count) % 3
    return 10 * np.eye(3, 4)[groups] + np.random.default_rng(seed).normal(size=(count, 4)), groups


def texts():
    random, labels = np.random.default_rng(0), list(TOPICS) * 40
    return [" ".join(["the", *random.choice(TOPICS[name].split(), 4)]) for name in labels], labels


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lattice": "hexagonal", "toroidal": True},
        {"neighborhood": "bubble", "init": "sample"},
        {"distance": "cosine", "init": "random"},
        {"distance": "manhattan", "rows": 5},
        {"distance": "sqeuclidean", "cols": 9, "shuffle": False},
    ],
    ids=str,
)
def test_every_variant_separates_groups_and_repeats(mode, settings):
    data = numeric_data(*blobs())
    som, again = (fitted("som", data, mode=mode, **settings) for _ in range(2))
    np.testing.assert_equal(som.weights, again.weights)
    assert som.evaluate(numeric_data(*blobs(seed=1)))["accuracy"] > 0.98
    assert None not in som.params.to_json().values()
    assert ask(unpack(KIND, pack(som)), data) == ask(som, data)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("width", [4, 120])
def test_history_ends_at_the_errors_of_the_weights(mode, width):
    rows, epochs = blobs()[0] @ np.random.default_rng(1).normal(size=(4, width)), []
    job = make_job("som", numeric_data(rows), {"mode": mode, "epochs": 5}, RAW)
    som = train(KIND, job, epochs.append)
    distances = cdist(rows, som.weight_table().weights)
    errors = [epoch.metrics["error"] for epoch in epochs]
    assert len(errors) == 5
    assert errors[0] > errors[-1] == pytest.approx(distances.min(axis=1).mean(), rel=1e-5)
    steps = np.diff(np.divmod(distances.argsort(axis=1)[:, :2], som.params.cols))
    assert som.metrics["topographic_error"] == pytest.approx((abs(steps).max(axis=0) > 1).mean())
    assert som.evaluate(job.data)["quantization_error"] == pytest.approx(errors[-1], rel=1e-5)


def test_given_weights_answer_in_raw_values():
    weights = [[0, 0], [3, 0], [6, 0], [0, 4], [3, 4], [6, 4]]
    som = given(weights, rows=2, cols=3)
    [result] = ask(som, [[3, 4]], activity=True)
    assert [result[name] for name in ("unit", "row", "col", "distance")] == [4, 1, 1, 0]
    assert result["activity"] == [[5, 4, 5], [3, 0, 3]]
    assert som.weight_table().weights.tolist() == weights
    assert som.describe(range(1), 0)[0]["u_matrix"] == 4
    assert given(weights, rows=3).params.cols == 2
    with pytest.raises(Invalid, match="takes 4 rows of weights, not 6"):
        given(weights, rows=2, cols=2)


def test_zeros_are_at_a_right_angle_to_everything():
    som = given([[0, 0], [1, 0]], rows=1, distance="cosine")
    assert column(ask(som, [[0, 0], [5, 0]], activity=True), "activity") == [[[1, 1]], [[1, 0]]]


@pytest.mark.parametrize("shape", [(4, 4), (4, 5), (11, 7)])
def test_hexagonal_maps_have_one_table_of_neighbours(shape):
    rows = blobs()[0]
    som = fitted("som", numeric_data(rows), RAW, rows=shape[0], cols=shape[1], lattice="hexagonal")
    units, weights = som.describe(range(som.unit_count), 0), som.weight_table().weights
    places = [(unit["x"], unit["y"]) for unit in units]
    near = np.isclose(cdist(places, places), 1, atol=1e-4)
    u_matrix = (cdist(weights, weights) * near).sum(axis=1) / near.sum(axis=1)
    np.testing.assert_allclose(column(units, "u_matrix"), u_matrix, rtol=1e-4)
    first, second = cdist(rows, weights).argsort(axis=1)[:, :2].T
    assert som.metrics["topographic_error"] == pytest.approx(1 - near[first, second].mean())


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", [{"rows": 1, "cols": 5}, {"rows": 1, "cols": 1}, {}], ids=str)
@pytest.mark.parametrize(
    "rows",
    [
        [[1], [2], [4]],
        [[1, 7], [2, 7], [4, 7]],
        [[3, 3]],
        [[1, np.nan], [2, np.nan]],
        np.ones((4, 100)),
        1e14 * np.eye(3, 100),
    ],
)
def test_degenerate_maps_and_data_train(mode, distance, shape, rows):
    som = fitted("som", numeric_data(rows), RAW, mode=mode, distance=distance, epochs=3, **shape)
    assert np.isfinite(som.weights).all()
    assert not any(column(ask(som, rows, explain=True, fill=True), "novel"))
    assert sum(column(som.describe(range(som.unit_count), 3), "hits")) == len(rows)


@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (3, 8), (8, 3)])
def test_a_pca_start_lays_the_long_side_on_the_first_component(shape):
    rows = np.random.default_rng(0).normal(size=(400, 2)) * [1, 5]
    som = fitted("som", numeric_data(rows), RAW, rows=shape[0], cols=shape[1], epochs=1)
    along = som.weight_table().weights[:, 1].reshape(shape)
    assert (np.diff(along, axis=np.argmax(shape)) > 0).all()


@pytest.mark.parametrize("mode", MODES)
def test_large_offsets_change_no_winner(mode):
    rows = blobs()[0].round(2)
    near, far = (fitted("som", numeric_data(rows + by), RAW, mode=mode) for by in (0, 1e9))
    assert far.features.settings.scale == "none"
    assert far.metrics["quantization_error"] == pytest.approx(
        near.metrics["quantization_error"], 0.01
    )
    weights = far.weight_table().weights
    for som in (far, given(weights, rows=far.params.rows)):
        assert column(ask(som, rows + 1e9), "unit") == cdist(rows + 1e9, weights).argmin(1).tolist()


@pytest.mark.parametrize("mode", MODES)
def test_missing_cells_are_skipped_and_filled(mode):
    rows, groups = blobs()
    kinds = [None if row % 7 == 0 else "abc"[group] for row, group in enumerate(groups)]
    rows[::5, 0] = rows[7] = np.nan
    data = Dataset(Columns(numbers=list("wxyz"), categories=["kind"]), rows, categories=[kinds])
    job = Job(data, params(mode=mode))
    results = ask(train(KIND, job), data, fill=True)
    assert results[0]["filled"] == {"w": pytest.approx(10, abs=2), "kind": "a"}
    assert results[1]["filled"] == {}
    assert results[7]["unit"] is None
    assert results[7]["reason"]
    assert "row 8" in job.warnings[0]


def test_clusters_are_found_or_given():
    rows, groups = blobs()
    som = fitted("som", numeric_data(rows), RAW)
    assert som.params.clusters == 3
    assert len(set(zip(groups, column(ask(som, rows), "cluster"), strict=True))) == 3
    assert len(set(fitted("som", numeric_data(rows), clusters=5).clusters)) == 5


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("with_labels", [False, True])
def test_novelty_is_calibrated_and_explained(mode, with_labels):
    rows, groups = blobs(600)
    data = numeric_data(rows, groups if with_labels else None)
    som = fitted("som", data, mode=mode, novelty_rate=0.05)
    assert 0.015 < np.mean(column(ask(som, blobs(3000, seed=1)[0]), "novel")) < 0.08
    before = som.weights.copy()
    [result] = ask(som, [[10, 0, 0, 30]], explain=True)
    assert result["novel"]
    assert result["explanation"][0]["feature"] == "x3"
    np.testing.assert_equal(som.weights, before)


def test_a_target_is_predicted():
    rows = np.random.default_rng(0).random((600, 2))
    data = Dataset(Columns(numbers=["a", "b"], targets=["y"]), rows, targets=rows @ [[2.0], [1.0]])
    som = fitted("som", data.take(slice(400)))
    assert som.evaluate(data.take(slice(400, None)))["r2"] > 0.97


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
def test_regions_of_a_text_map_read_as_topics(mode, distance):
    som = fitted("som", text_data(*texts()), mode=mode, distance=distance, rows=3, cols=4)
    fruit, empty, unknown = ask(som, text_data(["plum fig pear", "", "zzqx"]), explain=True)
    assert fruit["label"] == "fruit"
    assert empty["unit"] is unknown["unit"] is None
    [unit] = som.describe(range(fruit["unit"], fruit["unit"] + 1), 2)
    assert set(column(unit["terms"], "term")) <= set(TOPICS["fruit"].split())


def test_many_rows_meet_many_units_in_bounded_memory():
    random = np.random.default_rng(0)
    som = given(random.random((10_000, 2)), rows=100)
    data = numeric_data(random.random((20_000, 2)))
    tracemalloc.start()
    som.evaluate(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    with pytest.raises(TooLarge, match="500 rows"):
        ask(som, data, activity=True)


@pytest.mark.parametrize(
    ("settings", "limits", "message"),
    [
        ({"rows": 3, "lattice": "hexagonal", "toroidal": True}, {}, "even number of rows"),
        ({"rows": 1000, "cols": 1000}, {}, "at most 40,000 units"),
        ({"sigma_start": 1, "sigma_end": 2}, {}, "above sigma_start"),
        ({"rows": 2, "cols": 2, "clusters": 5}, {}, "cannot have 5 clusters"),
        ({"rows": 9, "cols": 9}, {"max_weights": 100}, "MAX_WEIGHTS"),
        ({"epochs": 11}, {"max_epochs": 10}, "MAX_EPOCHS"),
    ],
)
def test_what_cannot_train_is_refused(settings, limits, message):
    with pytest.raises((Invalid, TooLarge), match=message):
        KIND.check(Job(numeric_data(blobs()[0]), params(**settings), limits=Limits(**limits)))


@pytest.mark.parametrize("data", [numeric_data([[np.nan]]), text_data(["", " "])])
def test_empty_rows_are_refused(data):
    with pytest.raises(Invalid, match="No row has"):
        KIND.check(Job(data, params()))


def test_stored_shapes_are_checked():
    som = given([[0], [1]], rows=1)
    with pytest.raises(Invalid, match="weights"):
        replace(som, params=replace(som.params, cols=3))
    with pytest.raises(Invalid, match="rows"):
        replace(som, params=replace(som.params, rows=None))


def test_quality_on_mnist(data_folder):
    data = numeric_data(read_numbers(data_folder, "mnist5k")[0] / 255)
    metrics = fitted("som", data, RAW, rows=20, cols=20, epochs=10).metrics
    assert metrics["quantization_error"] <= 5.30
    assert metrics["topographic_error"] <= 0.04


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "penguins"])
def test_accuracy_with_labels(data_folder, name):
    pytest.importorskip("sklearn")
    assert accuracy(labelled(data_folder, name)) >= 93
