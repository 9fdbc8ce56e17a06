"""A model's `defaults`, thresholds, novelty, and the figures by which users choose them."""

import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.samples import blobs, texts
from weightd.core.kinds import KINDS


def overlapping(count=600, seed=0):
    """Three groups that overlap, of which one is rare."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, count, p=[0.5, 0.44, 0.06])
    vectors = rng.normal(size=(count, 3)) + 1.5 * np.eye(3)[codes]
    return {"vectors": vectors.tolist(), "labels": [("a", "b", "rare")[code] for code in codes]}


NEW = overlapping(400, seed=1)


def of_label(metrics, label="rare"):
    return next(it for it in metrics["per_label"] if it["label"] == label)


def probabilities(results, label="rare"):
    return np.array(
        [next(t["probability"] for t in r["top"] if t["label"] == label) for r in results]
    )


def set_defaults(api, model, status=200, **defaults):
    return api.call("PATCH", model, {"defaults": defaults}, status)


@pytest.mark.parametrize("kind", ["perceptron", "lda"])
@pytest.mark.parametrize("least", [0.2, 0.6])
def test_a_label_wins_from_its_threshold_as_its_curve_says(sqlite_api, kind, least):
    api, model = sqlite_api, sqlite_api.trained(overlapping(), kind)
    results = api.results(model, vectors=NEW["vectors"], thresholds={"rare": least})
    rare, truth = probabilities(results), np.array(NEW["labels"]) == "rare"
    assert [r["label"] == "rare" for r in results] == (rare >= least).tolist()
    assert None not in [r["label"] for r in results]
    plain = of_label(api.post(f"{model}/evaluate", NEW))
    moved = of_label(api.post(f"{model}/evaluate", NEW | {"thresholds": {"rare": least}}))
    point = {"threshold": least, "precision": moved["precision"], "recall": moved["recall"]}
    assert point in [it | {"precision": it["precision"] or 0} for it in plain["curve"]]
    assert plain["roc_auc"] == pytest.approx(roc_auc_score(truth, rare), abs=1e-3)
    assert plain["average_precision"] == pytest.approx(
        average_precision_score(truth, rare), abs=2e-3
    )


def test_defaults_apply_at_once_everywhere_and_a_call_overrides_them(api):
    model, word = api.trained(texts()), "soup goal"
    (plain,) = api.results(model, text=word)
    second = plain["top"][1]["label"]
    assert set_defaults(api, model, thresholds={second: 0.0}, top_k=1)["defaults"]["top_k"] == 1
    name = model.rpartition("/")[2]
    tensor = {"name": "text", "datatype": "BYTES", "shape": [1], "data": [word]}
    outputs = api.post(f"/v2/models/{name}/infer", {"inputs": [tensor]})["outputs"]
    for _ in range(4):
        (result,) = api.results(model, text=word, explain=True)
        assert (result["label"], len(result["top"])) == (second, 1)
    parts = result["explanation"]
    total = parts["bias"] + parts["rest"] + sum(it["contribution"] for it in parts["contributions"])
    assert total == pytest.approx(result["score"], abs=1e-5)
    assert outputs[0]["data"] == [second]
    assert api.post(f"{model}/hf", {"inputs": word})[0][0]["label"] == second
    assert api.post(f"{model}/evaluate", {"text": word, "label": second})["accuracy"] == 1
    assert api.results(model, text=word, thresholds={})[0]["label"] == plain["label"]
    copy = api.post(
        f"/v1/models/import?name={name}-copy",
        None,
        201,
        data=api.send("GET", f"{model}/export").content,
    )
    assert copy["defaults"] == {"thresholds": {second: 0.0}, "top_k": 1}
    assert set_defaults(api, model, thresholds=None)["defaults"] == {"top_k": 1}
    assert api.call("PATCH", model, {"defaults": None})["defaults"] == {}
    query = {"thresholds": json.dumps({second: 0})}
    assert (
        api.post(f"{model}/predict", {"text": word}, params=query)["results"][0]["label"] == second
    )


def test_mistaken_defaults_are_refused(sqlite_api):
    api, model = sqlite_api, sqlite_api.trained(texts())
    assert "'food'" in set_defaults(api, model, 422, thresholds={"fod": 0.2})["detail"]
    assert "top_k" in set_defaults(api, model, 422, topk=1)["detail"]
    set_defaults(api, model, 422, thresholds={"food": 20})
    api.post(f"{model}/predict", {"text": "soup", "thresholds": {"fod": 0.2}}, 422)
    assert "stored values" in set_defaults(api, api.create("som"), 422, fill=True)["detail"]
    assert api.get(model)["defaults"] == {}


def test_thresholds_and_gates_follow_a_relabelling_and_its_rollback(api):
    model = api.trained(texts())
    settings = {
        "defaults": {"thresholds": {"food": 0.3}},
        "gate": {"labels": {"food": {"recall": 0.5}}},
    }
    api.call("PATCH", model, settings)
    api.post(f"{model}/relabel", {"labels": {"food": "sport", "sport": "meals"}})
    assert api.get(model)["active_version"] == 2
    for version, name in ((2, "sport"), (1, "food"), (2, "sport")):
        now = api.call("PATCH", model, {"active_version": version})
        assert (now["defaults"]["thresholds"], list(now["gate"]["labels"])) == ({name: 0.3}, [name])


def test_thresholds_of_lists_and_their_figures(sqlite_api):
    api, data = sqlite_api, overlapping()
    model = api.trained(data | {"labels": [[label] for label in data["labels"]]})
    results = api.results(model, vectors=NEW["vectors"], thresholds={"rare": 0.1})
    assert ["rare" in r["labels"] for r in results] == (probabilities(results) >= 0.1).tolist()
    metrics = api.post(f"{model}/evaluate", NEW | {"labels": [[it] for it in NEW["labels"]]})
    assert metrics["calibration_error"] < 0.1
    assert metrics["coverage"][0]["accuracy"] < metrics["coverage"][6]["accuracy"]
    worst = metrics["mistakes"][0]
    assert worst["labels"] == [NEW["labels"][worst["row"] - 1]] != worst["predicted"]
    assert of_label(metrics)["roc_auc"] > 0.8


def test_targets_list_their_worst_rows(sqlite_api):
    vectors = blobs()["vectors"]
    targets = [row[0] for row in vectors]
    model = sqlite_api.trained({"vectors": vectors, "targets": targets})
    targets[40] += 100
    worst = sqlite_api.post(f"{model}/evaluate", {"vectors": vectors, "targets": targets})[
        "mistakes"
    ][0]
    assert (worst["row"], worst["error"]) == (41, pytest.approx(-100, abs=1))


def test_a_gate_bounds_one_label_under_the_models_thresholds(sqlite_api):
    api, model = sqlite_api, sqlite_api.trained(overlapping())
    api.call("PATCH", model, {"gate": {"labels": {"rare": {"recall": 0.8}}}})
    assert "recall of 'rare'" in api.train(model)["warnings"][-1]
    set_defaults(api, model, thresholds={"rare": 0.02})
    run = api.train(model)
    assert api.get(model)["active_version"] == run["version"] == 3
    assert "per_label" not in run["metrics"]
    api.call("PATCH", model, {"gate": {"labels": {"rar": {"recall": 0.8}}}})
    assert "no label 'rar'" in api.train(model)["warnings"][-1]
    for bounds in ({"recal": 0.8}, {"recall": 80}):
        api.call("PATCH", model, {"gate": {"labels": {"rare": bounds}}}, 422)


def test_a_search_picks_by_the_metric_that_is_named(sqlite_api):
    api, model = sqlite_api, sqlite_api.create()
    search = {"search": {"class_weight": [None, {"rare": 3}, {"rare": 100}]}}
    trials = api.train(model, overlapping() | search, search_metric="macro_f1")["trials"]
    assert max(trials, key=lambda trial: trial["macro_f1"])["best"]
    trials = api.train(model, search, search_metric="calibration_error")["trials"]
    assert min(trials, key=lambda trial: trial["calibration_error"])["best"]
    assert "macro_f1" in api.train(model, search, 422, search_metric="macro-f1")["detail"]
    assert "no 'rmse'" in api.train(model, search, 422, search_metric="rmse")["detail"]
    api.train(model, None, 422, search_metric="macro_f1")


def test_a_rare_label_gets_its_share_of_the_probability(sqlite_api):
    model, new = sqlite_api.trained(overlapping(900), cost=0.01), overlapping(3000, seed=2)
    for it in sqlite_api.post(f"{model}/evaluate", new)["per_label"]:
        assert 0.7 < it["mean_probability"] / (it["support"] / 3000) < 1.4


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_a_novelty_whose_threshold_moves(sqlite_api, kind):
    api, sample = sqlite_api, texts if kind == "rnn" else overlapping
    model, (key, rows) = api.trained(sample(600), kind), next(iter(sample(500, 1).items()))
    results = api.results(model, **{key: rows})
    assert [r["novel"] for r in results] == [r["novelty"] > 1 for r in results]
    set_defaults(api, model, novelty_rate=0.25)
    moved = api.results(model, **{key: rows})
    assert [r["novelty"] for r in moved] == [r["novelty"] for r in results]
    share = np.mean([r["novel"] for r in moved])
    assert 0.12 < share < 0.4
    assert api.post(f"{model}/evaluate", sample(500, 1))["novel_share"] == share
    if kind != "rnn":
        far, further = api.results(model, vectors=[[90, 0, 0], [900, 0, 0]])
        assert 1 < far["novelty"] < further["novelty"]


def test_a_version_that_cannot_follow_a_novelty_rate_says_so(sqlite_api):
    model = sqlite_api.trained(texts(6))
    reply = sqlite_api.post(f"{model}/predict", {"text": "soup", "novelty_rate": 0.2})
    assert "novelty_rate" in reply["warnings"][0]


@pytest.mark.parametrize("kind", ["perceptron", "pls", "som"])
def test_a_row_with_hardly_any_cell_is_novel(sqlite_api, kind):
    vectors = np.random.default_rng(0).normal(size=(60, 20))
    model = sqlite_api.trained(
        {"vectors": vectors.tolist(), "targets": vectors[:, 0].tolist()}, kind
    )
    half, one = sqlite_api.results(model, vectors=[[0, None] * 10, [0, *[None] * 19]])
    assert (half["novel"], one["novel"]) == (False, True)


@pytest.mark.parametrize("kind", ["perceptron", "rnn"])
def test_punctuation_and_stop_words_alone_are_no_evidence(sqlite_api, kind):
    data = texts(300)
    data["texts"] = [text + "?" * (row % 3 == 0) for row, text in enumerate(data["texts"])]
    *idle, known = sqlite_api.results(
        sqlite_api.trained(data, kind), texts=["zzqx?", "?!", "the", "The zzqx?", "the soup?"]
    )
    assert {(r["label"], r["novel"]) for r in idle} == {(None, True)}
    assert known["label"] == "food"


def test_texts_that_are_all_signs_keep_their_answers(sqlite_api):
    model = sqlite_api.trained({"texts": [":)", ":(", "fine", "awful"] * 9, "labels": [1, 0] * 18})
    assert [r["label"] for r in sqlite_api.results(model, texts=[":))", ":(("])] == [1, 0]


def test_a_stop_word_counts_where_training_texts_are_that_word_alone(sqlite_api):
    data = texts(600)
    data = {"texts": [*data["texts"], "today", "Today!"], "labels": [*data["labels"], "now", "now"]}
    results = sqlite_api.results(sqlite_api.trained(data), texts=["today.", "the."])
    assert [result["label"] for result in results] == ["now", None]


def test_a_lesson_makes_a_stop_word_count(sqlite_api):
    model = sqlite_api.trained(texts(300))
    sqlite_api.post(f"{model}/learn", {"texts": ["very", "very very"], "labels": ["much"] * 2})
    assert sqlite_api.results(model, text="very?")[0]["label"] is not None
    sqlite_api.post(f"{model}/undo")
    assert sqlite_api.results(model, text="very?")[0]["label"] is None


@pytest.mark.parametrize("new", ["sport", None])
def test_a_rollback_finds_the_thresholds_of_a_merged_or_retired_label(sqlite_api, new):
    api, model = sqlite_api, sqlite_api.trained(texts())
    defaults = set_defaults(api, model, thresholds={"food": 0.05, "sport": 0.9})["defaults"]
    assert "'food'" in api.post(f"{model}/relabel", {"labels": {"food": new}})["warnings"][-1]
    assert api.call("PATCH", model, {"active_version": 1})["defaults"] == defaults


@pytest.mark.parametrize("kind", ["som", "art"])
def test_unknown_words_make_a_text_novel_and_not_near(sqlite_api, kind):
    model = sqlite_api.trained(texts(300), kind)
    usual, odd = sqlite_api.results(model, texts=["the soup and my bread", "asdf qwer zxcv soup"])
    assert (usual["novel"], odd["novel"]) == (False, True)
