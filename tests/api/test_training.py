import gzip

import pytest

from tests.samples import as_csv, blobs, slow_run, texts
from tests.server import Client, eventually

TEXTS = texts()
CSV = as_csv(["text", "label"], zip(TEXTS["texts"], TEXTS["labels"], strict=True))


def test_a_run_is_accepted_at_once_and_can_be_followed(api):
    model = api.create()
    response = api.send("POST", f"{model}/train", json=TEXTS)
    assert response.status_code == 202
    run = api.get(response.headers["Location"], wait=60)
    assert (run["state"], run["progress"], run["version"], run["error"]) == (
        "succeeded",
        1,
        1,
        None,
    )
    assert run["data"]["rows"] == 90
    assert api.get(f"{model}/runs")["runs"] == [run]
    api.post(f"/v1/runs/{run['id']}/cancel", status=409)


@pytest.mark.parametrize(
    "request_",
    [
        {"data": CSV, "headers": {"Content-Type": "text/csv"}},
        {"data": CSV, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"data": gzip.compress(CSV), "headers": {"Content-Encoding": "gzip"}},
        {"files": {"file": ("rows.csv", CSV)}},
        {"json": {"rows": [{"text": t, "label": y} for t, y in zip(*TEXTS.values(), strict=True)]}},
    ],
    ids=["csv", "untyped", "gzip", "multipart", "rows"],
)
def test_every_kind_of_body_gives_the_same_weights(api, request_):
    model = api.create()
    api.post(f"{model}/train?wait=60", **request_)
    expected = api.get(f"{api.trained(TEXTS)}/weights")
    assert api.get(f"{model}/weights")["weights"] == expected["weights"]


def test_data_replaces_joins_or_reuses_the_training_set(api):
    model = api.trained(texts(40, topics=("food", "sport")))
    assert api.train(model, texts(20, topics=("travel",)), append=True)["data"]["rows"] == 60
    assert api.results(model, text="hotel and flight")[0]["label"] == "travel"
    assert api.train(model)["data"]["rows"] == 60
    assert api.train(model, texts(30))["data"]["rows"] == 30
    assert api.train(model)["data"]["rows"] == 30


