"""Answers to rows that a version has not learned, and the results of stored rows."""

import numpy as np
import pytest

from tests.samples import blobs, texts


def validation(api, model, status=200):
    return api.get(f"{model}/validation", status, wait=600)


def test_every_stored_row_is_measured_unseen_and_mistakes_lead_to_their_rows(api):
    data = texts(1200)
    data["labels"][0], data["labels"][4] = "sport", "alone"
    model = api.trained(data)
    api.get(f"{model}/examples", 409, mistakes=True)
    found = validation(api, model)
    assert (found["measured_on"], found["rows"]) == ("cross_validation", 1200)
    assert found["accuracy"] == pytest.approx(1198 / 1200)
    assert [it["label"] for it in found["per_label"]] == ["alone", "food", "sport", "travel"]
    rows = api.get(f"{model}/examples", mistakes=True)["examples"]
    assert {row["_number"]: row["_guess"] for row in rows} == {0: "food", 4: "sport"}
    cell = api.get(f"{model}/examples", label="sport", guess="food")["examples"]
    assert cell == [row for row in rows if row["_number"] == 0]
    api.call("PUT", f"{model}/test", {"texts": ["soup", "goal"], "labels": ["food", "food"]})
    found = validation(api, model)
    assert (found["measured_on"], found["accuracy"]) == ("test", 0.5)
    assert [row["text"] for row in api.get(f"{model}/examples", mistakes=True)["examples"]] == [
        "goal"
    ]


def test_the_worst_targets_come_first(sqlite_api):
    vectors = blobs()["vectors"]
    targets = [row[0] + 9 * (place == 7) for place, row in enumerate(vectors)]
    model = sqlite_api.trained({"vectors": vectors, "targets": targets})
    points = validation(sqlite_api, model)["points"]
    assert sorted(point["targets"][0] for point in points) == pytest.approx(sorted(targets))
    assert sqlite_api.get(f"{model}/examples", mistakes=True)["examples"][0]["_number"] == 7


def test_a_sample_of_results_keeps_the_outliers(sqlite_api):
    api, vectors = sqlite_api, np.array(blobs(600)["vectors"])
    vectors[555, 2] += 3
    model = api.trained({"vectors": vectors.tolist()}, "pca", components=2)
    assert "neither labels" in validation(api, model, 409)["detail"]
    found = api.get(f"{model}/results", sample=5)
    novel = [result["_number"] for result in found["results"] if result["novel"]]
    assert (found["total"], found["novel"]) == (600, len(novel))
    assert 555 in novel
    assert len(found["results"]) <= 5 + len(novel)
    assert [row["_number"] for row in api.get(f"{model}/examples", novel=True)["examples"]] == novel
    assert api.get(f"{model}/examples", number="3,555")["total"] == 2


@pytest.mark.parametrize("kind", ["som", "art"])
def test_units_can_keep_only_telling_columns(sqlite_api, kind):
    vectors = [[0, row[0], 0] for row in blobs()["vectors"]]
    model = sqlite_api.trained({"vectors": vectors}, kind)
    whole = sqlite_api.get(f"{model}/units")["units"][0]["prototype"]
    brief = sqlite_api.get(f"{model}/units", columns=1, column="x2")["units"][0]["prototype"]
    assert list(brief.items()) == [(name, whole[name]) for name in ("x2", "x1")]
    assert "x9" in sqlite_api.get(f"{model}/units", 422, column="x9")["detail"]
