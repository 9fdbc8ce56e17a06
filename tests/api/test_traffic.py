"""The counts of answered rows, and captured inputs."""

import numpy as np
import pytest

from tests.samples import TOPICS, texts
from tests.server import Client, eventually
from weightd.core.labelling.drift import DriftCounts

KNOWN = ("food", "sport")


def points(api, model, rows):
    """Once every process has written its counts."""

    def complete():
        found = api.get(f"{model}/history", source="traffic")["points"]
        return sum(point["rows"] for point in found) == rows and found

    return eventually(complete, pause=0.2)


def test_all_processes_count_answers_but_keep_no_input(api):
    model = api.trained(texts(400, topics=KNOWN))
    for seed in range(1, 7):
        Client(api.url).results(model, texts=texts(50, seed, KNOWN)["texts"])
    point = points(api, model, 300)[0]
    assert (point["version"], point["label_shares"]) == (1, {"food": 0.5, "sport": 0.5})
    assert point["mean_probability"] > 0.9
    assert point["drift"] < 0.05
    api.results(model, texts=texts(300, 9)["texts"])
    assert points(api, model, 600)[-1]["drift"] > 0.1
    assert api.get(f"{model}/examples", source="pool")["total"] == 0
    assert all(
        "rows" not in it or "drift" not in it for it in api.get(f"{model}/history")["points"]
    )
    name = model.rpartition("/")[2]
    assert (
        f'weightd_traffic_rows{{model="{name}",version="1"}} 600'
        in api.send("GET", "/metrics").text
    )


def test_capture_keeps_the_newest_novel_inputs_up_to_its_bound(api):
    model = api.trained(texts(400, topics=KNOWN))
    assert api.call("PATCH", model, {"capture": {"max_rows": 60}})["capture"] == {"max_rows": 60}
    for seed in (1, 2):
        api.results(model, texts=(sent := texts(300, seed)["texts"]))
        points(api, model, 300 * seed)
    rows = api.get(f"{model}/examples", source="pool")["examples"]
    assert 55 <= len(rows) <= 60
    assert {row["text"] for row in rows} <= set(sent)
    topics = api.get(f"{model}/topics", novel=True, wait=600)["topics"]
    assert topics[0]["terms"][0]["term"] in TOPICS["travel"]
    assert len(api.get(f"{model}/suggestions", wait=600)["suggestions"]) == 20
    api.call("PATCH", model, {"capture": {"max_rows": 0}}, 422)


@pytest.mark.parametrize("seed", range(10))
def test_drift_is_quiet_until_a_fifth_of_the_rows_is_new(seed):
    random = np.random.default_rng(seed)
    ordinary, counts = random.normal(size=1000), DriftCounts()
    for _ in range(30):
        counts = counts.continued().added(random.normal(size=100), ordinary)
        assert counts.drift() < 0.05
    mixed = random.normal(size=1000) + 3 * (random.random(1000) < 0.2)
    assert counts.continued().added(mixed, ordinary).drift() > 0.08


def test_forget_reaches_waiting_captures_and_the_labels_of_deleted_versions(sqlite_api):
    api = sqlite_api
    model = api.trained(texts() | {"ids": list(range(90))})
    api.call("PATCH", model, {"capture": {"max_rows": 60}})
    api.results(model, text="soup bread", traffic=False)
    api.results(model, rows=[{"text": "soup bread"}, {"text": "zzz", "id": 5}])
    api.train(model)
    api.post(f"{model}/prune")
    api.post(f"{model}/forget", {"ids": [5]})
    api.results(model, text="goal")
    points(api, model, 3)
    api.post(f"{model}/forget", {"ids": [6]})
    assert points(api, model, 3)[0]["label_shares"] == {}
    assert api.get(f"{model}/examples", source="pool", contains="zzz")["total"] == 0
