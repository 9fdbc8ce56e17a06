"""Finding, relabelling and forgetting stored rows."""

import sqlite3
from contextlib import closing

import pytest

from tests.api.test_versions import MARKER, export, imported, stored_bytes
from tests.faults import slow
from tests.samples import blobs, texts
from tests.server import Server, eventually

DATA = texts() | {"ids": list(range(100, 190))}


def found(api, model, **filters):
    return api.get(f"{model}/examples", limit=1000, **filters)["examples"]


def labels_of(api, model):
    number = api.get(model)["active_version"]
    return sorted(api.get(f"{model}/versions/{number}")["labels"])


def test_rows_are_found_by_id_label_text_and_chance(api):
    model = api.trained(DATA)
    api.post(f"{model}/learn", {"text": "A Violin, 50%", "label": "food"})
    assert [row["_number"] for row in found(api, model, id=[103, 105])] == [3, 5]
    assert len(found(api, model, label="food")) == 31
    assert [row["_number"] for row in found(api, model, contains="violin, 50%")] == [90]
    assert found(api, model, contains="violin", source="train") == []
    page = api.get(f"{model}/examples", label="sport", sample=5, seed=1)
    assert (page["total"], [row["label"] for row in page["examples"]]) == (30, ["sport"] * 5)
    assert page == api.get(f"{model}/examples", label="sport", sample=5, seed=1)
    assert page != api.get(f"{model}/examples", label="sport", sample=5, seed=2)
    assert "no cluster" in api.get(f"{model}/examples", 422, cluster=0)["detail"]


@pytest.mark.parametrize(("kind", "key"), [("som", "unit"), ("som", "cluster"), ("art", "unit")])
def test_a_unit_or_a_cluster_leads_to_its_rows(api, kind, key):
    model = api.trained(blobs(), kind)
    places = [result[key] for result in api.results(model, "winner", **blobs())]
    numbers = [row["_number"] for row in found(api, model, **{key: places[0]})]
    assert numbers == [row for row, place in enumerate(places) if place == places[0]]


def test_forget_by_number_leaves_the_other_numbers_as_they_are(api):
    model = api.trained(DATA)
    before = found(api, model)
    dry = api.post(f"{model}/forget?numbers=2,999&ids=104&dry_run=true")
    assert (dry["forgotten"], dry["unknown_numbers"], dry["deleted_versions"]) == (2, [999], [1])
    assert (dry["examples"], found(api, model)) == ([before[2], before[4]], before)
    assert api.post(f"{model}/forget?numbers=2&ids=104")["erasure"] == "done"
    assert found(api, model) == [row for row in before if row["_number"] not in (2, 4)]
    assert "`ids` or the `numbers`" in api.post(f"{model}/forget", {}, 422)["detail"]


def test_forgetting_the_only_row_of_a_weighted_label_leaves_a_model_that_answers(api):
    data = DATA | {"labels": ["rare", *DATA["labels"][1:]]}
    model = api.trained(data, class_weight={"rare": 5, "food": 2})
    assert api.post(f"{model}/forget", {"ids": [100]})["state"] == "succeeded"
    assert api.results(model, text="soup")[0]["label"] == "food"
    assert api.train(model)["params"]["class_weight"] == {"food": 2}


def test_forget_says_so_when_too_few_rows_remain(api):
    model = api.trained({"texts": ["soup", "goal"], "labels": ["a", "b"]})
    reply = api.post(f"{model}/forget", {"numbers": [0]})
    assert (reply["state"], reply["erasure"], api.get(model)["active_version"]) == (
        "failed",
        "done",
        None,
    )


@slow
def test_an_erasure_that_a_reader_holds_up_is_pending_and_ends_by_itself(tmp_path):
    with Server(f"sqlite:///{tmp_path}/weightd.db") as server:
        model = server.trained(DATA | {"texts": [MARKER, *DATA["texts"][1:]]})
        with closing(sqlite3.connect(tmp_path / "weightd.db")) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM models")
            assert server.post(f"{model}/forget", {"ids": [100]}, 202)["erasure"] == "pending"
            server.post(f"{model}/learn", texts(1))
        eventually(lambda: MARKER.encode() not in stored_bytes(server), pause=0.2)


def test_relabel_renames_merges_and_retires_everywhere(api):
    model = api.trained(DATA, class_weight={"food": 2, "travel": 3})
    api.post(f"{model}/learn", {"texts": ["violin", "rocket"], "labels": ["music", "space"]})
    api.call("PUT", f"{model}/test", texts(30, 1))
    renamed = {"food": "meal", "music": "sport", "travel": None}
    run = api.post(f"{model}/relabel", {"labels": renamed})
    assert (run["state"], run["metrics"]["measured_rows"]) == ("succeeded", 20)
    assert labels_of(api, model) == ["meal", "space", "sport"]
    assert api.get(model)["params"] == {"class_weight": {"meal": 2}}
    assert api.results(model, text="violin")[0]["label"] == "sport"
    assert {row["label"] for row in api.get(f"{model}/test")["examples"]} == {"meal", "sport"}
    assert (len(found(api, model)), len(found(api, model, source="pool"))) == (62, 30)

    copy = imported(api, export(api, model, examples=True), f"copy-{run['id']}")
    assert found(api, copy) == found(api, model)
    api.post(f"{model}/learn", {"text": "tea", "label": "food"})
    assert "'food'" in api.train(model)["warnings"][-1]
    assert labels_of(api, model) == ["food", "meal", "space", "sport"]


