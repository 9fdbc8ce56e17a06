"""Lessons as people really give them: wrong ones, sloppy ones, and ones that they take back."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.samples import blobs, texts
from tests.server import Client


def teach(api, model, text, label, status=200, **more):
    return api.post(f"{model}/learn", {"text": text, "label": label, **more}, status)


def taught(api, model, *words):
    return [result["taught"] for result in api.results(model, texts=list(words))]


@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
def test_a_lesson_against_all_its_neighbours_stays_and_harms_none(api, kind):
    model, (vector, *others) = api.trained(blobs(), kind), blobs()["vectors"]
    api.post(f"{model}/learn", {"vector": vector, "label": "emperor"})
    api.post(f"{model}/learn", blobs(3, 1))
    for _ in range(2):
        first, second = api.results(model, vectors=[vector, others[2]])
        assert (first["label"], first["taught"]) == ("emperor", True)
        assert (second["label"], second["taught"]) == ("a", False)
        assert api.post(f"{model}/evaluate", blobs(300, 2))["accuracy"] >= 0.95
        api.train(model)


@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
def test_a_taught_target_is_answered_exactly(api, kind):
    vectors = blobs()["vectors"]
    model = api.trained({"vectors": vectors, "targets": [vector[0] for vector in vectors]}, kind)
    api.post(f"{model}/learn", {"vector": vectors[0], "target": 12.25})
    (result,) = api.results(model, vector=vectors[0])
    assert (result["value"], result["taught"]) == (12.25, True)


def test_a_taught_answer_is_certain_everywhere(api):
    model = api.trained(texts())
    teach(api, model, "soup bread cheese", "sport")
    (result,) = api.results(model, text="soup bread cheese", min_probability=0.99)
    assert (result["label"], result["probability"], "reason" in result) == ("sport", 1, False)
    (scores,) = api.post(f"{model}/hf", {"inputs": "soup bread cheese"})
    assert [(it["label"], it["score"]) for it in scores[:2]] == [("sport", 1), ("food", 0)]


def test_a_row_that_its_id_replaces_is_no_longer_looked_up(api):
    model = api.trained(texts())
    teach(api, model, "violin", "food", id=1)
    teach(api, model, "cello", "food", id=1)
    assert taught(api, model, "violin", "cello") == [False, True]


def test_one_empty_list_of_labels_changes_only_similar_texts(api):
    data, vague = texts(300), ["the new", "my new", "was very", "and today"]
    model = api.trained(data | {"labels": [[label] for label in data["labels"]]})
    api.post(f"{model}/learn", {"texts": ["violin"], "labels": [[]]})
    for _ in range(2):
        assert [len(r["labels"]) > 0 for r in api.results(model, texts=[*vague, "violin"])] == [
            *[True] * 4,
            False,
        ]
        api.train(model)


def test_sloppy_labels_are_trimmed_or_refused(api):
    model = api.trained(texts())
    teach(api, model, "tea", "food ")
    assert "looks like 'food'" in teach(api, model, "tea", "Food", 422)["detail"]
    assert "blank" in teach(api, model, "tea", "   ", 422)["detail"]
    twins = {"texts": ["violin", "cello"], "labels": ["new label", "New_Label"]}
    assert "Row 2" in api.post(f"{model}/learn", twins, 422)["detail"]
    assert api.get(f"{model}/versions/1")["labels"] == ["food", "sport", "travel"]
    teach(api, model, "tea", "Food", new_labels="accept")
    assert api.get(f"{model}/versions/1")["labels"][-1] == "Food"


def test_a_map_that_is_taught_rows_without_their_targets_keeps_the_targets(api):
    vectors = blobs()["vectors"]
    model = api.trained({"vectors": vectors, "targets": list(range(90))}, "som")
    api.post(f"{model}/learn", {"vectors": vectors})
    run = api.train(model)
    assert run["data"]["rows"] == 180
    assert all(result["value"] is not None for result in api.results(model, vectors=vectors))


def test_a_taught_label_counts_in_the_list_and_at_the_gate(api):
    model = api.trained(texts())
    teach(api, model, "violin", "music")
    (version,) = api.get(f"{model}/versions")["versions"]
    assert (version["labels"][-1], version["units"]) == ("music", 4)
    assert version["features"] == api.get(f"{model}/weights")["shape"][1]
    api.call("PATCH", model, {"gate": {"keep_labels": True}})
    assert "lost the labels 'music'" in api.train(model, updates="drop")["warnings"][-1]
    api.post(f"{model}/undo")
    assert api.get(f"{model}/versions/1")["units"] == 3


@pytest.mark.parametrize("later", [2, 300])
def test_any_one_update_can_be_undone_and_the_others_keep_their_numbers(api, later):
    model = api.trained(texts())
    for word in ("violin", "rocket", "tulip"):
        teach(api, model, word, word)
    api.post(f"{model}/learn", texts(later, 1))
    reply = api.post(f"{model}/undo", {"update": 2})
    assert (reply["version"], reply["updates"], "run" in reply) == (1, 4, later > 256)
    assert taught(api, model, "violin", "rocket", "tulip") == [True, False, True]
    assert "rocket" not in api.get(f"{model}/versions/1")["labels"]
    assert "undone" in api.post(f"{model}/undo", {"update": 2}, 409)["detail"]
    api.post(f"{model}/undo", {"update": 3})
    assert taught(api, model, "violin", "rocket", "tulip") == [True, False, False]
    assert api.post(f"{model}/undo")["updates"] == 1


def test_an_undone_lesson_does_not_come_back_with_a_rollback(api):
    model = api.trained(texts())
    api.train(model)
    teach(api, model, "violin", "music")
    api.call("PATCH", model, {"active_version": 1})
    api.post(f"{model}/undo")
    api.call("PATCH", model, {"active_version": 2})
    assert taught(api, model, "violin") == [False]


def test_undoing_the_lesson_that_started_a_model_says_what_is_left(api):
    model = api.create()
    teach(api, model, "violin", "music")
    assert api.post(f"{model}/undo")["version"] is None
    assert api.get(model)["active_version"] is None
    for word in ("violin", "rocket"):
        teach(api, model, word, word)
    reply = api.post(f"{model}/undo", {"update": 1})
    assert api.get(f"{model}/versions/{reply['version']}")["labels"] == ["rocket"]


def test_many_lessons_are_caught_up_on_at_once_and_can_still_be_undone_one_by_one(api):
    model = api.trained(texts())
    api.train(model)
    for seed in range(1, 81):
        api.post(f"{model}/learn", texts(4, seed))
    changed = api.call("PATCH", model, {"active_version": 1})
    assert (changed["active_version"], changed["run"]["task"]) == (1, "activate")
    assert api.get(f"{model}/versions/1")["updates"] == 80
    assert api.post(f"{model}/undo")["updates"] == 79
    assert api.post(f"{model}/undo", {"to": 10})["updates"] == 10
    assert taught(api, model, texts(4, 10)["texts"][0], texts(4, 11)["texts"][0]) == [True, False]
    assert api.get(f"{model}/examples", source="learn")["total"] == 40


def test_an_export_during_lessons_has_learned_every_row_that_it_holds(api):
    model = api.trained(texts())

    def lessons():
        client = Client(api.url)
        for seed in range(1, 60):
            client.post(f"{model}/learn", texts(1, seed))

    with ThreadPoolExecutor(1) as pool:
        teaching = pool.submit(lessons)
        while not teaching.done():
            file = np.load(io.BytesIO(api.send("GET", f"{model}/export?examples=true").content))
            parts = range(len(json.loads(file["manifest"].tobytes())["examples"]))
            held = np.concatenate([file[f"examples.{part}.example"] for part in parts])
            assert held.tolist() == file["learned_from"].tolist()
        teaching.result()


def test_an_undo_that_leaves_too_few_rows_says_so_and_keeps_the_rest(api):
    model = api.create()
    for rows in (blobs(6), blobs(1, 2)):
        api.post(f"{model}/learn", rows)
    reply = api.post(f"{model}/undo?update=1")
    assert (reply["version"], reply["run"]["state"]) == (None, "failed")
    assert api.post(f"{model}/learn", blobs(6, 3))["updates"] == 2


def test_a_lesson_with_too_many_targets_is_refused(api):
    vectors = blobs(30)["vectors"]
    model = api.trained({"vectors": vectors, "targets": [sum(row) for row in vectors]})
    refusal = api.post(f"{model}/learn", {"vectors": vectors[:1], "targets": [[1, 2]]}, 422)
    assert "rows have more" in refusal["detail"]
