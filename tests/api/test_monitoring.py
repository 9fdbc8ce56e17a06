import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.samples import blobs, texts
from tests.server import ROOT, Client, Server, eventually
from weightd.config import Config
from weightd.errors import Invalid
from weightd.runtime.counters import SharedCounts

PAGE = "https://grafana.example.com"


def scrape(server):
    families = text_string_to_metric_families(Client(server.url).send("GET", "/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(f"{tmp_path_factory.mktemp('metrics')}/weightd.db", cors_origins=PAGE) as started:
        yield started


def test_counts_are_exact_across_workers_and_their_deaths(server):
    model = server.trained(texts())
    name, asked = model.rpartition("/")[2], ["soup bread", "goal", ""]
    novel = sum(result["novel"] for result in server.results(model, texts=asked))

    def ask():
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: Client(server.url).results(model, texts=asked), range(50)))

    ask()
    for child in server.children():
        for worker in server.children(child):
            os.kill(worker, signal.SIGKILL)
    server.session.close()
    server.wait_until_ready()
    ask()
    found, route = scrape(server), ("POST", "/v1/models/<name:name>/predict")
    assert found["weightd_requests_total", *route, "200"] == 101
    assert found["weightd_request_seconds_count", *route] == 101
    assert found["weightd_predictions_total", name] == 303
    assert found["weightd_abstentions_total", name] == 101
    assert found["weightd_novel_rows_total", name] == 101 * novel
    server.call("DELETE", model, status=204)
    assert not any(name in key for key in scrape(server))


def test_unknown_paths_and_models_add_no_series(server):
    def ask_for(word):
        server.get(f"/{word}", 404)
        server.post(f"/v1/models/{word}/predict", {"text": "a"}, 404)
        return set(scrape(server))

    scrape(server)
    assert ask_for("one") == ask_for("two")


def test_rows_of_deleted_keys_are_used_again():
    counts = SharedCounts(rows=2, width=1)
    assert [counts.add(key, (0, 5)) for key in (1, 2, 3)] == [True, True, False]
    counts.keep_only({2})
    counts.add(3, (0, 1))
    assert {key: sums[0] for key, sums in counts.totals().items()} == {2: 5, 3: 1}


def test_the_queue_shows_when_no_trainer_runs(tmp_path):
    with Server(f"{tmp_path}/weightd.db", trainers=0) as idle:
        idle.post(f"{idle.create()}/train", blobs(), 202)
        found = scrape(idle)
    assert (found["weightd_queue_depth",], found["weightd_trainers",]) == (1, 0)
    assert found["weightd_queue_age_seconds",] > 0


def test_the_grafana_dashboard_asks_for_what_exists(api):
    model = api.trained(blobs())
    api.results(model, vectors=blobs()["vectors"])
    eventually(lambda: scrape(api)["weightd_trainers",] >= 2)
    eventually(lambda: api.get(f"{model}/history", source="traffic")["points"])
    dashboard = (ROOT / "deploy/grafana/weightd.json").read_text()
    assert set(re.findall(r"weightd_\w+", dashboard)) <= {key[0] for key in scrape(api)}
    values = {"${model}": model.rpartition("/")[2], "${__from}": "0", "${__to}": "9" * 13}
    targets = [
        t for panel in json.loads(dashboard)["panels"] for t in panel["targets"] if "url" in t
    ]
    assert targets
    for target in targets:
        url = re.sub(r"\$\{\w+\}", lambda found: values[found[0]], target["url"])
        row = api.get(url)[target["root_selector"]][0]
        assert {column["selector"] for column in target["columns"]} <= set(row)


def test_only_configured_origins_read_replies(server, api):
    def ask(client, origin, method="GET", **headers):
        headers |= {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
        return client.send(method, "/v1/models", headers=headers)

    allowed = ask(server, PAGE)
    assert (allowed.status_code, allowed.headers["Access-Control-Allow-Origin"]) == (200, PAGE)
    preflight = ask(server, PAGE, "OPTIONS", **{"Access-Control-Request-Headers": "authorization"})
    assert "POST" in preflight.headers["Access-Control-Allow-Methods"]
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
    for refused in (ask(server, f"{PAGE}.test"), ask(api, PAGE)):
        assert refused.status_code == 403
        assert "Access-Control-Allow-Origin" not in refused.headers
    with pytest.raises(Invalid, match="WEIGHTD_CORS_ORIGINS"):
        Config.from_environment({"WEIGHTD_CORS_ORIGINS": "*"})
