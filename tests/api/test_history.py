import csv
from datetime import datetime

import numpy as np
import pytest

from service.actions.history import sample
from tests.samples import blobs


@pytest.fixture
def model(api):
    model = api.trained(blobs(), "som", epochs=30)
    api.train(model)
    return model


def test_points_are_filtered_by_run_source_and_time(api, model):
    points = api.get(f"{model}/history")["points"]
    assert len(points) == 60
    assert api.get(f"{model}/history", run=points[-1]["run"])["points"] == points[30:]
    assert api.get(f"{model}/history", source="update")["total"] == 0
    time = points[30]["time"]
    milliseconds = round(datetime.fromisoformat(time).timestamp() * 1000)
    for start in (time, milliseconds):
        assert api.get(f"{model}/history", **{"from": start})["points"] == points[30:]
    assert api.get(f"{model}/history", to=points[29]["time"])["points"] == points[:30]
    assert "ISO 8601" in api.get(f"{model}/history", 422, to="yesterday")["detail"]
    api.get(f"{api.create()}/history", 404, run=points[0]["run"])


def test_sampling_says_so_and_keeps_the_ends(api, model):
    points = api.get(f"{model}/history")["points"]
    some = api.get(f"{model}/history", max_points=10)
    assert (some["sampled"], some["total"]) == (True, 60)
    assert len(some["points"]) <= 10
    assert (some["points"][0], some["points"][-1]) == (points[0], points[-1])
    assert not api.get(f"{model}/history", max_points=60)["sampled"]


def test_csv_holds_the_same_points(api, model):
    rows = list(csv.DictReader(api.send("GET", f"{model}/history?format=csv").text.splitlines()))
    points = api.get(f"{model}/history")["points"]
    assert [float(row["error"]) for row in rows] == [point["error"] for point in points]


@pytest.mark.parametrize("most", [3, 10, 1000])
def test_one_spike_in_many_points_survives_sampling(most):
    curves = np.random.default_rng(0).random((100_000, 2))
    curves[:, 1] = np.nan
    curves[54_321, 0] = 9
    places = sample(curves, most)
    assert {0, 54_321, 99_999} <= set(places)
    assert len(places) <= most
