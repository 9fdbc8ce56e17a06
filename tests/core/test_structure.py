"""What maps and ART find without labels: groups, topics and anomalies."""

import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, roc_auc_score, silhouette_score
from sklearn.preprocessing import scale

import weightd
from benchmarks.structure import GROUPS, sensors
from tests import samples
from tests.datasets import numeric_data, text_data
from tests.networks import buffer_of, fitted
from weightd.core.common.prototypes.groups import silhouette
from weightd.core.common.prototypes.neighbours import k_nearest
from weightd.core.features.words import naming_terms, without_markup
from weightd.core.state import cloned
from weightd.core.training import teach

pytestmark = pytest.mark.filterwarnings("ignore::weightd.WeightdWarning")
both_kinds = pytest.mark.parametrize("kind", GROUPS)


def column(results, name):
    return [result[name] for result in results]


def grouped(kind, rows, count, **input):
    return weightd.Model(kind, {GROUPS[kind][0]: count}, input).fit(rows)


def warnings_of(kind, rows, **params):
    with warnings.catch_warnings(record=True, action="always") as caught:
        weightd.Model(kind, params).fit(rows)
    return " ".join(str(warning.message) for warning in caught)


def test_neighbours_and_silhouettes_match_the_references():
    points, others = np.split(np.random.default_rng(0).normal(size=(700, 5)).astype("f"), [400])
    np.testing.assert_array_equal(
        k_nearest(points, others, 4), cdist(points, others).argsort()[:, :4]
    )
    codes = points[:, :3].argmax(axis=1)
    sums = cdist(points, points) @ np.eye(3)[codes]
    assert silhouette(sums, codes) == pytest.approx(silhouette_score(points, codes), abs=1e-6)


@both_kinds
@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_digits])
def test_groups_beat_k_means(kind, load):
    rows, labels = load(return_X_y=True)
    count = len(set(labels))
    theirs = KMeans(count, n_init=3, random_state=0).fit_predict(scale(rows))
    ours = column(grouped(kind, rows, count).results(rows), "cluster")
    assert adjusted_rand_score(labels, ours) > adjusted_rand_score(labels, theirs) + 0.1


@both_kinds
@pytest.mark.parametrize("sizes", [[150, 150], [600, 100, 30, 20], [50] * 12])
def test_clear_groups_are_counted_and_found(kind, sizes):
    rows, labels = datasets.make_blobs(sizes, 8, random_state=1)
    found = column(weightd.Model(kind).fit(rows).results(rows), "cluster")
    assert adjusted_rand_score(labels, found) > 0.98


@both_kinds
def test_one_cloud_gets_a_warning_and_real_groups_get_none(kind):
    assert "arbitrary" in warnings_of(kind, np.random.default_rng(0).normal(size=(500, 6)))
    assert not warnings_of(kind, samples.blobs()["vectors"])


def test_a_vigilance_that_gives_no_groups_gets_a_warning():
    rows = samples.blobs()["vectors"]
    assert "one unit" in warnings_of("art", rows, vigilance=0)
    assert "single row" in warnings_of("art", rows, vigilance=1)


@pytest.mark.parametrize(
    ("data", "params"),
    [
        (numeric_data(datasets.load_wine().data), {}),
        (numeric_data(datasets.load_wine().data), {"units": 7}),
        (numeric_data(datasets.load_wine().data), {"variant": "fuzzy"}),
        (numeric_data(*datasets.load_wine(return_X_y=True)), {}),
        (numeric_data(samples.blobs(30)["vectors"]), {}),
        (text_data(samples.texts(300)["texts"]), {}),
        (text_data(samples.texts(60)["texts"]), {}),
    ],
)
def test_the_reported_vigilance_alone_gives_the_same_network(data, params):
    first = fitted("art", data, **params)
    again = fitted("art", data, **params | {"units": None, "vigilance": first.params.vigilance})
    np.testing.assert_array_equal(again.weights, first.weights)


def test_units_rise_with_the_vigilance():
    data = numeric_data(datasets.load_wine().data)
    counts = [fitted("art", data, vigilance=step / 10).unit_count for step in range(11)]
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (1, len(data))


