import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from tests.samples import texts
from tests.server import Client, Server
from weightd.actions.keys import create_first_key, list_keys
from weightd.actions.startup import migrated_database
from weightd.cli import main
from weightd.config import Config
from weightd.rights import SCOPES
from weightd.server.app import create_app

KEY = r"wd_[0-9a-f]{48}"
#: Opening another route, or one to weaker keys than `read` for GET and `write` else, is a decision.
OPEN_PATHS = r"/healthz|/readyz|/v2/health/(live|ready)|/openapi\.json|/docs.*|/|/dashboard/.*"
PREDICT_PATHS = r"/v1/models/[^/]+/(predict|winner|hf)|/v2.*"


def keys(database_url, *arguments, code=0):
    environment = {"WEIGHTD_DATABASE_URL": database_url}
    ran = CliRunner().invoke(main, ["keys", *map(str, arguments)], env=environment)
    assert ran.exit_code == code, ran.output
    return (ran.stderr if code else ran.stdout).strip()


def client(server, scope, *models):
    limits = [part for model in models for part in ("--model", model.rpartition("/")[2])]
    return Client(server.url, keys(server.database_url, "create", "--scope", scope, *limits))


@pytest.fixture(scope="module")
def closed(new_database):
    with Server(new_database(), api_key="open sesame") as server:
        yield server


class Route(NamedTuple):
    method: str
    path: str
    scope: str | None
    names_a_model: bool


@pytest.fixture(scope="module")
def routes():
    app = create_app(Config())
    found = [
        Route(
            method,
            re.sub(r"<[^>]+>", "1", rule.rule),
            getattr(app.view_functions[rule.endpoint], "scope", None),
            "name" in rule.arguments,
        )
        for rule in app.url_map.iter_rules()
        for method in sorted(rule.methods - {"OPTIONS"})
    ]
    assert len(found) > 30
    return found


def test_every_route_declares_a_scope_that_fits(routes):
    for method, path, scope, _ in routes:
        if scope == "open":
            assert re.fullmatch(OPEN_PATHS, path), path
            assert method in ("GET", "HEAD"), path
        elif scope == "predict":
            assert re.fullmatch(PREDICT_PATHS, path), path
        elif scope == "read":
            assert method in ("GET", "HEAD") or path.endswith("/evaluate"), path
        else:
            assert scope in SCOPES, path


def test_every_route_refuses_callers_without_its_right(closed, routes):
    strangers = [Client(closed.url), Client(closed.url, "wd_wrong")]
    holders = {scope: client(closed, scope) for scope in SCOPES}
    limited = client(closed, "admin", "another")
    for method, path, scope, names_a_model in routes:
        for stranger in strangers:
            assert (stranger.send(method, path).status_code == 401) == (scope != "open"), path
        for held, holder in holders.items():
            too_weak = scope != "open" and SCOPES.index(held) < SCOPES.index(scope)
            status = holder.send(method, path).status_code
            assert (status == 403) == too_weak, (method, path, held)
            assert status not in (401, 500), (method, path, held)
        if names_a_model and scope != "open":
            assert limited.send(method, path).status_code == 403, path
    assert strangers[0].send("OPTIONS", "/v1/models").ok
    strangers[0].get("/nothing", status=401)


def test_a_route_that_forgot_its_scope_is_refused():
    app = create_app(Config(api_key="key"))
    app.add_url_rule("/forgotten", view_func=lambda: "a secret")
    reply = app.test_client().get("/forgotten", headers={"Authorization": "Bearer key"})
    assert reply.status_code == 403


def test_only_writers_read_examples_and_only_admins_delete(closed):
    model = closed.trained(texts())
    predictor, reader, writer, admin = (client(closed, scope) for scope in SCOPES)
    assert predictor.results(model, text="soup and bread")[0]["label"] == "food"
    assert reader.send("GET", f"{model}/export").ok
    for path in (f"{model}/examples", f"{model}/export?examples=true"):
        assert "'write'" in reader.get(path, status=403)["detail"]
        assert writer.send("GET", path).ok
    writer.call("DELETE", model, status=403)
    admin.call("DELETE", model, status=204)


