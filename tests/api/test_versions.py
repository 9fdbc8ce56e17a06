import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.samples import blobs, texts
from tests.server import Server
from weightd.core.kinds import KINDS

MARKER = "xylocarpous"


def export(api, model, **options):
    response = api.send("GET", f"{model}/export", params=options)
    assert response.ok, response.text
    return response.content


def imported(api, content, name):
    api.post(f"/v1/models/import?name={name}", status=201, data=content)
    return f"/v1/models/{name}"


def stored_bytes(api):
    path = Path(api.database_url.removeprefix("sqlite:///"))
    return b"".join(file.read_bytes() for file in path.parent.glob("weightd.db*"))


def test_a_version_can_be_evaluated_before_it_goes_live(api):
    model = api.trained(texts(topics=("food", "sport")))
    api.train(model, texts(), activate=False)
    assert api.post(f"{model}/evaluate", texts())["accuracy"] < 0.7
    assert api.post(f"{model}/evaluate?version=2", texts())["accuracy"] == 1


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ({"min": {"accuracy": 0.9}}, "below 0.9"),
        ({"max": {"validation_error": 0.1}}, "above 0.1"),
        ({"keep_labels": True}, "lost the labels 'travel'"),
    ],
)
def test_a_gate_keeps_a_bad_run_from_going_live(api, gate, cause):
    model = api.trained(texts(300))
    api.call("PATCH", model, {"gate": gate})
    noise = np.random.default_rng(0).choice(["food", "sport"], 300).tolist()
    assert cause in api.train(model, texts(300) | {"labels": noise})["warnings"][-1]
    assert api.get(model)["active_version"] == 1
    api.train(model, texts(300))
    assert api.get(model)["active_version"] == 3


@pytest.mark.parametrize("brought_by", ["train", "learn", "start"])
def test_forget_leaves_no_trace(api, brought_by):
    data = texts() | {"ids": list(range(90))}
    secret = {"texts": [f"{MARKER} soup"], "labels": [MARKER], "ids": ["secret"]}
    model = api.create()
    if brought_by != "start":
        api.train(model, data)
    api.post(f"{model}/{'train?append=true&wait=60' if brought_by == 'train' else 'learn'}", secret)
    api.post(f"{model}/learn", texts(12, seed=1))
    assert MARKER.encode() in export(api, model)
    reply = api.post(f"{model}/forget", {"ids": ["secret", "other"]})
    assert (reply["forgotten"], reply["unknown_ids"], reply["state"]) == (1, ["other"], "succeeded")
    for part in ("", "/versions", "/runs", "/examples?limit=999", "/weights", "/units", "/history"):
        assert MARKER not in json.dumps(api.get(model + part))
    assert MARKER.encode() not in export(api, model, examples=True)
    if api.database_url.startswith("sqlite"):
        assert MARKER.encode() not in stored_bytes(api)
    assert api.results(model, text="soup and bread")[0]["label"] == "food"
    api.post(f"{model}/forget", {"ids": ["secret"]}, 404)


def test_forget_keeps_weights_that_were_set_by_hand(api):
    model = api.create(input={"type": "text"})
    given = {"features": ["ham", "spam"], "labels": ["no", "yes"], "weights": [[-2, 2]]}
    api.call("PUT", f"{model}/weights", given)
    for id, word in enumerate(["quokka", "parsnip"]):
        api.post(f"{model}/learn", {"text": word, "label": "yes", "id": id})
    api.post(f"{model}/forget?ids=0")
    assert api.get(f"{model}/weights")["features"] == ["ham", "spam", "parsnip"]


def test_prune_frees_old_versions_and_their_rows(api):
    model = api.trained({"texts": ["zyzzyva", "goal"], "labels": [0, 1]})
    for _ in range(3):
        api.train(model, texts())
    api.call("PATCH", model, {"active_version": 2})
    assert api.post(f"{model}/prune")["deleted"] == [1, 3]
    if api.database_url.startswith("sqlite"):
        assert b"zyzzyva" not in stored_bytes(api)
    assert api.train(model)["data"]["rows"] == 90


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('other')}/weightd.db") as server:
        yield server


