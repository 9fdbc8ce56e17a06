"""A lesson does to the weights what a run with its rows would."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import corrections
from tests import samples
from tests.datasets import read_texts, text_data, with_targets
from tests.networks import buffer_of, fitted
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.core.training import teach


@pytest.fixture(autouse=True)
def few_draws(monkeypatch, request):
    if "data_folder" not in request.fixturenames:
        monkeypatch.setattr(corrections, "_DRAWS", 3)


def mixed(size=2000):
    data, rng = text_data(*samples.texts(size).values()), np.random.default_rng(0)
    numbers = rng.normal(size=(size, 3)) + np.arange(size)[:, None] % 3
    return replace(data, numbers=numbers, columns=replace(data.columns, numbers=list("abc")))


@pytest.mark.parametrize("data", [corrections.made_up_labels(), mixed()], ids=["table", "mixed"])
def test_one_wrong_label_costs_what_it_costs_a_run(data):
    assert corrections.one_wrong_label(data)["below the run"] <= 0.3


@pytest.mark.parametrize("form", ["small table", "large table", "texts", "mixed"])
def test_one_target_ten_times_too_large_costs_what_it_costs_a_run(form):
    data = corrections.made_up_targets(40_000 if form == "large table" else 400)
    if "table" not in form:
        data = mixed() if form == "mixed" else text_data(samples.texts(2000)["texts"])
        noise = np.random.default_rng(0).normal(0, 0.5, 2000)
        data = replace(data, labels=None, columns=replace(data.columns, label=None))
        data = with_targets(data, 3 + np.arange(2000) % 3 + data.numbers.sum(axis=1) + noise)
    assert corrections.one_wrong_target(data)["× the run"] <= 1.1


def test_weights_without_their_rows_are_not_wrecked_either():
    data = corrections.made_up_targets(2000)
    network, wrong = fitted("perceptron", data), data.take(slice(1))
    teach(network, buffer_of(data, stored=False), replace(wrong, targets=10 * wrong.targets))
    assert network.evaluate(data.take(slice(1, None)))["rmse"] < 0.6


@pytest.mark.parametrize("name", ["iris", "wine", "penguins"])
def test_one_wrong_label_on_real_tables(data_folder, name):
    assert (
        corrections.one_wrong_label(corrections.read_table(data_folder, name))["below the run"] <= 1
    )


def test_teaching_the_true_labels_mends_a_model_as_a_run_would(data_folder):
    sets = (text_data(*read_texts(data_folder, f"banking77.{end}")) for end in ("train", "test"))
    scores = corrections.mended(*sets)
    assert min(scores["one call"], scores["one by one"]) >= scores["a run"] - 0.5


@pytest.mark.parametrize("name", ["trec", "ag_news"])
def test_figures_stay_true_after_teaching_only_mistakes(data_folder, name):
    found = corrections.after_mistakes(text_data(*read_texts(data_folder, f"{name}.train")))
    assert abs(found["reported %"] - found["on unseen rows %"]) <= 5
    assert found["calibration error"] <= 0.05


def test_one_empty_list_of_labels_leaves_goemotions_its_labels(data_folder):
    texts, cells = read_texts(data_folder, "goemotions.train")
    data = text_data(texts, [cell.split("|") for cell in cells])
    network = fitted("perceptron", data)
    teach(network, buffer_of(data), text_data(["nothing to feel here"], [[]]))
    results = network.results(text_data(read_texts(data_folder, "goemotions.test")[0]))
    assert all(result["labels"] or "reason" in result for result in results)


@pytest.mark.parametrize("factor", [10, 1000])
def test_a_misplaced_decimal_point_does_no_harm(factor):
    data = corrections.made_up_labels(300)
    data = replace(data, numbers=data.numbers + 10)
    for row in range(6):
        network, slip = fitted("perceptron", data), data.take(slice(row, row + 1))
        slip = replace(slip, numbers=slip.numbers * np.where(np.arange(8) == 7, factor, 1))
        teach(network, buffer_of(data), slip)
        assert network.evaluate(data)["accuracy"] > 0.9


def test_hard_lessons_bring_a_model_with_an_encoder_to_where_a_run_would(minilm, data_folder):
    texts, labels = read_texts(data_folder, "banking77.train")
    data = text_data(texts, labels).take(np.random.default_rng(0).permutation(len(texts))[:3500])
    unseen, known, settings = data.take(slice(2000, None)), Embeddings(), {"encoder": "minilm"}
    with known.in_use():
        network = fitted("perceptron", first := data.take(slice(460)), settings, known)
        hard = 460 + np.argsort(network.certainty(data.take(slice(460, 2000))))[:60]
        buffer = buffer_of(first)
        for rows in np.split(hard, 3):
            teach(network, buffer, data.take(rows))
        run = fitted("perceptron", data.take(np.r_[:460, hard]), settings, known)
        ours, theirs = ([it["label"] for it in own.results(unseen)] for own in (network, run))
    assert np.mean(np.array(ours) == theirs) > 0.95
