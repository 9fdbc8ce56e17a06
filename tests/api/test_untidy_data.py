"""Equal values, bookkeeping and rows without labels, from the upload to the answers."""

import numpy as np
import pytest

from tests.samples import TOPICS, as_csv, blobs, texts


@pytest.mark.parametrize(
    ("written", "sent"),
    [(("1.0", "0.0"), (1, 0)), (("True", "FALSE"), (True, False)), (("1.50", "2.50"), (1.5, 2.5))],
)
def test_labels_are_equal_whichever_tool_wrote_them(sqlite_api, written, sent):
    api, inputs = sqlite_api, ["refund card", "app crash"]
    model = api.trained(as_csv(["text", "label"], zip(inputs, written, strict=True)))
    rows = {"texts": inputs, "labels": sent}
    assert api.post(f"{model}/evaluate", rows)["accuracy"] == 1
    assert api.post(f"{model}/learn", rows)["new_labels"] == []
    assert api.post(f"{model}/learn", {"text": "hello", "label": "01"})["new_labels"] == ["01"]


def test_ids_and_old_labels_are_found_in_any_spelling(sqlite_api):
    api = sqlite_api
    model = api.trained("id,text,label\n1.0,refund,1.0\n2.0,crash,0.0\n3.0,freeze,0.0\n")
    assert api.get(f"{model}/examples", label="0", id="2")["total"] == 1
    api.post(f"{model}/relabel?wait=60", {"labels": {"1": "billing"}})
    assert api.results(model, text="refund")[0]["label"] == "billing"
    assert api.post(f"{model}/forget", {"ids": [3], "dry_run": True})["forgotten"] == 1
    refusal = api.post(f"{model}/forget", data='{"ids": [89014103211118510720]}', status=422)
    assert "lost digits" in refusal["detail"]


@pytest.mark.parametrize("kind", ["perceptron", "som", "art", "lda"])
def test_a_category_is_found_in_any_case_and_an_unknown_one_is_named(sqlite_api, kind):
    rows = [[("Pro", "Free")[n % 2], n % 7, "ab"[n % 2]] for n in range(40)]
    model = sqlite_api.trained(as_csv(["plan", "seats", "label"], rows), kind)
    asked = [{"plan": plan, "seats": 3} for plan in ("Pro", "pro", "Pro ", "Gold")]
    *same, unknown = sqlite_api.results(model, rows=asked)
    assert same == [same[0]] * 3
    assert "unknown_values" not in same[0]
    assert (unknown["unknown_values"], unknown.get("novel", True)) == ({"plan": "Gold"}, True)


def test_words_are_found_without_their_accents(sqlite_api):
    model = sqlite_api.trained({"texts": ["sí", "ışık", "iyi"], "labels": ["yes", "light", "good"]})
    results = sqlite_api.results(model, texts=["si", "IŞIK", "İYİ"], explain=True)
    assert [result["label"] for result in results] == ["yes", "light", "good"]
    assert results[2]["explanation"]["contributions"][0]["spans"] == [[0, 3]]


@pytest.mark.parametrize("column", ["Requester id", "size"])
def test_no_id_and_no_number_far_out_overrules_the_text(sqlite_api, column):
    model = sqlite_api.trained(
        f"text,{column},label\nrefund card,1001,billing\nwrong invoice,1002,billing\n"
        "app crash,1002,tech\nfrozen screen,1003,tech\n"
    )
    (result,) = sqlite_api.results(
        model, rows=[{"text": "refund card", column: 5000}], explain=True
    )
    assert (result["label"], result["novel"]) == ("billing", column == "size")
    parts = result["explanation"]
    total = parts["bias"] + parts["rest"] + sum(c["contribution"] for c in parts["contributions"])
    assert total == pytest.approx(result["score"], abs=1e-4)


def test_a_regression_on_columns_still_extrapolates(sqlite_api):
    model = sqlite_api.trained({"vectors": [[x] for x in range(50)], "targets": list(range(50))})
    assert sqlite_api.results(model, vector=[1000])[0]["value"] == pytest.approx(1000, rel=0.05)


