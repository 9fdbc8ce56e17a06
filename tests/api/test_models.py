import pytest

from tests.samples import slow_run, texts


def test_a_model_is_created_read_listed_and_deleted(api):
    response = api.send("POST", "/v1/models", json={"name": "Life.cycle_1", "kind": "som"})
    assert (response.status_code, response.headers["Location"]) == (201, "/v1/models/Life.cycle_1")
    model = api.get("/v1/models/Life.cycle_1")
    assert (model["kind"], model["active_version"]) == ("som", None)
    assert model in api.get("/v1/models", limit=10_000)["models"]
    api.post("/v1/models", {"name": "Life.cycle_1", "kind": "art"}, 409)
    api.call("DELETE", "/v1/models/Life.cycle_1", status=204)
    assert "Life.cycle_1" in api.get("/v1/models/Life.cycle_1", 404)["detail"]


def test_lists_are_paged(api):
    for _ in range(3):
        api.create()
    everything = api.get("/v1/models", limit=10_000)
    page = api.get("/v1/models", limit=2, offset=1)
    assert (page["models"], page["total"]) == (everything["models"][1:3], everything["total"])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"kind": "perceptorn"}, "Did you mean 'perceptron'"),
        ({"params": {"epoch": 3}}, "Did you mean 'epochs'"),
        ({"params": {"epochs": 2.7}}, "'epochs' cannot be 2.7"),
        ({"params": {"epochs": True}}, "'epochs' cannot be True"),
        ({"params": {"rule": "hebb"}}, "rosenblatt"),
        ({"input": {"char_ngrams": [4, 3]}}, "char_ngrams"),
        ({"parms": {}}, "Did you mean 'params'"),
        ({"name": "../x"}, "letters"),
        ({"name": "x\n"}, "letters"),
        ({"name": "x\0"}, "letters"),
        ({"name": "import"}, "route"),
    ],
)
def test_a_bad_definition_is_refused_with_its_cause(api, body, cause):
    problem = api.post("/v1/models", {"name": "refused", "kind": "perceptron"} | body, 422)
    assert cause in problem["detail"]
    api.get("/v1/models/refused", 404)


def test_json_is_read_under_the_content_type_that_curl_sends(api):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    body = '{"name": "curled", "kind": "som", "params": {"rows": 3}}'
    assert api.post("/v1/models", status=201, data=body, headers=form)["params"] == {"rows": 3}


def test_changes_are_merged_and_null_restores_a_default(api):
    model = api.create(epochs=3, seed=5)
    changed = api.call("PATCH", model, {"params": {"seed": None, "rule": "averaged"}})
    assert changed["params"] == {"epochs": 3, "rule": "averaged"}
    api.call("PATCH", model, {"params": {"epochs": 9}, "active_version": 4}, 404)
    assert api.get(model) == changed


def test_old_versions_answer_come_back_and_can_be_deleted(api):
    model = api.trained(texts(topics=("food", "sport")))
    api.train(model, texts(topics=("sport", "travel")))
    assert [v["active"] for v in api.get(f"{model}/versions")["versions"]] == [False, True]
    assert api.results(model, text="soup and bread", version=1)[0]["label"] == "food"
    api.call("PATCH", model, {"active_version": 1})
    assert api.post(f"{model}/predict", {"text": "soup"})["version"] == 1
    api.call("DELETE", f"{model}/versions/1", status=409)
    api.call("DELETE", f"{model}/versions/2", status=204)
    api.post(f"{model}/predict", {"text": "soup", "version": 2}, 404)
    assert api.train(model)["version"] == 3


def test_a_new_model_never_gets_the_weights_of_a_deleted_namesake(api):
    model = api.trained(texts())
    old = api.get(model)
    api.results(model, text="soup")
    api.call("DELETE", model, status=204)
    assert (
        api.post("/v1/models", {"name": old["name"], "kind": "perceptron"}, 201)["id"] > old["id"]
    )
    api.post(f"{model}/predict", {"text": "soup"}, 409)
    api.train(model, {"texts": ["soup", "goal"], "labels": ["hot", "cold"]})
    assert api.results(model, text="soup")[0]["label"] == "hot"


def test_wrong_paths_and_methods_get_problem_documents(api):
    api.get("/v1/nothing", 404)
    api.get("/v1/runs/99999999999999999999", 404)
    assert "POST" in api.get("/v1/models/any/predict", 405)["detail"]
    assert "Did you mean 'limit'" in api.get("/v1/models", 422, limt=1)["detail"]


def test_a_renamed_model_keeps_everything_and_frees_its_name(api):
    old, taken = api.trained(texts()), api.create()
    lesson = {"json": {"text": "harp", "label": "music", "id": "secret"}}
    lesson["headers"] = {"Idempotency-Key": "one"}
    api.post(f"{old}/learn", **lesson)
    before, answers = api.get(old), api.results(old, text="harp")
    api.call("PATCH", old, {"name": taken.rpartition("/")[2], "description": "lost"}, 409)
    api.call("PATCH", old, {"name": "import"}, 422)
    assert api.get(old) == before
    changes = {"name": f"{before['name']}-2", "description": "Tickets \0 <b>é"}
    assert api.call("PATCH", old, changes).items() >= (changes | {"id": before["id"]}).items()
    api.post(f"{old}/predict", {"text": "harp"}, 404)
    new = f"{old}-2"
    assert api.results(new, text="harp") == answers
    assert api.post(f"{old}/learn", **lesson)["updates"] == 1
    api.post(f"{new}/forget", {"ids": ["secret"]})
    assert api.post(f"{old}/learn", **lesson)["results"] == []
    exported = api.send("GET", f"{new}/export").content
    copy = api.post(f"/v1/models/import?name={before['name']}", status=201, data=exported)
    assert copy["description"] == changes["description"]
    api.post(f"{old}/learn", **lesson)
    assert api.get(f"{old}/examples")["total"] == 0


def test_a_model_is_not_renamed_while_a_run_is_open(api):
    model, run = slow_run(api)
    assert "Wait for" in api.call("PATCH", model, {"name": "busy"}, 409)["detail"]
    assert api.call("PATCH", model, {"description": "Slow"})["description"] == "Slow"
    api.post(f"{run}/cancel")


def test_runs_are_listed_across_models_newest_first(api):
    names = [api.trained(texts()).rpartition("/")[2] for _ in range(2)]
    cancelled = api.post(f"{slow_run(api)[1]}/cancel")
    assert [run["model"] for run in api.get("/v1/runs", limit=2, offset=1)["runs"]] == names[::-1]
    assert api.get("/v1/runs", state="cancelled,failed", limit=1)["runs"] == [cancelled]
    assert api.get("/v1/runs", model=[*names, cancelled["model"]], state="succeeded")["total"] == 2
    assert "succeeded" in api.get("/v1/runs", 422, state="done")["detail"]
