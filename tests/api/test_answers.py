import io

import numpy as np
import pytest

from tests.samples import as_csv, blobs, texts
from weightd.core.kinds import KINDS

EGGS = {
    "features": ["green", "egg", "ham", "spam"],
    "labels": ["no", "yes"],
    "weights": [[0.12, -0.16, 0.03, -0.18]],
    "bias": [0.07],
}


def test_the_worked_example(api):
    model = api.create(input={"type": "text"})
    api.call("PUT", f"{model}/weights", EGGS)
    (result,) = api.results(model, text="green egg egg ham ham ham spam spam spam spam")
    assert (result["score"], result["label"]) == (-0.76, "no")
    stored = api.get(f"{model}/weights")
    assert {key: stored[key] for key in EGGS} == EGGS


@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
@pytest.mark.parametrize("sample", [texts, blobs])
def test_the_main_job(api, kind, sample):
    model = api.trained(sample(), kind)
    fresh = sample(30, seed=1)
    answer = api.post(f"{model}/predict", fresh | {"ids": list(range(30))})
    assert (answer["version"], answer["updates"]) == (1, 0)
    assert [result["id"] for result in answer["results"]] == list(range(30))
    right = np.mean(
        [r["label"] == y for r, y in zip(answer["results"], fresh["labels"], strict=True)]
    )
    assert api.post(f"{model}/evaluate", fresh)["accuracy"] == pytest.approx(right)
    assert right > 0.8
    units = api.get(f"{model}/units")["total"]
    assert all(0 <= result["unit"] < units for result in api.results(model, "winner", **fresh))
    assert api.get(f"{model}/weights")["shape"][0] == units
    points = api.get(f"{model}/history")["points"]
    assert [point["step"] for point in points] == list(range(1, len(points) + 1))


@pytest.mark.parametrize("kind", KINDS)
def test_an_untrained_model_says_so(api, kind):
    assert "not trained" in api.post(f"{api.create(kind)}/predict", {"text": "a"}, 409)["detail"]


def test_labels_come_back_as_they_were_sent(api):
    labels = [1, "01", "NA", "null", "nul\0", True, 2.5]
    words = ["apple", "brick", "cloud", "dozen", "empty", "fjord", "gusts"]
    model = api.trained({"texts": words, "labels": labels})
    answers = [result["label"] for result in api.results(model, texts=words)]
    assert list(map(repr, answers)) == list(map(repr, labels))


def test_columns_are_matched_by_name(api):
    data = blobs()
    rows = [[*vector, label] for vector, label in zip(*data.values(), strict=True)]
    model = api.trained(as_csv(["a", "b", "c", "d", "label"], rows), "som")
    a, b, c, d = data["vectors"][0]
    expected = api.results(model, vector=[a, b, c, d])
    assert api.results(model, rows=[{"d": d, "C": c, "b": b, "a": a, "more": 1}]) == expected
    assert api.results(model, vector=[d, c, b, a], columns=["d", "c", "b", "a"]) == expected
    problem = api.post(f"{model}/predict", {"rows": [{"a": a, "b": b, "c": c}]}, 422)
    assert "column 'd'" in problem["detail"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"vector": [1, 2, 3]}, "takes 4 numbers"),
        ({"vector": [1, 2, 3, 4, 5]}, "these rows have 5"),
        ({"vector": [1, 2, 3, 1e300]}, "Row 1, column 'x3'"),
        ({"text": "words"}, "not text"),
        ({"vector": [1, 2, 3, 4], "topk": 2}, "Did you mean 'top_k'"),
        ({"vectr": [1, 2, 3, 4]}, "Did you mean 'vector'"),
        ({}, "no data"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(api, data, cause):
    assert cause in api.post(f"{api.trained(blobs())}/predict", data, 422)["detail"]


def test_weights_come_in_slices_or_as_npz(api):
    model = api.trained(texts())
    whole = api.get(f"{model}/weights")
    part = api.get(f"{model}/weights", offset=3, limit=4, unit_offset=1, unit_limit=1)
    assert part["weights"] == [whole["weights"][1][3:7]]
    assert (part["features"], part["labels"]) == (whole["features"][3:7], ["sport"])
    assert (part["next_offset"], whole["next_offset"]) == (7, None)
    arrays = np.load(io.BytesIO(api.send("GET", f"{model}/weights?format=npz").content))
    np.testing.assert_allclose(arrays["weights"], whole["weights"], rtol=1e-6)
    assert arrays["features"].tolist() == whole["features"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights": [[1, 2]]}, "4 features"),
        ({"weights": [[1, 2, 3, None]]}, "column 4"),
        ({"bias": [1, 2]}, "bias"),
        ({"features": ["a", "b", "c", "a"]}, "'a' is listed 2 times"),
        ({"labels": ["a", "b", "c"]}, "labels"),
    ],
)
def test_bad_weights_make_no_version(api, change, cause):
    model = api.create(input={"type": "text"})
    assert cause in api.call("PUT", f"{model}/weights", EGGS | change, 422)["detail"]
    assert api.get(f"{model}/versions")["total"] == 0


def test_results_as_csv_keep_formulas_as_text(api):
    model = api.trained({"texts": ["soup", "goal"], "labels": ["=1+1", "-3"]})
    table = api.send("POST", f"{model}/predict?format=csv", json={"texts": ["soup", "goal"]}).text
    assert [line.split(",")[0] for line in table.splitlines()] == ["label", "'=1+1", "-3"]


@pytest.mark.parametrize("kind", ["perceptron", "som", "art"])
def test_weights_that_were_read_can_be_put_back(api, kind):
    data = blobs() if kind == "perceptron" else {"vectors": blobs()["vectors"]}
    model = api.trained(data, kind, {"scale": "none"} if kind == "som" else None)
    before = [result["unit"] for result in api.results(model, "winner", **data)]
    assert api.call("PUT", f"{model}/weights", api.get(f"{model}/weights"))["version"] == 2
    assert [result["unit"] for result in api.results(model, "winner", **data)] == before
    api.call("PUT", f"{model}/weights", api.get(f"{model}/weights", limit=1), 422)


def test_a_spreadsheets_booleans_are_jsons(api):
    model = api.trained(b"paid,days,label\n" + b"TRUE,1,ship\nFALSE,1,hold\nFALSE,2,hold\n" * 5)
    assert api.results(model, rows=[{"paid": True, "days": 2}])[0]["label"] == "ship"


def test_an_empty_file_does_not_retrain_on_the_stored_rows(api):
    model = api.trained(blobs())
    assert "empty" in api.post(f"{model}/train", status=422, files={"file": b""})["detail"]
