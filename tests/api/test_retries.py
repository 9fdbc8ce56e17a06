"""Every call that changes something honours `Idempotency-Key`."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from tests.faults import slow
from tests.samples import slow_run, texts
from tests.server import Client, Server, eventually


def twice(api, method, path, between=lambda: None, **request):
    """The first reply. The repeat must be answered alike."""
    request["headers"] = {"Idempotency-Key": uuid4().hex}
    first = api.send(method, path, **request)
    between()
    second = api.send(method, path, **request)
    assert first.ok, first.text
    assert (second.status_code, second.content) == (first.status_code, first.content)
    return first


def test_a_repeat_changes_nothing_more(api):
    model = f"/v1/models/{(name := uuid4().hex)}"
    twice(api, "POST", "/v1/models", json={"name": name, "kind": "perceptron"})
    twice(api, "POST", f"{model}/train?wait=60", json=texts())
    for seed in (1, 2, 3):
        twice(api, "POST", f"{model}/learn", json=texts(1, seed))
    twice(api, "POST", f"{model}/undo")
    assert api.get(f"{model}/examples", source="learn")["total"] == 2
    twice(api, "POST", f"{model}/relabel", json={"labels": {"food": "sport", "sport": "food"}})
    twice(api, "POST", f"{model}/forget", json={"numbers": [0]})
    twice(api, "PUT", f"{model}/weights", json=api.get(f"{model}/weights"))
    assert [version["version"] for version in api.get(f"{model}/versions")["versions"]] == [3, 4]
    twice(api, "PATCH", model, lambda: api.train(model), json={"active_version": 3})
    assert api.get(model)["active_version"] == 5
    twice(api, "DELETE", f"{model}/versions/4")
    twice(api, "POST", f"{model}/prune", lambda: api.train(model))
    assert api.get(f"{model}/versions")["total"] == 2
    twice(api, "PUT", f"{model}/test", json=texts(9, 4))
    twice(api, "DELETE", f"{model}/test", lambda: api.call("PUT", f"{model}/test", texts(6, 4)))
    assert api.get(f"{model}/test")["total"] == 6
    twice(
        api,
        "POST",
        f"/v1/models/import?name={name}-copy",
        data=api.send("GET", f"{model}/export").content,
    )
    twice(api, "POST", f"{slow_run(api)[1]}/cancel")
    twice(api, "DELETE", model, lambda: api.post("/v1/models", {"name": name, "kind": "som"}, 201))
    assert api.get(model)["kind"] == "som"


def test_twins_at_the_same_time_act_once(api):
    model, key = api.trained(texts()), {"Idempotency-Key": "undo"}
    for seed in range(1, 6):
        api.post(f"{model}/learn", texts(1, seed))
    with ThreadPoolExecutor(4) as pool:
        replies = list(
            pool.map(lambda _: Client(api.url).post(f"{model}/undo", headers=key), range(4))
        )
    assert [reply["updates"] for reply in replies] == [4] * 4
    assert "another request" in api.post(f"{model}/undo", {"to": 1}, 422, headers=key)["detail"]


@slow
def test_keys_expire(tmp_path):
    with Server(f"sqlite:///{tmp_path}/weightd.db", idempotency_hours=1 / 3600) as server:
        model, key = server.trained(texts()), {"Idempotency-Key": "lesson"}
        eventually(
            lambda: server.post(f"{model}/learn", texts(1), headers=key)["updates"] == 2, pause=0.2
        )


def test_a_late_retry_does_not_delete_a_later_model_of_that_name(api):
    model = f"/v1/models/{(name := uuid4().hex)}"
    for key in ("first", "second", "first"):
        api.post("/v1/models", {"name": name, "kind": "som"}, 201)
        assert api.send("DELETE", model, headers={"Idempotency-Key": key}).status_code == 204
    assert api.get(model)["name"] == name
