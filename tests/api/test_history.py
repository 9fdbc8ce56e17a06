import csv
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest

from tests.samples import blobs
from tests.server import Client, eventually
from weightd.actions.training.history import sample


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
    places = sample(curves, np.zeros(len(curves)), most)
    assert {0, 54_321, 99_999} <= set(places)
    assert len(places) <= most


@pytest.mark.parametrize("most", [24, 25, 100, 1000])
def test_each_of_several_mingled_runs_keeps_its_ends_and_extremes(most):
    rng = np.random.default_rng(0)
    series = rng.permutation(np.repeat([0, 3, 4, 9], [20_000, 5, 300, 4000]))
    curves = rng.random((len(series), 2)) + series[:, None]
    curves[rng.random(curves.shape) < 0.1] = np.nan
    places = sample(curves, series, most)
    assert most * 0.7 < len(places) <= most
    assert set(np.flatnonzero(series == 3)) <= set(places)
    for run in (0, 4, 9):
        own = np.flatnonzero(series == run)
        wanted = [0, -1, *np.nanargmax(curves[own], 0), *np.nanargmin(curves[own], 0)]
        assert set(own[wanted]) <= set(places)


def test_more_runs_than_points_and_curves_of_gaps_are_sampled():
    places = sample(np.full((500, 2), np.nan), np.arange(500) // 5, 10)
    assert (len(places), places[0], places[-1]) == (10, 0, 499)


def test_a_cursor_gives_each_point_once_while_runs_and_lessons_write(api):
    model = api.trained(blobs())
    seen, cursor = [], 0

    def poll():
        nonlocal cursor
        reply = api.get(f"{model}/history", after=cursor)
        seen.extend(reply["points"])
        cursor = reply["cursor"]

    def teach(seed):
        Client(api.url).post(f"{model}/learn", blobs(3, seed))

    runs = [api.post(f"{model}/train", status=202)["id"] for _ in range(3)]
    with ThreadPoolExecutor(4) as pool:
        lessons = [pool.submit(teach, seed) for seed in range(20)]
        eventually(lambda: poll() or all(lesson.done() for lesson in lessons))
    for run in runs:
        api.get(f"/v1/runs/{run}", wait=600)
    poll()
    assert seen == api.get(f"{model}/history")["points"]
    assert sum(point["run"] is None for point in seen) == 20
    table = api.send("GET", f"{model}/history?format=csv&after={cursor}")
    assert (len(table.text.splitlines()), table.headers["History-Cursor"]) == (1, str(cursor))


def test_trials_of_a_vigilance_leave_no_points(api):
    model = api.trained(blobs(), "art")
    points = api.get(f"{model}/history")["points"]
    assert [point["step"] for point in points] == list(range(1, len(points) + 1))
    assert points[0]["moved"] == 90
