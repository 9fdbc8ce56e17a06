"""The labelling loop: the pool, suggestions, topics and suspects."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.samples import TOPICS, as_csv, blobs, texts
from tests.server import Client, eventually

ROWS = texts(300)
TRUTH = dict(zip(ROWS["texts"], ROWS["labels"], strict=True))
POOL = {"texts": list(TRUTH)}


def pooled(api, data=POOL, **settings):
    model = api.create(**settings)
    api.post(f"{model}/pool", data)
    return model


def suggested(api, model, **options):
    return api.get(f"{model}/suggestions", wait=600, **options)["suggestions"]


def in_pool(api, model, **options):
    return api.get(f"{model}/examples", source="pool", limit=1000, **options)["examples"]


def teach(api, model, rows, answer=lambda row: {"label": TRUTH[row["text"]]}):
    reply = api.post(f"{model}/learn", {"rows": [row | answer(row) for row in rows]})
    assert reply["warnings"] == []
    return reply


def settled(api, model):
    """The model's runs, once none is open."""

    def ended():
        runs = api.get(f"{model}/runs")["runs"]
        return all(run["finished"] for run in runs) and [runs]

    return eventually(ended)[0]


def test_a_pile_of_texts_becomes_a_measured_classifier_without_train(api):
    model = pooled(api)
    first = suggested(api, model, limit=6)
    assert {(row["_guess"], row["_why"]) for row in first} == {(None, "typical")}
    assert {TRUTH[row["text"]] for row in first} == set(TOPICS)
    teach(api, model, first)
    seen = list(first)
    for _ in range(9):
        teach(api, model, rows := suggested(api, model))
        seen += rows
    assert len({row["text"] for row in seen}) == len(seen) == 186
    assert [row["_why"] for row in seen].count("random") == 18
    assert {row["_why"] for row in rows} == {"unsure", "random"}
    assert len(in_pool(api, model)) == len(TRUTH) - len(seen)
    runs = settled(api, model)
    assert {(run["task"], run["state"]) for run in runs} == {("refit", "succeeded")}
    assert [version["version"] for version in api.get(f"{model}/versions")["versions"]] == [1]
    assert api.post(f"{model}/evaluate", texts(seed=1))["accuracy"] > 0.97
    assert api.get(f"{model}/examples")["total"] == len(seen)


def test_undo_returns_rows_to_the_pool_also_after_a_refit(api):
    model = pooled(api)
    teach(api, model, suggested(api, model, limit=30))
    before = api.results(model, texts=POOL["texts"][:20])
    teach(api, model, rows := suggested(api, model, labeller="a"))
    assert settled(api, model)[0]["version"] == 1
    api.post(f"{model}/undo", params={"wait": 600})
    assert api.results(model, texts=POOL["texts"][:20]) == before
    assert {row["text"] for row in rows} <= {row["text"] for row in in_pool(api, model)}
    again = suggested(api, model, labeller="a")
    assert {row["text"] for row in again} == {row["text"] for row in rows}


def test_people_who_label_at_once_get_different_rows(api):
    model = pooled(api)
    with ThreadPoolExecutor(6) as threads:
        lists = list(threads.map(lambda _: suggested(Client(api.url), model), range(6)))
    assert len({row["_number"] for rows in lists for row in rows}) == 120
    own = suggested(api, model, labeller="a")
    assert suggested(api, model, labeller="a") == own


def test_a_skipped_row_stays_in_the_pool_but_is_not_suggested(api):
    model = pooled(api, {"texts": POOL["texts"][:3]})
    api.post(f"{model}/skip", {"numbers": [1]}, 204)
    assert sorted(row["_number"] for row in suggested(api, model)) == [0, 2]
    assert len(in_pool(api, model)) == 3
    api.post(f"{model}/skip", {"numbers": [1], "undo": True}, 204)
    assert [row["_number"] for row in suggested(api, model)] == [1]
    assert "7" in api.post(f"{model}/skip", {"numbers": [7]}, 404)["detail"]


def test_suggestions_go_through_a_spreadsheet(sqlite_api):
    pile = ["- soup", "@coach hello", "'=1+1 goal", "'tis a hotel", "left blank"]
    model = pooled(sqlite_api, {"texts": pile})
    content = sqlite_api.send("GET", f"{model}/suggestions?format=csv&wait=600").text
    header, *rows = csv.reader(io.StringIO(content))
    filled = [[*row, "" if "left blank" in row else row[0]] for row in rows]
    reply = sqlite_api.post(f"{model}/learn", data=as_csv([*header, "label"], filled))
    assert "stay in the pool" in reply["warnings"][0]
    assert [row["text"] for row in in_pool(sqlite_api, model)] == ["left blank"]