@pytest.mark.parametrize(
    ("kind", "sample"),
    [(k, s) for k in KINDS for s in (texts, blobs) if (k, s) != ("rnn", blobs)],
)
def test_an_import_elsewhere_answers_and_learns_as_the_original(api, other, kind, sample):
    model, learns = api.trained(sample(), kind), kind in ("perceptron", "som", "art")
    api.post(f"{model}/learn", sample(6, seed=1), 200 if learns else 422)
    copy = imported(other, export(api, model, examples=True), model.rpartition("/")[2])
    assert other.results(copy, **sample(seed=2)) == api.results(model, **sample(seed=2))
    for server in (api, other):
        server.post(f"{model}/learn", sample(6, seed=3), 200 if learns else 422)
    assert other.get(f"{copy}/weights")["weights"] == api.get(f"{model}/weights")["weights"]
    assert other.get(f"{copy}/examples") == api.get(f"{model}/examples")


def test_numpy_alone_opens_an_export_which_has_examples_only_on_request(api):
    content = export(api, api.trained(data := texts()))
    file = np.load(io.BytesIO(content))
    assert json.loads(file["manifest"].tobytes())["format"] == 2
    assert file["network.weights"].shape[1] == 3
    assert data["texts"][0].encode() not in content


def rewritten(content, change):
    arrays = dict(np.load(io.BytesIO(content)))
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def oversized(content):
    with zipfile.ZipFile(file := io.BytesIO(content), "a") as archive:
        archive.writestr("more.npy", b"")
        archive.getinfo("more.npy").file_size = 2**31
    return file.getvalue()


@pytest.mark.parametrize(
    ("damage", "status", "cause"),
    [
        (lambda c: c[: len(c) // 2], 400, "damaged"),
        (lambda c: c[:3000] + bytes([c[3000] ^ 1]) + c[3001:], 400, "damaged"),
        (oversized, 413, "WEIGHTD_MAX_BODY_BYTES"),
        (lambda c: rewritten(c, lambda m, a: m.update(format=99)), 422, "newer"),
        (lambda c: rewritten(c, lambda m, a: a.pop("network.weights")), 422, "weights"),
        (lambda c: rewritten(c, lambda m, a: m["network"]["labels"].pop()), 422, "with 2 labels"),
        (
            lambda c: rewritten(c, lambda m, a: a.update(code=np.array([print]))),
            422,
            "plain numbers",
        ),
    ],
)
def test_a_bad_file_is_refused_and_makes_no_model(api, damage, status, cause):
    content = damage(export(api, api.trained(texts())))
    assert cause in api.post("/v1/models/import?name=bad", status=status, data=content)["detail"]
    api.get("/v1/models/bad", 404)


def test_forget_finds_a_row_that_was_undone_after_another_version_learned_it(api):
    model = api.trained(texts())
    api.post(f"{model}/learn", {"text": "quokka", "label": "food", "id": "late"})
    api.train(model, activate=False)
    api.post(f"{model}/undo")
    assert "quokka" in api.get(f"{model}/weights", version=2)["features"]
    api.post(f"{model}/forget", {"ids": ["late"]})
    assert [version["version"] for version in api.get(f"{model}/versions")["versions"]] == [1]


def test_forget_retrains_with_the_versions_own_settings_and_rows(api):
    model = api.trained(texts() | {"ids": list(range(90))})
    api.post(f"{model}/learn", {"text": "soup bread", "label": "dropped"})
    api.train(model, updates="drop", search='{"rule": ["averaged"]}')
    api.call("PATCH", model, {"params": {"rule": "gradient", "learning_rate": 1e9}})
    run = api.post(f"{model}/forget", {"ids": [1]})
    assert run["params"]["rule"] == "averaged"
    assert api.get(f"{model}/versions/{run['version']}")["labels"] == ["food", "sport", "travel"]


def test_forget_clears_labels_from_what_runs_said(api):
    rows = b"id,text,label\n1,soup,food\n2,goal,sport\n3,one,zqnote\n4,two,Zqnote\n"
    model = api.trained(rows)
    assert "zqnote" in json.dumps(api.get(f"{model}/runs"))
    api.post(f"{model}/forget", {"ids": [3, 4]})
    api.train(model)
    assert "qnote" not in json.dumps(api.get(f"{model}/runs"))


def test_learn_does_not_start_a_blank_version_beside_one_that_waits(api):
    model = api.create()
    api.train(model, texts(), activate=False)
    assert "active_version" in api.post(f"{model}/learn", texts(1), 409)["detail"]
