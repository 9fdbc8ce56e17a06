import gzip
import re

import pytest

from tests.server import Client, Server
from weightd.config import Config
from weightd.core.kinds import KINDS
from weightd.server.app import create_app


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example"},
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_without_a_key_foreign_callers_are_refused(api, headers):
    assert "WEIGHTD_API_KEY" in api.call("GET", "/v1/models", status=403, headers=headers)["detail"]
    api.call("GET", "/healthz", headers=headers)


def test_without_a_key_the_own_page_is_served(api):
    headers = {"Origin": api.url, "Sec-Fetch-Site": "same-origin"}
    assert "models" in api.call("GET", "/v1/models", headers=headers)


def test_without_a_key_only_loopback_peers_are_served(api):
    client = create_app(Config(database_url=api.database_url)).test_client()
    statuses = {
        peer: client.get("/v1/kinds", environ_base={"REMOTE_ADDR": peer}).status_code
        for peer in ("127.0.0.1", "::1", "::ffff:127.0.0.1", "192.0.2.1")
    }
    assert list(statuses.values()) == [200, 200, 200, 403]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('guarded')}/weightd.db"
    with Server(url, api_key="open sesame", max_body_bytes=1000) as server:
        yield server


def test_a_configured_key_closes_the_service_and_has_every_right(guarded):
    for key in (None, "wrong", "sésame"):
        Client(guarded.url, key).get("/v1/models", status=401)
    guarded.call("DELETE", guarded.create(), status=204, headers={"Host": "weightd.example"})


@pytest.mark.parametrize("form", ["plain", "chunked", "gzip", "multipart"])
def test_a_body_past_the_limit_is_refused_not_cut(guarded, form):
    model = guarded.create()
    body = b"text,label\n" + b"good,1\nbad,0\n" * 100
    request = {
        "plain": {"data": body},
        "chunked": {"data": iter([body])},
        "gzip": {"data": gzip.compress(body)},
        "multipart": {"files": {"file": body}},
    }[form]
    problem = Client(guarded.url, "open sesame").post(f"{model}/train", status=413, **request)
    assert "WEIGHTD_MAX_BODY_BYTES" in problem["detail"]


def test_kinds_and_openapi_describe_every_kind(api):
    kinds = {kind["name"]: kind for kind in api.get("/v1/kinds")["kinds"]}
    assert kinds.keys() == KINDS.keys()
    assert "margin" in kinds["perceptron"]["params"]["properties"]["rule"]["enum"]
    document = api.get("/openapi.json")
    assert document["openapi"] == "3.1.0"
    assert {f"{name}-result" for name in KINDS} <= document["components"]["schemas"].keys()


def test_the_api_browser_loads_nothing_from_elsewhere(api):
    page = api.send("GET", "/docs", allow_redirects=False).text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert any(link.endswith(".js") for link in links)
    assert all(link.startswith("/docs/") and api.send("GET", link).ok for link in links)
    assert '"validatorUrl": null' in page