def test_a_file_that_is_sent_again_adds_only_its_new_rows(sqlite_api):
    model = pooled(sqlite_api, {"texts": ["soup", "soup", "goal"]})
    for added in (1, 0):
        assert sqlite_api.post(f"{model}/pool", {"texts": ["goal", "visa"]})["rows"] == added
    assert len(in_pool(sqlite_api, model)) == 4


def test_forget_and_undo_repair_a_version_whose_refit_is_open(api):
    model = api.create()
    api.post(f"{model}/learn", texts(20))
    api.post(f"{model}/learn", {"text": "violin", "label": "music"})
    api.post(f"{model}/learn", texts(600, 1))
    api.post(f"{model}/undo", params={"update": 2, "version": 1})
    assert api.results(model, text="violin")[0]["label"] != "music"
    api.post(f"{model}/undo", status=409, params={"version": 2})
    api.post(f"{model}/learn", texts(600, 2))
    assert api.post(f"{model}/forget", {"numbers": [0]})["version"] == 2
    api.post(f"{model}/learn", texts(600, 3))
    api.call("PATCH", model, {"name": (name := f"{model.rpartition('/')[2]}-renamed")})
    assert {run["state"] for run in settled(api, f"/v1/models/{name}")} == {"succeeded"}


def test_weights_that_were_set_are_not_refitted(sqlite_api):
    api, model = sqlite_api, sqlite_api.create()
    api.post(f"{model}/learn", texts(30))
    api.call("PUT", f"{model}/weights", api.get(f"{model}/weights") | {"bias": [1000, 0, 0]})
    api.post(f"{model}/learn", texts(9, 1))
    assert settled(api, model) == []


@pytest.mark.parametrize("label", [None, "retired"])
def test_forget_finds_the_lesson_of_an_uploaded_row_of_the_pool(sqlite_api, label):
    api, data = sqlite_api, texts()
    model = api.trained({"texts": ["zz soup", *data["texts"]], "labels": [label, *data["labels"]]})
    if label:
        api.post(f"{model}/relabel", {"labels": {label: None}})
    api.post(f"{model}/learn", {"text": "zz soup", "label": "food"})
    assert api.post(f"{model}/forget", {"numbers": [0]})["forgotten"] == 1
    assert api.get(f"{model}/examples", contains="zz")["total"] == 0


@pytest.mark.parametrize("answers", ["label", "labels", "target"])
def test_tables_with_any_kind_of_answer(sqlite_api, answers):
    api, data = sqlite_api, blobs(300)
    model = pooled(api, {"vectors": data["vectors"]})
    labels = data["labels"]
    truth = {
        "label": labels,
        "labels": [[label, "x"] if label != "a" else [label] for label in labels],
        "target": [row[0] + row[1] / 10 for row in data["vectors"]],
    }[answers]
    for limit in (1, 20, 20, 20):
        rows = suggested(api, model, limit=limit)
        teach(api, model, rows, lambda row: {answers: truth[row["_number"]]})
    assert {run["state"] for run in settled(api, model)} == {"succeeded"}
    for row in suggested(api, model):
        guess, wanted = row["_guess"], truth[row["_number"]]
        if answers == "target":
            assert guess == pytest.approx(wanted, abs=0.5)
        else:
            assert sorted(guess) == sorted(wanted)
    topics = api.get(f"{model}/topics", wait=600)["topics"]
    assert len(topics) == 3
    assert all(topic["terms"] and topic["examples"] for topic in topics)


def test_the_pool_has_the_blank_rows_of_uploads_and_those_of_retired_labels(api):
    labels = [*list(TRUTH.values())[:90], *[None] * (len(TRUTH) - 90)]
    model = api.trained(POOL | {"labels": labels})
    assert len(in_pool(api, model)) == len(TRUTH) - 90
    api.post(f"{model}/relabel", {"labels": {"food": None}}, params={"wait": 600})
    assert len(in_pool(api, model)) == len(TRUTH) - 60
    assert len(suggested(api, model)) == 20
    api.call("DELETE", f"{model}/pool", status=204)
    assert in_pool(api, model) == suggested(api, model) == []
    assert api.get(f"{model}/topics", wait=600)["topics"] == []