def test_a_gaussian_unit_is_the_mean_of_its_rows_also_after_lessons():
    rows = np.array(samples.blobs(120)["vectors"])
    network, buffer = fitted("art", numeric_data(rows[:90])), buffer_of(numeric_data(rows[:90]))
    for lesson in (rows[90:91], rows[91:]):
        teach(network, buffer, numeric_data(lesson))
    units = np.array(column(network.results(numeric_data(rows)), "unit"))
    means = [rows[units == unit].mean(axis=0) for unit in range(3)]
    np.testing.assert_allclose(network.weight_table().weights, means, atol=1e-3)


@both_kinds
def test_a_small_break_of_a_correlation_is_found_with_few_false_alarms(kind):
    trained, new, faults = sensors(0)
    model = weightd.Model(kind).fit(trained)
    results, metrics = model.results(new), model.evaluate(new, faults)
    assert metrics["novelty_auc"] == pytest.approx(
        roc_auc_score(faults, column(results, "novelty")), abs=1e-4
    )
    assert metrics["novelty_auc"] > 0.8
    assert metrics["false_alarms"] <= 0.02 < metrics["fault_recall"]
    gappy = np.where(np.random.default_rng(0).random(new.shape) < 0.2, np.nan, new)
    assert model.evaluate(gappy, faults)["false_alarms"] <= 0.03


@both_kinds
def test_outliers_among_the_training_rows_do_not_vouch_for_themselves(kind):
    rows = np.random.default_rng(0).normal(size=(1000, 4))
    rows[:3] = np.eye(4)[:3] * 15
    novelty = column(weightd.Model(kind).fit(rows).results(rows), "novelty")
    assert set(np.argsort(novelty)[-3:]) == {0, 1, 2}


@both_kinds
@pytest.mark.parametrize(
    ("data", "strange"),
    [
        (numeric_data(samples.blobs()["vectors"]), numeric_data([[50, 0, 3, 9000]] * 2)),
        (text_data(samples.texts(300)["texts"]), text_data(["violin cello", "cello violin harp"])),
    ],
)
def test_taught_rows_are_no_longer_novel_in_any_process(kind, data, strange):
    network = fitted(kind, data)
    replayed = cloned(network)
    assert all(column(network.results(strange), "novel"))
    replayed.apply(teach(network, buffer_of(data), strange).effects)
    assert not any(column(network.results(strange), "novel"))
    assert replayed.results(strange) == network.results(strange) == cloned(network).results(strange)


def test_a_lesson_of_new_words_opens_a_unit_that_they_name():
    model = weightd.Model("art").fit(samples.texts(300)["texts"]).partial_fit(["the violin"])
    assert column(model.units()[-1]["terms"], "term")[0] == "violin"


@both_kinds
@pytest.mark.parametrize("count", [90, 300])
def test_topics_are_found_and_named_without_stop_words_or_markup(kind, count):
    sample = samples.texts(count)
    marks = {"food": "&quot;{}&quot; 39", "sport": "<b>{}</b> #39;s he", "travel": "{} we were"}
    texts = [marks[label].format(text) for text, label in zip(*sample.values(), strict=True)]
    clusters = grouped(kind, texts, 3).clusters(terms=4)
    named = [set(column(cluster["terms"], "term")) for cluster in clusters]
    assert all(
        any(set(words) >= own != set() for own in named) for words in samples.TOPICS.values()
    )
    assert sum(column(clusters, "size")) == count


@both_kinds
def test_an_encoder_alone_is_named_by_the_words_of_its_rows(kind, minilm):
    alone = {"encoder": "minilm", "word_ngrams": None, "char_ngrams": None}
    clusters = grouped(kind, samples.texts()["texts"], 3, **alone).clusters(terms=3)
    firsts = {cluster["terms"][0]["term"] for cluster in clusters}
    assert all(firsts & set(words) for words in samples.TOPICS.values())


