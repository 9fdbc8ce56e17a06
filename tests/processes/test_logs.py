import json
import re
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.server import ROOT, Client, Server, eventually

PRIVATE = "zebrafish"


def lines_of(text):
    assert PRIVATE not in text
    return list(map(json.loads, text.splitlines()))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('logs')}/weightd.db"
    with Server(url, api_key=f"key-{PRIVATE}") as server:
        yield server


def test_a_request_id_is_kept_if_it_is_plain_and_else_replaced(server):
    model = server.create()
    sent = ("order-17", 'a "quoted" id', "x" * 500, None)
    replies = [server.send("GET", model, headers={"X-Request-Id": id}) for id in sent]
    kept, *made = (reply.headers["X-Request-Id"] for reply in replies)
    assert kept == "order-17"
    assert len({id for id in made if re.fullmatch("[0-9a-f]{16}", id)}) == 3
    lines = {line["request_id"]: line for line in lines_of(server.log())}
    for id in (kept, *made):
        assert (lines[id]["status"], f"/v1/models/{lines[id]['model']}") == (200, model)


def test_the_log_is_json_and_holds_no_key_query_or_text(server):
    model = server.trained({"texts": [f"{PRIVATE} swims", "a dog"], "labels": [PRIVATE, "dog"]})
    server.results(model, text=PRIVATE)
    server.get(model, status=422, **{PRIVATE: PRIVATE})
    server.get(f"/{PRIVATE}", status=404)
    Client(server.url, PRIVATE).get(model, status=401)
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as raw:
        raw.sendall(f"GET / HTTP/1.1\r\nAuthorization Bearer {PRIVATE}\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)
    eventually(lambda: "Invalid request" in server.log())
    lines = lines_of(server.log())
    assert {200, 401, 404, 422} <= {line.get("status") for line in lines}
    assert any(line["message"].startswith("Listening at") for line in lines)


def test_a_database_error_is_logged_with_its_request_but_without_its_words(server):
    with closing(sqlite3.connect(server.database_url.removeprefix("sqlite:///"))) as file:
        file.execute(
            "CREATE TRIGGER broken BEFORE DELETE ON models "
            f"BEGIN SELECT RAISE(ABORT, '{PRIVATE}'); END"
        )
    server.call("DELETE", server.create(), status=500, headers={"X-Request-Id": "broken"})
    crash, access = (line for line in lines_of(server.log()) if line["request_id"] == "broken")
    assert crash["exception"][0] == "sqlite3.IntegrityError: SQLITE_CONSTRAINT_TRIGGER"
    assert any(frame.endswith("in delete_model") for frame in crash["exception"])
    assert access["status"] == 500


def test_crashes_and_warnings_outside_requests_are_logged_without_their_words():
    script = f"""
import logging, threading, warnings
from weightd.server.logs import start_logging
start_logging()
warnings.warn("{PRIVATE}")
logging.getLogger("weightd.test").warning("It failed: %s", KeyError("{PRIVATE}"))
thread = threading.Thread(target=int, args=["{PRIVATE}"])
thread.start()
thread.join()
raise OSError(28, "{PRIVATE}")
"""
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    warning, logged, in_thread, at_top = lines_of(ran.stderr)
    assert warning["message"].startswith("UserWarning at ")
    assert logged["message"] == "It failed: KeyError"
    assert in_thread["exception"][0] == "ValueError"
    assert at_top["exception"][0] == "OSError: No space left on device"
