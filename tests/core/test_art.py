import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import art as benchmark
from tests.datasets import numeric_data, text_data
from tests.networks import fitted
from weightd.core.dataset import Columns, Dataset
from weightd.core.jobs import make_job
from weightd.core.kinds.art import KIND, vigilance
from weightd.core.network import Job, WeightTable
from weightd.core.state import pack, unpack
from weightd.core.training import train
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits

VARIANTS = ["fuzzy", "art2a", "art1"]
TOPICS = {
    "food": ["egg", "ham", "spam", "toast", "jam"],
    "sport": ["goal", "team", "match", "score", "coach"],
    "sky": ["star", "moon", "comet", "orbit", "sun"],
}


def params_of(**params):
    return KIND.Params.load(params)


def run(data, limits=None, **params):
    """The network, the history and the warnings."""
    job, history = Job(data, params_of(**params), limits=limits or Limits()), []
    network = train(KIND, job, history.append)
    return network, [epoch.metrics for epoch in history if epoch.metrics], job.warnings


def ask(network, rows, **options):
    data = rows if isinstance(rows, Dataset) else numeric_data(rows)
    results = network.winner(data, KIND.Options.load(options))
    assert all(result.keys() <= KIND.Result().fields.keys() for result in results)
    return json.loads(json.dumps(results, allow_nan=False))


def column(results, name):
    return [result[name] for result in results]


def blobs(size=600, seed=0):
    """Four groups, sorted, in columns of very different scales and offsets."""
    groups = np.arange(size) * 4 // size
    centres = np.array([[0, 0, 0, 9], [9, 0, 9, 0], [0, 9, 9, 9], [9, 9, 0, 0]])
    points = centres[groups] + np.random.default_rng(seed).normal(0, 0.5, (size, 4))
    return points * [1, 1000, 0.001, 1] + [0, 0, 0, 1e6], groups