def test_forget_erases_a_row_of_the_pool_with_its_lesson(api):
    secret = "soup with zzsecretzz"
    model = pooled(api, {"texts": [secret, *POOL["texts"]]})
    teach(api, model, suggested(api, model, limit=40), lambda row: {"label": row["text"][0]})
    api.post(f"{model}/learn", {"texts": [secret], "labels": ["food"]})
    api.get(f"{model}/topics", wait=600)
    api.post(f"{model}/forget", {"numbers": [0]}, params={"wait": 600})
    assert api.get(f"{model}/examples", contains="zzsecret")["total"] == 0
    assert in_pool(api, model, contains="zzsecret") == []
    assert secret not in [row["text"] for row in suggested(api, model, limit=1000)]


def test_an_export_has_the_pool_and_what_was_skipped(api):
    model = pooled(api)
    teach(api, model, suggested(api, model, limit=40))
    skipped = in_pool(api, model)[0]["_number"]
    api.post(f"{model}/skip", {"numbers": [skipped]}, 204)
    content = api.send("GET", f"{model}/export?examples=true").content
    name = f"{model.rpartition('/')[2]}-copy"
    api.post("/v1/models/import", status=201, data=content, params={"name": name})
    assert in_pool(api, f"{model}-copy") == in_pool(api, model)
    assert skipped not in [row["_number"] for row in suggested(api, f"{model}-copy", limit=1000)]


def test_topics_have_their_words_and_rows(api):
    model = pooled(api)
    topics = api.get(f"{model}/topics", count=3, wait=600)["topics"]
    assert sum(topic["size"] for topic in topics) == len(TRUTH)
    for topic in topics:
        (label,) = {TRUTH[row["text"]] for row in topic["examples"]}
        assert topic["terms"][0]["term"] in TOPICS[label]
        assert len(in_pool(api, model, topic=topic["topic"])) == topic["size"]
    assert api.get(f"{model}/runs")["runs"] == []
    token = api.get(f"{model}/topics", count=3)["token"]
    assert in_pool(api, model, topic=0, token=token)
    api.get(f"{model}/topics", count=5, wait=600)
    api.get(f"{model}/examples", 409, topic=0, token=token)


def test_novel_topics_are_those_without_a_label(api):
    model = api.trained(texts(200, topics=("food", "sport")))
    api.post(f"{model}/pool", texts(300, seed=1))
    topics = api.get(f"{model}/topics", novel=True, wait=600)["topics"]
    assert topics[0]["terms"][0]["term"] in TOPICS["travel"]
    api.get(f"{pooled(api)}/topics", 409, novel=True)


def test_suspects_leave_the_list_when_mended_or_confirmed(api):
    labels, flipped = list(TRUTH.values()), [3, 40, 77]
    for row in flipped:
        labels[row] = "food" if labels[row] != "food" else "sport"
    model = api.trained(POOL | {"labels": labels})

    def suspects():
        return api.get(f"{model}/suspects", wait=600)["suspects"]

    mended, confirmed, left = suspects()[:3]
    assert sorted(row["_number"] for row in (mended, confirmed, left)) == flipped
    assert mended["_guess"] == TRUTH[mended["text"]] != mended["label"]
    teach(api, model, [mended])
    teach(api, model, [confirmed], lambda row: {})
    assert suspects()[0] == left
    api.train(model)
    assert not {mended["text"], confirmed["text"]} & {row["text"] for row in suspects()}


def test_a_call_that_does_not_wait_names_its_run(sqlite_api):
    model = pooled(sqlite_api)
    run = sqlite_api.get(f"{model}/topics", 202, wait=0)
    sqlite_api.get(f"/v1/runs/{run['id']}", wait=600)
    assert sqlite_api.get(f"{model}/topics", run=run["id"], wait=0)["topics"]


def test_wrong_uses_name_their_cause(sqlite_api):
    api, model = sqlite_api, pooled(sqlite_api)
    assert "keeps no answers" in api.post(f"{model}/pool", texts(3))["warnings"][0]
    assert "text" in api.post(f"{model}/pool", {"vectors": np.eye(2).tolist()}, 422)["detail"]
    assert "`topics` first" in api.get(f"{model}/examples", 409, topic=0)["detail"]
    assert api.get(f"{model}/suspects", wait=600)["suspects"] == []
    assert "perceptron" in api.get(f"{api.trained(blobs(), 'som')}/suspects", 422)["detail"]