def test_a_limited_key_sees_and_makes_only_its_models(closed):
    own, other = closed.create(), closed.create()
    own_run, other_run = (f"/v1/runs/{closed.train(m, texts())['id']}" for m in (own, other))
    limited = client(closed, "write", own, "made", "imported")
    listed = limited.get("/v1/models")
    assert ([f"/v1/models/{m['name']}" for m in listed["models"]], listed["total"]) == ([own], 1)
    assert limited.get(own_run)["state"] == "succeeded"
    assert other.rpartition("/")[2] not in limited.get(other_run, status=403)["detail"]
    limited.post(f"{other_run}/cancel", status=403)
    assert [f"/v1/runs/{run['id']}" for run in limited.get("/v1/runs")["runs"]] == [own_run]
    limited.get("/v1/runs", 403, model=other.rpartition("/")[2])
    limited.call("PATCH", own, {"name": "foreign"}, 403)
    file = limited.send("GET", f"{own}/export").content
    for name, status in (("made", 201), ("foreign", 403)):
        limited.post("/v1/models", {"name": name, "kind": "som"}, status)
    for name, status in (("imported", 201), ("foreign", 403)):
        limited.post(f"/v1/models/import?name={name}", status=status, data=file)
    closed.get("/v1/models/foreign", status=404)


def test_the_first_key_and_its_revocation_hold_at_once_on_every_replica(new_database, on_demand):
    url = on_demand("sqlite", new_database())
    with Server(url, ready=False, trainers=0) as first, Server(url, trainers=0) as second:
        first.wait_until_ready()

        def statuses(key):
            callers = [Client(server.url, key) for server in (first, second) for _ in range(3)]
            return {caller.send("GET", "/v1/models").status_code for caller in callers}

        assert statuses(None) == {200}
        assert "wd_" not in first.log() + second.log()
        key = keys(url, "create", "shop")
        assert (statuses(None), statuses(key)) == ({401}, {200})
        keys(url, "revoke", json.loads(keys(url, "list", "--json"))[0]["id"])
        assert (statuses(None), statuses(key)) == ({401}, {401})


def test_keys_are_neither_stored_nor_listed(tmp_path):
    url = f"sqlite:///{tmp_path}/weightd.db"
    key = keys(url, "create", "the shop", "--scope", "predict", "--model", "a", "--model", "b")
    assert re.fullmatch(KEY, key)
    listed = keys(url, "list")
    assert re.search(rf"1 +{key[:9]} +predict +a,b .* the shop", listed)
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"the shop" in stored
    assert key[9:].encode() not in stored + listed.encode()
    assert "no key 2" in keys(url, "revoke", 2, code=1)
    assert "'a,b'" in keys(url, "create", "--model", "a,b", code=2)


def test_of_many_callers_at_once_one_makes_the_first_key(new_database):
    with migrated_database(Config(database_url=new_database())) as database:
        with ThreadPoolExecutor(8) as pool:
            made = list(pool.map(create_first_key, [database] * 8))
        assert len(list_keys(database)) == len(list(filter(None, made))) == 1


def test_replicas_that_start_together_on_a_public_address_print_one_key(tmp_path):
    url = f"sqlite:///{tmp_path}/weightd.db"
    with ExitStack() as stack:
        servers = [
            stack.enter_context(Server(url, "--host", "0.0.0.0", ready=False, trainers=0))
            for _ in range(2)
        ]
        for server in servers:
            server.wait_until_ready()
        (key,) = re.findall(KEY, "".join(server.log() for server in servers))
        for server in servers:
            server.get("/v1/models", status=401)
            assert Client(server.url, key).get("/v1/models")["total"] == 0


def test_values_of_stored_rows_need_more_than_the_scope_predict(closed):
    people = [{"age": age, "salary": 1000 * age} for age in range(20, 60)]
    model, predict = closed.trained({"rows": people}, "som"), client(closed, "predict")
    question = {"rows": [{"age": 30, "salary": None}]}
    predict.post(f"{model}/predict", question)
    tensors = [{"name": name, "datatype": "FP64", "shape": [1], "data": [1]} for name in people[0]]
    for option in ("fill", "explain"):
        assert "'read'" in predict.post(f"{model}/winner", question | {option: True}, 403)["detail"]
        inference = {"inputs": tensors, "parameters": {option: True}}
        assert predict.send("POST", f"/v2{model[3:]}/infer", json=inference).status_code == 403
    assert client(closed, "read").results(model, **question, fill=True)[0]["filled"]["salary"]


def test_test_rows_need_the_scope_write_wherever_they_show(closed):
    model, read = closed.trained(texts()), client(closed, "read")
    closed.train(model, texts(topics=("food", "sport")))
    closed.call("PUT", f"{model}/test", test := texts(30, 1))
    for caller, shown in ((read, False), (closed, True)):
        replies = caller.post(f"{model}/evaluate"), caller.get(f"{model}/compare", versions="1,2")
        assert [test["texts"][2] in json.dumps(reply) for reply in replies] == [shown] * 2
    read.get(f"{model}/test", 403)