def test_a_rollback_takes_a_relabelling_back(api):
    model = api.trained(DATA)
    api.post(f"{model}/relabel", {"labels": {"food": "sport", "sport": "food"}})
    assert api.results(model, text="soup")[0]["label"] == "sport"
    api.call("PATCH", model, {"active_version": 1})
    assert [row["label"] for row in found(api, model)] == DATA["labels"]


def test_relabel_passes_a_gate_that_keeps_labels_and_works_on_lists(api):
    model = api.trained(DATA | {"labels": [[label, "all"] for label in DATA["labels"]]})
    api.call("PATCH", model, {"gate": {"keep_labels": True}})
    api.post(f"{model}/relabel", {"labels": {"food": "all", "travel": None}})
    assert labels_of(api, model) == ["all", "sport"]
    assert [row["label"] for row in found(api, model)[:3]] == [["all"], ["sport", "all"], ["all"]]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"fod": "meal"}, "Did you mean 'food'"),
        ({"food": " "}, "blank"),
        ({"food": "sport", "travel": "sport"}, "two labels"),
        ({"food": ["a"]}, "labels"),
    ],
)
def test_a_bad_relabelling_changes_nothing(api, labels, cause):
    model = api.trained(DATA)
    before = api.get(model)
    assert cause in api.post(f"{model}/relabel", {"labels": labels}, 422)["detail"]
    assert api.get(model) == before


def test_a_run_warns_of_labels_that_only_taught_rows_have(api):
    model = api.trained(DATA)
    api.post(f"{model}/learn", {"text": "tea", "label": "food"})
    renamed = DATA | {"labels": [label.replace("food", "meal") for label in DATA["labels"]]}
    assert "Only taught rows have the labels 'food'" in api.train(model, renamed)["warnings"][-1]
    assert api.post(f"{model}/relabel", {"labels": {"food": "meal"}})["warnings"] == []
    assert labels_of(api, model) == ["meal", "sport", "travel"]


def test_a_body_cannot_switch_off_the_dry_run_of_the_query_string(api):
    model, body = api.trained(DATA), {"numbers": [0], "dry_run": False}
    assert "'dry_run'" in api.post(f"{model}/forget?dry_run=true", body, 422)["detail"]
    assert len(found(api, model)) == 90


def test_relabel_does_not_put_an_inactive_versions_upload_live(api):
    model = api.trained(DATA)
    api.train(model, texts(60, 1), activate=False)
    refusal = api.post(f"{model}/relabel", {"labels": {"food": "meals"}}, 409)
    assert "`active_version`" in refusal["detail"]


def test_forgotten_labels_leave_the_relabellings_and_a_replaced_test_set_leaves_the_file(tmp_path):
    with Server(f"sqlite:///{tmp_path}/weightd.db") as server:
        model = server.trained(DATA)
        server.post(f"{model}/learn", {"text": "hello", "label": f"{MARKER}a", "id": 1})
        for labels in ({f"{MARKER}a": f"{MARKER}b", "food": "meals"}, {f"{MARKER}b": "sport"}):
            server.post(f"{model}/relabel", {"labels": labels})
        assert server.post(f"{model}/forget", {"ids": [1]})["erasure"] == "done"
        assert labels_of(server, model) == ["meals", "sport", "travel"]
        for text in (MARKER, "soup"):
            server.call("PUT", f"{model}/test", {"text": text, "label": "meals"})
        assert not any(MARKER.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_version_with_undone_lessons_is_not_exported(api):
    model = api.trained(DATA)
    api.train(model)
    api.post(f"{model}/learn", {"text": "hello", "label": "greeting"})
    api.call("PATCH", model, {"active_version": 1})
    api.post(f"{model}/undo")
    assert api.send("GET", f"{model}/export?version=2").status_code == 409


def test_a_copy_splits_labels_as_the_original_does(api):
    model = api.create()
    rows = "".join(f"w{row % 2} x{row % 3},a{row % 2}#b{row % 3}\n" for row in range(60))
    api.train(model, f"text,label\n{rows}", label_separator="#")
    content = api.send("GET", f"{model}/export?examples=true").content
    api.post("/v1/models/import?name=separated", status=201, data=content)
    api.train(copy := "/v1/models/separated", "text,label\nw1 x1 z,a1#b1\n", append=True)
    assert labels_of(api, copy) == labels_of(api, model)