@both_kinds
def test_a_text_of_mostly_unknown_words_is_novel_and_explained_by_them(kind):
    model = weightd.Model(kind).fit(samples.texts(300)["texts"])
    texts = [
        "asdf qwer zxcv the hjkl",
        "asdf qwer zxcv soup hjkl",
        "bread and butter was my dinner",
    ]
    results = model.results(texts, explain=True, top_k=2)
    assert column(results, "novel") == [True, True, False]
    assert set(column(results[1]["explanation"], "feature")) < {"asdf", "qwer", "zxcv", "hjkl"}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("the car will die in it", ["car", "die"]),
        ("die katze ist und der hund", ["katze", "hund"]),
        ("это кошка и не собака", ["кошка", "собака"]),
    ],
)
def test_stop_words_are_those_of_the_texts_language(text, kept):
    words = text.split()
    shares = np.array([0.01 if word in kept else 0.3 for word in words])
    assert np.array(words)[naming_terms(words, shares)].tolist() == kept


def test_markup_goes_and_words_stay():
    text = "a result; &amp;lt;i&amp;gt;x&lt;/i&gt; quot;y 1 < 2"
    assert without_markup(text).split() == ["a", "result;", "x", '"y', "1", "<", "2"]


@pytest.mark.parametrize("kind", ["pca", "pls"])
def test_t2_and_q_are_explained_by_column(kind):
    trained, new, _ = sensors(0)
    model = weightd.Model(kind, {"components": 3}).fit(
        trained, trained[:, :3] if kind == "pls" else None
    )
    row = new[-1] + 3 * np.eye(20)[7]
    (result,) = model.results([row], explain=True, top_k=20)
    first = result["explanation"][0]
    assert (first["feature"], first["value"]) == ("x7", pytest.approx(row[7], abs=1e-4))
    assert abs(first["expected"] - new[-1, 7]) < 1
    assert sum(column(result["explanation"], "q")) == pytest.approx(result["q"], rel=0.02)


def test_limits_of_t2_and_q_hold_their_rate_under_heavy_tails():
    trained, new = np.random.default_rng(0).standard_t(3, (2, 3000, 8))
    assert weightd.Model("pca", {"components": 3}).fit(trained).evaluate(new)["novel_share"] < 0.02


@pytest.mark.parametrize(
    "rows", [np.random.default_rng(0).normal(size=(1300, 8)), samples.many_labels(40, 30)["texts"]]
)
def test_repeated_training_rows_raise_no_false_alarms(rows):
    rows = np.random.default_rng(0).permutation(rows).tolist()
    assert weightd.Model("art").fit(rows[:300] * 3).evaluate(rows[300:])["novel_share"] <= 0.02


@both_kinds
def test_a_fault_is_found_and_explained_despite_missing_training_cells(kind):
    trained, new, _ = sensors(0)
    trained[np.random.default_rng(0).random(trained.shape) < 0.1] = np.nan
    results = weightd.Model(kind).fit(trained).results(new[-100:] + 2 * np.eye(20)[7], explain=True)
    blamed = [it["explanation"][0]["feature"] for it in results if it["novel"]]
    assert blamed.count("x7") >= 80


def test_texts_of_only_addresses_or_with_overlong_entities_train():
    texts = [f"https://shop.example/{'hats' if row % 2 else 'shoes'}/{row}" for row in range(300)]
    model = grouped("art", [*texts, "news &#" + "1" * 5000 + ";"], 2)
    assert {cluster["terms"][0]["term"] for cluster in model.clusters()} == {"hats", "shoes"}


def test_unknown_words_are_novel_beside_ordinary_numbers():
    numbers = np.random.default_rng(0).normal(size=(300, 5))
    rows = [
        dict(zip("abcde", row, strict=True), text=text)
        for row, text in zip(numbers.tolist(), samples.texts(300)["texts"], strict=True)
    ]
    asked = [rows[0] | {"text": text} for text in ("asdf qwer", "asdf qwer zxcv soup hjkl", "")]
    assert column(weightd.Model("som").fit(rows).results(asked), "novel") == [True, True, False]
