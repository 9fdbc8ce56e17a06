"""What metrics were measured on, the test set, and comparing versions."""

import numpy as np
import pytest

from tests.samples import blobs, texts
from weightd.core.kinds import KINDS


def spoiled(data, share):
    rng, labels = np.random.default_rng(0), data["labels"]
    return data | {"labels": [labels[0] if rng.random() < share else label for label in labels]}


@pytest.mark.parametrize("kind", ["perceptron", "som", "art", "lda", "pls", "rnn"])
def test_small_data_is_cross_validated_so_that_noise_scores_as_noise(api, kind):
    data = texts(45) | {"labels": np.random.default_rng(0).choice(["x", "y"], 45).tolist()}
    metrics = api.train(api.create(kind, **{"epochs": 10} if kind == "rnn" else {}), data)[
        "metrics"
    ]
    assert (metrics["measured_on"], metrics["measured_rows"]) == ("cross_validation", 45)
    low, high = metrics["accuracy_interval"]
    assert low < metrics["accuracy"] < min(high, 0.75)
    numbers = {name for name, value in metrics.items() if type(value) in (int, float)}
    assert numbers - {"measured_rows"} <= set(KINDS[kind].metric_names)


def test_metrics_say_what_they_were_measured_on(api):
    assert api.train(api.create(), texts(1200))["metrics"]["measured_on"] == "held_out"
    assert api.train(api.create("pca"), blobs())["metrics"]["measured_on"] == "training"
    api.post(f"{(started := api.create())}/learn", texts())
    assert api.train(started)["metrics"]["measured_on"] == "taught"
    vectors = blobs()["vectors"]
    metrics = api.train(api.create(), {"vectors": vectors, "targets": list(range(90))})["metrics"]
    assert metrics["rmse_interval"][0] < metrics["rmse"] < metrics["rmse_interval"][1]


def test_taught_rows_are_not_measured_beside_uploaded_ones(api):
    model = api.trained(texts(150))
    hard = {"texts": [f"riddle{n}" for n in range(150)], "labels": ["food", "sport", "travel"] * 50}
    api.post(f"{model}/learn", hard)
    metrics = api.train(model)["metrics"]
    assert (metrics["measured_rows"], metrics["accuracy"]) == (150, 1)


def test_every_run_is_scored_on_the_test_set_and_none_trains_on_it(api):
    model = api.trained(texts())
    api.get(f"{model}/test", 404)
    assert "no test set" in api.post(f"{model}/evaluate", status=409)["detail"]
    assert api.call("PUT", f"{model}/test", spoiled(texts(60, 1), 0.3))["rows"] == 60
    run, evaluated = api.train(model), api.post(f"{model}/evaluate")
    assert (run["data"]["rows"], api.get(f"{model}/examples")["total"]) == (90, 90)
    for key in ("accuracy", "accuracy_interval", "measured_on"):
        assert run["metrics"][key] == evaluated[key]
    assert (evaluated["measured_on"], evaluated["accuracy"] < 0.9) == ("test", True)
    api.call("PUT", f"{model}/test", texts(9, 2))
    assert [row["text"] for row in api.get(f"{model}/test")["examples"]] == texts(9, 2)["texts"]
    api.call("DELETE", f"{model}/test", status=204)
    assert api.train(model)["metrics"]["measured_on"] == "cross_validation"


def test_test_rows_need_the_models_columns_and_their_answers(api):
    model = api.trained(texts())
    assert "labels" in api.call("PUT", f"{model}/test", {"texts": ["soup"]}, 422)["detail"]
    assert "takes text" in api.call("PUT", f"{model}/test", blobs(), 422)["detail"]


def test_rows_that_were_learned_do_not_pass_for_test_rows(api):
    model, test = api.trained(texts()), spoiled(texts(60, 1), 0.2)
    api.call("PUT", f"{model}/test", texts())
    run = api.train(model)
    assert run["metrics"]["measured_on"] == "cross_validation"
    assert "90 of the 90 test rows were trained on" in " ".join(run["warnings"])
    api.call("PUT", f"{model}/test", test)
    api.post(f"{model}/learn", {key: cells[:10] for key, cells in test.items()})
    assert (
        api.post(f"{model}/evaluate")["rows"] == api.train(model)["metrics"]["measured_rows"] == 50
    )


def test_a_clearly_worse_version_is_held_back_and_the_two_can_be_compared(api):
    model = api.trained(texts(150))
    api.call("PUT", f"{model}/test", texts(90, 1))
    assert "clearly worse" in api.train(model, spoiled(texts(200), 0.8))["warnings"][-1]
    assert (api.get(model)["active_version"], api.get(f"{model}/examples")["total"]) == (1, 150)
    compared = api.get(f"{model}/compare", versions="1,2", limit=3)
    before, after = (side["metrics"]["accuracy"] for side in compared["versions"])
    difference = compared["difference"]
    assert difference["value"] == pytest.approx(after - before)
    assert difference["interval"][0] < difference["value"] < difference["interval"][1] < 0
    assert (compared["differing"], len(compared["examples"])) == (round(90 * (before - after)), 3)
    assert all(row["_answers"] == [row["label"], "food"] for row in compared["examples"])
    assert "cannot be compared" in api.train(model, blobs(150))["warnings"][-1]
    assert api.train(model, texts(150, 2))["version"] == api.get(model)["active_version"]
    api.call("PATCH", model, {"gate": {"no_worse": False}})
    assert api.train(model, spoiled(texts(200), 0.8))["version"] == api.get(model)["active_version"]


def test_targets_are_compared_by_their_rmse(api):
    def rows(seed, slope):
        vectors = blobs(90, seed)["vectors"]
        return {"vectors": vectors, "targets": [slope * vector[0] for vector in vectors]}

    model = api.trained(rows(0, 1))
    api.call("PUT", f"{model}/test", rows(1, 1))
    assert "its rmse" in api.train(model, rows(0, 2))["warnings"][-1]
    compared = api.get(f"{model}/compare", versions="1,2")
    before, after = (side["metrics"]["rmse"] for side in compared["versions"])
    assert compared["difference"]["value"] == pytest.approx(after - before)


def test_a_version_that_was_trained_on_the_whole_test_set_is_neither_live_nor_scored(api):
    model, test = api.trained(texts(300)), texts(100, 7)
    api.call("PUT", f"{model}/test", test)
    assert "Every test row" in api.train(model, test)["warnings"][-1]
    assert api.get(model)["active_version"] == 1
    assert "Every test row" in api.post(f"{model}/evaluate?version=2", status=409)["detail"]
    assert api.send("GET", f"{model}/compare?versions=1,2").status_code == 409


def test_a_renamed_label_is_no_other_answer(api):
    model = api.trained(texts(300))
    api.call("PUT", f"{model}/test", texts(60, 7))
    api.post(f"{model}/relabel", {"labels": {"food": "sport", "sport": "food"}})
    for pair in ("1,2", "2,1"):
        assert api.get(f"{model}/compare", versions=pair)["differing"] == 0