@pytest.mark.parametrize(
    ("data", "status", "cause"),
    [
        (None, 409, "no stored examples"),
        ({"texts": [], "labels": []}, 422, "no rows"),
        (b"text,label\n", 422, "no rows"),
        ({"texts": ["a", "b"], "labels": ["x", "x"]}, 422, "label"),
        ({"texts": ["a", "b"]}, 422, "label"),
        ({"texts": ["a", "b"], "labels": ["x"]}, 422, "2 rows but 1 labels"),
        ({"texts": ["a", 2], "labels": ["x", "y"]}, 422, "Row 2"),
        ({"vectors": [[1, 2], [3]], "labels": ["x", "y"]}, 422, "Row 2 has 1 values"),
        ({"vectors": [[1, 2], [3, "x"]], "labels": ["x", "y"]}, 422, "Row 2, column 2"),
        (b"a,b,label\n1,2,x\n3,y\n", 422, "Row 2 (line 3) has 2 cells"),
        (b"a,b,label\n1,2,x\n3,inf,y\n", 422, "Row 2, column 'b'"),
        (b'{"vectors": [[1], [NaN]], "labels": [0, 1]}', 400, "not valid JSON"),
        (b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n1 0 obj", 415, "application/pdf"),
        (TEXTS | {"wiat": 1}, 422, "Did you mean 'wait'"),
    ],
)
def test_data_that_cannot_train_is_refused_and_changes_nothing(api, data, status, cause):
    model = api.create()
    before = api.get(model)
    assert cause in api.train(model, data, status)["detail"]
    assert (api.get(model), api.get(f"{model}/runs")["total"]) == (before, 0)


def test_a_diverging_run_fails_and_the_old_version_stays(api):
    model = api.trained(blobs(), input={"scale": "none"})
    params = {"rule": "gradient", "loss": "squared", "learning_rate": 1000, "epochs": 50}
    api.call("PATCH", model, {"params": params})
    problem = api.train(model, status=422)
    assert "learning_rate" in problem["detail"]
    assert problem["run"]["state"] == "failed"
    assert api.get(model)["active_version"] == 1
    assert "NaN" not in api.send("GET", f"{model}/history").text


def test_history_grows_during_a_run_until_it_is_cancelled(api):
    model, run = slow_run(api)
    eventually(lambda: api.get(f"{model}/history")["total"] > 1)
    assert api.get(run)["state"] == "running"
    assert api.train(api.create(), TEXTS)["state"] == "succeeded"
    assert api.post(f"{run}/cancel")["state"] == "cancelled"
    assert api.get(f"{model}/versions")["total"] == 0


@pytest.mark.parametrize("ending", ["delete", "cancel"])
def test_deleting_a_model_or_cancelling_ends_its_run(api, ending):
    model, run = slow_run(api)
    eventually(lambda: api.get(run)["progress"] > 0)
    if ending == "delete":
        api.call("DELETE", model, status=204)
        api.get(run, 404)
    else:
        assert api.post(f"{run}/cancel")["state"] == "cancelled"
    # The trainer writes this line once its work on the run has returned.
    eventually(lambda: f"Run {run.rpartition('/')[2]} was cancelled, deleted" in api.log(), 30)


def test_a_choice_made_during_a_run_keeps_its_place(api):
    blockers = [slow_run(api)[1] for _ in range(3)]
    model = api.create()
    run = api.post(f"{model}/train", blobs(), 202)
    api.call("PUT", f"{model}/weights", {"features": ["a"], "weights": [[1]]})
    for blocker in blockers:
        api.post(f"{blocker}/cancel")
    run = api.get(f"/v1/runs/{run['id']}", wait=60)
    assert (run["version"], api.get(model)["active_version"]) == (2, 1)
    assert "not active" in run["warnings"][-1]


def test_every_web_process_answers_from_the_new_version(api):
    model = api.create()
    for version in (1, 2):
        api.train(model, TEXTS)
        answers = [Client(api.url).post(f"{model}/predict", {"text": "soup"}) for _ in range(12)]
        assert {answer["version"] for answer in answers} == {version}


def test_ignored_labels_and_ids_are_neither_used_nor_stored(api):
    model = api.create("art")
    rows = [{"id": 1, "a": a, "label": "x"} for a in range(9)]
    assert api.train(model, {"rows": rows}, ignore="label,id")["data"]["rows"] == 9
    assert "label" not in api.results(model, vector=[1])[0]
    assert api.get(f"{model}/examples")["examples"][0] == {"_number": 0, "a": 0}


def test_of_two_rows_with_one_id_the_later_counts(api):
    model = api.trained(TEXTS | {"ids": list(range(90))})
    run = api.train(model, {"texts": ["tea"], "labels": ["drink"], "ids": ["7"]}, append=True)
    assert run["data"]["rows"] == 90
    assert any("overrules: 1" in warning for warning in run["warnings"])


def test_a_search_keeps_the_best_trial_and_each_trials_history(api):
    model = api.create(validation=0.3)
    search = {"max_features": [1, 1000], "rule": ["margin", "averaged"]}
    run = api.train(model, texts(300) | {"search": search})
    (best,) = [trial for trial in run["trials"] if trial["best"]]
    assert best["validation_error"] == min(trial["validation_error"] for trial in run["trials"])
    assert best["settings"]["max_features"] == run["input"]["max_features"] == 1000
    starts = [p["trial"] for p in api.get(f"{model}/history")["points"] if p["epoch"] == 1]
    assert (starts, api.get(f"{model}/versions")["total"]) == ([1, 2, 3, 4], 1)


def test_a_trial_that_diverges_does_not_end_the_search(api):
    model = api.create(input={"scale": "none"}, rule="gradient", loss="squared", epochs=50)
    run = api.train(model, blobs(), search='[{"learning_rate": 1000}, {"learning_rate": 1e-7}]')
    assert [("failure" in trial, trial["best"]) for trial in run["trials"]] == [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("search", "status", "cause"),
    [
        ({"epoch": [1]}, 422, "Did you mean 'epochs'"),
        ({"epochs": 3}, 422, "lists"),
        ({"seed": [1, 2]}, 422, "one split"),
        ({"epochs": list(range(1, 200))}, 413, "WEIGHTD_MAX_TRIALS"),
    ],
)
def test_a_bad_search_is_refused(api, search, status, cause):
    assert cause in api.train(api.create(), TEXTS | {"search": search}, status)["detail"]


@pytest.mark.parametrize("kind", ["som", "art"])
def test_kinds_that_answer_in_the_users_units_refuse_spectral_filters(api, kind):
    assert "`snv`" in api.train(api.create(kind, {"snv": True}), blobs(), 422)["detail"]