def test_ids_that_repeat_name_groups_and_lose_no_row(api):
    sample = blobs(90)
    rows = [[n // 3, *sample["vectors"][n], sample["labels"][n]] for n in range(90)]
    header, model = ["id", "a", "b", "c", "d", "label"], api.create()
    run = api.train(model, as_csv(header, rows))
    assert (run["data"]["rows"], run["data"]["columns"]["group"]) == (90, "id")
    api.post(f"{model}/learn", data=as_csv(header, [[0, 0, 0, 0.5, 500, "a"]]))
    assert (
        api.train(model, as_csv(header, [[1, 5, 0, 0, 900, "b"]]), append=True)["data"]["rows"]
        == 92
    )
    assert api.post(f"{model}/forget", {"ids": [0], "dry_run": True})["forgotten"] == 4


def test_an_appended_file_whose_ids_start_again_is_asked_about(api):
    def file(seed):
        sample = texts(30, seed)
        return as_csv(["id", "text", "label"], zip(range(1, 31), *sample.values(), strict=True))

    model = api.trained(file(0))
    assert "ignore=id to keep both" in api.train(model, file(1), 409, append=True)["detail"]
    assert api.train(model, file(0), append=True)["data"]["rows"] == 30
    assert api.train(model, file(1), append=True, ignore="id")["data"]["rows"] == 60
    assert api.train(model, file(2), append=True, id_column="id")["data"]["rows"] == 60


@pytest.mark.parametrize("kind", ["perceptron", "rnn", "lda"])
def test_rows_without_a_label_are_kept_and_counted(api, kind):
    rows = [*zip(*texts(30).values(), strict=True), ("late parcel", ""), ("hello", "")]
    run = api.train(model := api.create(kind), as_csv(["text", "label"], rows[::-1]))
    assert run["data"]["unlabelled"] == 2
    assert any("without a label" in warning and "2" in warning for warning in run["warnings"])
    assert api.get(f"{model}/examples")["total"] == 32
    if kind == "perceptron":
        api.post(f"{model}/learn", {"text": "late parcel", "label": "shipping"})
        assert set(api.get(f"{model}/versions/1")["labels"]) == {*TOPICS, "shipping"}
        assert api.train(model)["data"]["rows"] == 31


def test_store_codes_decide_the_label(sqlite_api):
    labels = np.random.default_rng(0).choice(["a", "b"], 201)
    rows = [[f"S{n % 201}", n % 7, labels[n % 201]] for n in range(20_100)]
    run = sqlite_api.train(sqlite_api.create(), as_csv(["store", "size", "label"], rows))
    assert run["metrics"]["accuracy"] == 1


def test_an_ignored_column_need_not_come_again(sqlite_api):
    api, model = sqlite_api, sqlite_api.create()
    api.train(model, "a,b,kind\n1,9,x\n2,9,y\n", label_column="kind", ignore="b")
    assert api.train(model, "a,kind\n1,x\n2,y\n")["data"]["columns"]["label"] == "kind"
    assert len(api.post(f"{model}/predict?ignore=b", data="a\n1\n")["results"]) == 1


def test_the_notes_name_the_encoding_and_an_option_overrides_it(sqlite_api):
    api, content = sqlite_api, "text,label\nun café très chaud,café\nla facture,reçu\n"
    for encoding, name in (("utf-16", "UTF-16"), ("cp1252", "Windows-1252")):
        run = api.train(model := api.create(), content.encode(encoding))
        assert f"The encoding was taken to be {name}." in run["data"]["notes"]
        assert api.get(f"{model}/versions/1")["labels"] == ["café", "reçu"]
    form = {"files": {"file": content.encode("cp850")}, "data": {"encoding": "cp850"}}
    assert api.post(f"{model}/evaluate", **form)["accuracy"] == 1
    assert "not in utf-8" in api.train(model, b"caf\xe9", 400, encoding="utf-8")["detail"]
    assert "is unknown" in api.train(model, content, 415, encoding="latin-9000")["detail"]


def test_notes_point_to_the_separator_and_errors_say_what_a_file_is(sqlite_api):
    api, model = sqlite_api, sqlite_api.create()
    assert "is empty" in api.train(model, b"", 409)["detail"]
    notes = api.train(model, "text,label\none,a#b\ntwo,C#\n")["data"]["notes"]
    assert any("'a#b':" in note and "label_separator" in note for note in notes)
    assert "is empty" in api.post(f"{model}/predict", data=b"", status=422)["detail"]
