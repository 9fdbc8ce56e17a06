import pytest

from tests.samples import as_csv, blobs, slow_run, texts
from tests.server import Client

MISTAKE = "soup bread cheese dinner"


def label_of(api, model, text, **options):
    return api.results(model, text=text, **options)[0]["label"]


def teach(api, model, text, label, status=200, **more):
    return api.post(f"{model}/learn", {"text": text, "label": label, **more}, status)


def weights(api, model):
    found = api.get(f"{model}/weights")
    return [found.get(key) for key in ("features", "weights", "labels", "bias")]


def test_a_lesson_shows_in_the_next_answer_of_every_process(api):
    model = api.trained(texts())
    reply = teach(api, model, "violin concerto", "music", id="row-1")
    assert (reply["version"], reply["updates"], reply["error"]) == (1, 1, 1)
    assert (reply["results"][0]["id"], reply["results"][0]["learned"]) == ("row-1", True)
    assert reply["results"][0]["label"] != "music"
    for _ in range(8):
        answer = Client(api.url).post(f"{model}/predict", {"texts": ["violin", "soup and bread"]})
        assert [result["label"] for result in answer["results"]] == ["music", "food"]
    (point,) = api.get(f"{model}/history", source="update")["points"]
    assert (point["run"], point["step"], point["error"]) == (None, 1, 1)


@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
@pytest.mark.parametrize("sample", [texts, blobs])
def test_every_main_kind_starts_and_goes_on_by_learning(api, kind, sample):
    model = api.create(kind)
    for seed in (1, 2, 3):
        assert api.post(f"{model}/learn", sample(30, seed))["updates"] == seed
    assert api.post(f"{model}/evaluate", sample(30, 4))["accuracy"] > 0.7
    assert api.train(model)["data"]["rows"] == 90


def test_a_refused_lesson_changes_nothing(api):
    model = api.trained(texts())
    before = api.get(model)
    assert (
        "Did you mean 'food'"
        in teach(api, model, "soup", "fod", 422, new_labels="reject")["detail"]
    )
    assert "label" in api.post(f"{model}/learn", {"text": "soup"}, 422)["detail"]
    assert (api.get(model), api.get(f"{model}/examples", source="learn")["total"]) == (before, 0)


@pytest.mark.parametrize("kind", ["som", "art"])
def test_a_monitor_can_skip_novel_rows(api, kind):
    vectors = blobs()["vectors"]
    model = api.trained({"vectors": vectors}, kind)
    reply = api.post(f"{model}/learn?novel=skip", {"vectors": [vectors[0], [500, 500, 500, 500]]})
    assert [result["learned"] for result in reply["results"]] == [True, False]
    assert api.get(f"{model}/examples", source="learn")["total"] == 1
    assert api.results(model, vector=[500] * 4)[0]["novel"]


def test_an_idempotency_key_makes_retries_safe(api):
    model = api.create()
    key = {"headers": {"Idempotency-Key": "first"}}
    runs = [api.post(f"{model}/train?wait=60&append=true", texts(), **key) for _ in range(2)]
    assert runs[0] == runs[1]
    key = {"headers": {"Idempotency-Key": "second"}}
    replies = [api.post(f"{model}/learn", texts(3), **key) for _ in range(2)]
    assert replies[0] == replies[1]
    api.post(f"{model}/learn", texts(4), 422, **key)
    assert api.get(f"{model}/examples")["total"] == 93


def test_a_correction_outlives_a_fresh_export_that_repeats_the_mistake(api):
    data = texts()
    rows = [*zip(range(90), *data.values(), strict=True), (90, MISTAKE, "food")]
    model = api.trained(as_csv(["id", "text", "label"], rows))
    teach(api, model, MISTAKE, "sport", id=90)
    assert label_of(api, model, MISTAKE) == "sport"
    api.train(model, as_csv(["id", "Body", "label"], rows))
    assert label_of(api, model, MISTAKE) == "sport"
    api.train(model, updates="drop")
    assert label_of(api, model, MISTAKE) == "food"


def test_a_correction_sent_during_a_run_reaches_its_version(api):
    model = api.trained(texts())
    blockers = [slow_run(api)[1] for _ in range(3)]
    run = api.post(f"{model}/train", texts(seed=1), 202)
    teach(api, model, "violin concerto", "music")
    for blocker in blockers:
        api.post(f"{blocker}/cancel")
    assert api.get(f"/v1/runs/{run['id']}", wait=60)["state"] == "succeeded"
    answer = api.post(f"{model}/predict", {"text": "violin concerto"})
    assert (answer["version"], answer["updates"], answer["results"][0]["label"]) == (2, 1, "music")


@pytest.mark.parametrize(("updates", "taught"), [("keep", True), ("drop", False)])
def test_a_version_catches_up_when_it_is_rolled_back_to(api, updates, taught):
    model = api.trained(texts())
    api.train(model)
    teach(api, model, "violin concerto", "music")
    api.call("PATCH", model, {"active_version": 1}, params={"updates": updates})
    assert (label_of(api, model, "violin concerto") == "music") is taught


def test_undo_restores_the_weights_and_drops_the_rows(api):
    model = api.trained(texts())
    states = [weights(api, model)]
    for word in ("violin", "rocket", "tulip"):
        teach(api, model, word, word)
        states.append(weights(api, model))
    assert api.post(f"{model}/undo")["updates"] == 2
    assert weights(api, model) == states[2]
    api.post(f"{model}/undo", {"to": 3}, 409)
    api.post(f"{model}/undo", {"to": 0})
    assert weights(api, model) == states[0]
    api.post(f"{model}/undo", status=409)
    assert api.train(model)["data"]["rows"] == 90


def test_examples_are_listed_in_pages_and_train_the_same_model_again(api):
    data = texts() | {"ids": list(range(90))}
    model = api.trained(data)
    for form in ("csv", "jsonl"):
        copy = api.trained(api.send("GET", f"{model}/examples?format={form}").content)
        assert weights(api, copy) == weights(api, model)
    teach(api, model, "violin", "music")
    page = api.get(f"{model}/examples", offset=89, limit=5)
    last = {"_number": 89, "id": 89, "text": data["texts"][89], "label": data["labels"][89]}
    assert (page["total"], page["examples"]) == (
        91,
        [last, {"_number": 90, "text": "violin", "label": "music"}],
    )