def topics(size=90):
    random, labels = np.random.default_rng(0), sorted(list(TOPICS) * (size // 3))
    return ["the " + " ".join(random.choice(TOPICS[name], 4, False)) for name in labels], labels


def test_the_textbook_example_needs_only_the_vigilance():
    network, history, warnings = run(numeric_data([[0], [1], [0.5]]), vigilance=0.5)
    assert column(ask(network, [[0], [1], [0.5]]), "unit") == [0, 1, 0]
    assert [(point["units"], point["moved"]) for point in history] == [(2, 3), (2, 0)]
    assert (history[-1]["error"], network.metrics["stable"], warnings) == (0, True, [])


@pytest.mark.parametrize("params", [{}, {"vigilance": 0.5}])
def test_values_outside_the_range_get_answers_and_change_nothing(params):
    network = fitted("art", numeric_data([[10], [20]]), **params)
    before = {name: array.copy() for name, array in pack(network).arrays.items()}
    near, far = ask(network, [[21], [500]])
    assert near["unit"] == far["unit"] == ask(network, [[20]])[0]["unit"]
    assert (near["novel"], far["novel"], far["match"]) == (False, True, 0)
    np.testing.assert_equal(pack(network).arrays, before)


@pytest.mark.parametrize("variant", VARIANTS)
def test_equal_rows_at_vigilance_1_share_a_unit(variant):
    rows = np.random.default_rng(0).random((5, 300))
    rows = rows.round() if variant == "art1" else rows
    for distinct in (1, 5):
        data = numeric_data(np.tile(rows[:distinct], (20, 1)))
        assert fitted("art", data, variant=variant, vigilance=1).unit_count == distinct
    texts = text_data(["green egg and ham ham", "spam and egg"] * 20)
    assert fitted("art", texts, variant=variant, vigilance=1).unit_count == 2


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("rows", [[[1]], [[0], [0]], [[1, 0], [1, 1], [1, np.nan]], [[0, 1]] * 9])
@pytest.mark.parametrize("labelled", [False, True])
def test_tiny_and_constant_data_trains(variant, rows, labelled):
    data = numeric_data(rows, np.arange(len(rows)) % 2 if labelled else None)
    network = fitted("art", data, variant=variant)
    assert None not in column(ask(network, rows, explain=True), "unit")
    described = network.describe(range(network.unit_count), 5)
    json.dumps(
        [network.metrics, network.params.to_json(), network.evaluate(data), described],
        allow_nan=False,
    )


def test_equal_rows_with_different_labels_open_a_unit_a_label_and_the_majority_answers():
    data = numeric_data([[0]] * 9 + [[1]], list("abbabbbbba"))
    network = fitted("art", data, vigilance=0.9, shuffle=False)
    assert (network.unit_count, ask(network, [[0]])[0]["label"]) == (3, "b")


@pytest.mark.parametrize("variant", ["fuzzy", "art2a"])
@pytest.mark.parametrize("params", [{}, {"units": 4}])
def test_groups_are_found_and_the_reported_settings_repeat_the_run(variant, params):
    points, groups = blobs()
    network = fitted("art", numeric_data(points), variant=variant, **params)
    units = column(ask(network, points), "unit")
    assert network.unit_count == len(set(zip(units, groups, strict=True))) == 4
    again = fitted("art", numeric_data(points), **network.params.to_json() | {"units": None})
    np.testing.assert_array_equal(again.weights, network.weights)


def test_groups_are_found_in_more_rows_than_are_sampled(monkeypatch):
    monkeypatch.setattr(vigilance, "_GROUPED_ROWS", 100)
    network = fitted("art", numeric_data(blobs(4000)[0]), grouped=True)
    assert (network.stats.hits.tolist(), network.metrics["stable"]) == ([1000] * 4, True)


def test_a_count_that_no_vigilance_gives_is_reported():
    network, _, warnings = run(numeric_data([[0], [0], [1], [1]]), units=3)
    assert network.unit_count == 2
    assert "the nearest gives 2" in warnings[0]


def test_at_max_units_the_run_warns_and_unplaced_rows_are_novel():
    points, groups = blobs()
    network, _, warnings = run(numeric_data(points), variant="fuzzy", vigilance=0.6, max_units=3)
    assert "max_units" in warnings[0]
    assert (network.unit_count, network.metrics["unplaced"]) == (3, 150)
    assert column(ask(network, points), "novel") == (groups == 3).tolist()


@pytest.mark.parametrize(
    "params", [{}, {"vigilance": 0.9}, {"variant": "art2a"}, {"variant": "art2a", "vigilance": 0.9}]
)
def test_novel_is_rare_among_ordinary_rows_and_explained_for_a_fault(params):
    network = fitted("art", numeric_data(blobs()[0]), novelty_rate=0.02, **params)
    new = blobs(2000, seed=1)[0]
    assert 0 < network.evaluate(numeric_data(new))["novel_share"] < 0.06
    (fault,) = ask(network, [[0, -4000, 0, 1e6 + 9]], explain=True)
    cause = fault["explanation"][0]
    assert (fault["novel"], cause["feature"]) == (True, "x1")
    assert cause["value"] == pytest.approx(-4000, abs=0.1)
    assert abs(cause["expected"]) < 2500


def test_art2a_notices_magnitude():
    points = np.random.default_rng(0).normal([5, 10], 0.1, (200, 2))
    network = fitted("art", numeric_data(points), {"scale": "none"}, variant="art2a", vigilance=0.9)
    results = ask(network, [[5, 10], [50, 100], [0.5, 1]])
    assert min(column(results, "match")) > 0.999
    assert column(results, "novel") == [False, True, True]
    assert network.describe(range(1), 0)[0]["prototype"] == pytest.approx({"x0": 5, "x1": 10}, 0.02)


def test_sorted_and_partly_labelled_rows_classify():
    points, groups = blobs()
    labels = [None if row % 10 else int(group) for row, group in enumerate(groups)]
    network, history, _ = run(replace(numeric_data(points, groups), labels=labels), vigilance=0.95)
    assert not network.stats.informed().all()
    assert network.evaluate(numeric_data(*blobs(seed=1)))["accuracy"] == 1
    assert history[-1]["label_error"] == 0


def test_targets_are_answered_by_their_units_means():
    points, groups = blobs()
    data = numeric_data(points)
    data = replace(
        data, columns=replace(data.columns, targets=["y"]), targets=groups[:, None] * 1.0
    )
    assert fitted("art", data).evaluate(data)["rmse"] == 0


def test_missing_cells_are_skipped_and_boxes_are_in_the_users_units():
    numbers = np.array([[10, np.nan], [12, 1], [np.nan, 2], [50, 1], [52, np.nan], [np.nan] * 2])
    columns = Columns(numbers=["size", "age"], categories=["hue"])
    data = Dataset(columns, numbers, categories=[["red", "red", "red", "blue", None, None]])
    network, _, warnings = run(data, vigilance=0.7)
    results = ask(network, data)
    assert column(results, "unit") == [0, 0, 0, 1, 1, None]
    assert results[-1]["reason"]
    assert "row 6" in warnings[0]
    first, second = network.describe(range(2), 5)
    assert (first["hits"], second["hits"]) == (3, 2)
    assert first["box"]["high"] == {"size": 12, "age": 2, "hue=blue": 0, "hue=red": 1}
    assert second["prototype"] == {"size": 51, "age": 1, "hue=blue": 1, "hue=red": 0}


@pytest.mark.parametrize("variant", VARIANTS)
def test_texts_are_classified_described_and_stored(variant):
    texts, labels = topics()
    network = fitted("art", text_data(texts, labels), variant=variant)
    questions = text_data(["the egg ham jam toast", "", "zzqx", "The moon\nstar sun comet"])
    results = ask(network, questions, explain=True)
    assert column(results, "label") == ["food", None, None, "sky"]
    assert (results[1]["unit"], "reason" in results[2]) == (None, True)
    assert ask(unpack(KIND, pack(network)), questions, explain=True) == results
    for unit in network.describe(range(network.unit_count), 2):
        assert set(column(unit["terms"], "term")) <= set(TOPICS[unit["label"]])


def test_texts_fall_into_topics_and_explain_names_the_stray_word():
    network = fitted("art", text_data(topics()[0]), units=3)
    assert network.params.variant == "art2a"
    assert network.stats.hits.tolist() == [30, 30, 30]
    (result,) = ask(network, text_data(["egg ham jam comet"]), explain=True)
    assert (result["novel"], result["explanation"][0]["feature"]) == (True, "comet")


def test_the_vocabulary_is_cut_to_the_memory_budget():
    texts = [" ".join(f"w{row}x{word}" for word in range(20)) for row in range(200)]
    network, *_ = run(text_data(texts), Limits(weight_budget_mb=1), vigilance=0.5)
    assert network.weights.nbytes <= 2**20


@pytest.mark.parametrize("variant", VARIANTS)
def test_mixed_rows_train(variant):
    texts, labels = topics()
    columns = Columns(["text"], ["x"], label="label")
    data = Dataset(columns, np.arange(90.0)[:, None] % 2, [texts], labels=labels)
    network = fitted("art", data, variant=variant)
    assert column(ask(network, data, explain=True), "label") == labels
    table = network.weight_table()
    assert table.weights.shape == (network.unit_count, len(table.features))


def test_boxes_can_be_read_and_put_back():
    points, groups = blobs()
    network = fitted("art", numeric_data(points, groups), vigilance=0.9)
    table = network.weight_table()
    assert table.features[3:5] == ["x3:low", "x0:high"]
    np.testing.assert_allclose(table.weights[:, :4].min(axis=0), points.min(axis=0))
    copy, new = KIND.from_weights(table, params_of(), "numeric"), blobs(seed=1)[0]
    for name in ("unit", "label"):
        assert column(ask(copy, new), name) == column(ask(network, new), name)


def test_given_directions_apply_to_raw_word_counts():
    table = WeightTable(["egg", "ham"], np.array([[2.0, 0], [3, 4]]))
    network = KIND.from_weights(table, params_of(vigilance=0.9), "text")
    results = ask(network, text_data(["egg egg", "ham"]))
    assert [(r["unit"], r["match"], r["novel"]) for r in results] == [(0, 1, False), (1, 0.8, True)]


@pytest.mark.parametrize(
    ("table", "variant", "message"),
    [
        (WeightTable(["x:low", "y:high"], np.zeros((1, 2))), "fuzzy", "needs a `:low`"),
        (WeightTable(["x:high", "x:low"], np.array([[0, 1]])), "fuzzy", "low above its high"),
        (WeightTable(["x"], np.array([[0.5]])), "art1", "0 or 1"),
        (WeightTable(["x"], np.ones((1, 1)), ["a", "b"]), "art2a", "one label for each"),
        (WeightTable(["x"], np.ones((1, 1)), bias=np.ones(1)), "art2a", "no bias"),
    ],
)
def test_wrong_weights_are_refused(table, variant, message):
    with pytest.raises(Invalid, match=message):
        KIND.from_weights(table, params_of(variant=variant), "numeric")


@pytest.mark.parametrize(
    ("params", "settings", "message"),
    [
        ({"units": 2, "vigilance": 0.5}, {}, "not both"),
        ({"units": 3}, {}, "more than the number of rows"),
        ({"units": 2, "max_units": 1}, {}, "more than `max_units`"),
        ({"variant": "art1"}, {}, "Row 2, column 'x0'"),
        ({"variant": "art1", "learning_rate": 0.5}, {}, "can only be 1"),
        ({"grouped": True, "shuffle": False}, {}, "needs `shuffle`"),
        ({}, {"scale": "none"}, "Row 2, column 'x0'"),
        ({}, {"scale": "standard"}, "minmax"),
    ],
)
def test_what_cannot_train_is_refused(params, settings, message):
    with pytest.raises(Invalid, match=message):
        KIND.check(make_job("art", numeric_data([[0], [2]]), params, settings))


def test_empty_cells_limits_and_damaged_arrays_are_refused():
    with pytest.raises(Invalid, match="empty"):
        run(numeric_data([[np.nan]]))
    with pytest.raises(TooLarge, match="MAX_WEIGHTS"):
        run(numeric_data(np.eye(9)), Limits(max_weights=100), max_units=9)
    network = fitted("art", numeric_data(np.eye(3)))
    with pytest.raises(Invalid, match="highs"):
        replace(network, highs=network.highs[:1])


def test_artmap_classifies_penguins_by_default(data_folder):
    data = benchmark.penguins(data_folder)
    asked = np.arange(len(data)) % 5 == 0
    network = fitted("art", data.take(np.flatnonzero(~asked)))
    assert network.evaluate(data.take(np.flatnonzero(asked)))["accuracy"] >= 0.93


def test_an_unseen_category_is_novel_and_answered_like_a_missing_one(data_folder):
    data = benchmark.penguins(data_folder)
    network = fitted("art", data)
    data = data.take(np.flatnonzero(~np.isnan(data.numbers[:, 0])))
    sexes = data.categories[1]
    unseen, missing = (
        replace(data, categories=[[island] * len(data), sexes]) for island in ("Mars", None)
    )
    for name in ("unit", "label"):
        assert column(ask(network, unseen), name) == column(ask(network, missing), name)
    metrics = network.evaluate(unseen)
    assert min(metrics["accuracy"], metrics["novel_share"]) > 0.95


@pytest.mark.parametrize("size", [1, 2, 50])
def test_the_vigilance_is_chosen_for_the_targets(size):
    rows = np.arange(1.0, size + 1)[:, None]
    targets = np.hstack([2 * rows, np.full_like(rows, np.nan)])
    data = Dataset(Columns(numbers=["x"], targets=["y", "empty"]), rows, targets=targets)
    rmse = fitted("art", data).evaluate(data)["per_target"][0]["rmse"]
    assert rmse < 3


def test_overlapping_labels_end_the_run_unless_epochs_are_given():
    random = np.random.default_rng(0)
    rows = random.normal(size=(5000, 10))
    data = numeric_data(rows, rows[:, 0] + random.normal(size=len(rows)) > 0)
    network, history, warnings = run(data)
    assert len(history) == network.params.epochs <= 4
    assert "overlap" in warnings[0]
    assert len(run(data, epochs=5)[1]) == 5


@pytest.mark.parametrize(("labelled", "params"), [(True, {}), (False, {}), (False, {"units": 4})])
def test_the_search_for_a_vigilance_reports_progress(labelled, params):
    points, groups = blobs(100)
    job = Job(
        numeric_data(points, groups if labelled else None), params_of(variant="fuzzy", **params)
    )
    epochs = list(KIND.fit(job))
    progress = [epoch.progress for epoch in epochs]
    assert (epochs[0].metrics, epochs[1].metrics, progress[-1]) == ({}, {}, 1)
    assert progress == sorted(set(progress))
