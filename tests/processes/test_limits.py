"""The limits under a cap on memory, and clients and runs that could starve others."""

import gzip
import http.client
import io
import json
import re
import resource
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.faults import ROUNDS
from tests.samples import slow_run, texts
from tests.server import Client, Server

MB = 2**20
BODY_BYTES, HEADROOM_BYTES = 8 * MB, 400 * MB


def memory(process, line):
    return 1024 * int(
        re.search(rf"{line}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One web process. Limits that would take long to reach are lowered."""
    settings = {"max_body_bytes": BODY_BYTES, "max_queued_runs": 3, "upload_mb": 8, "cache_mb": 8}
    settings |= {"threads": 16, "client_seconds": 2, "short_run_seconds": 3}
    with Server(tmp_path_factory.mktemp("limits") / "db", "--workers", "1", **settings) as server:
        server.model = server.trained(texts())
        yield server


@pytest.fixture
def capped(server):
    processes = [*server.web_processes(), *server.trainers()]
    for process in processes:
        cap = memory(process, "VmData") + HEADROOM_BYTES
        resource.prlimit(process, resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))
    yield server
    assert [*server.web_processes(), *server.trainers()] == processes
    assert_answers(server)


def assert_answers(server):
    client = Client(server.url)
    client.get("/readyz")
    assert client.results(server.model, text="soup")[0]["label"] == "food"


def gzip_of_zeros():
    return gzip.compress(b"1\n" * 8 * MB) * 64


def zip_of_zeros(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml" if member.endswith(".xml") else "manifest.json", "{}")
        with archive.open(member, "w") as content:
            for _ in range(1024 if ROUNDS else 16):
                content.write(bytes(MB))
    return file.getvalue()


def parquet_of_a_gigabyte():
    file, cells = io.BytesIO(), pa.DictionaryArray.from_arrays([0] * 1024, ["a" * MB])
    pq.write_table(pa.table({"text": cells}), file, store_schema=False)
    return file.getvalue()


def as_json(**document):
    return json.dumps(document).encode()


def labelled(count):
    return as_json(texts=[f"w{row}" for row in range(count)], labels=list(range(count)))


PAST_A_LIMIT = {
    "body": ("train", lambda: bytes(BODY_BYTES + 1), "BODY_BYTES"),
    "chunked": ("train", lambda: iter([bytes(BODY_BYTES + 1)]), "BODY_BYTES"),
    "gzip": ("train", gzip_of_zeros, "BODY_BYTES"),
    "xlsx": ("train", lambda: zip_of_zeros("xl/worksheets/sheet1.xml"), "BODY_BYTES"),
    "parquet": ("train", parquet_of_a_gigabyte, "BODY_BYTES"),
    "npz": ("import", lambda: zip_of_zeros("weights.npy"), "BODY_BYTES"),
    "nesting": ("predict", lambda: b'{"rows":' + b"[" * MB + b"]" * MB + b"}", "JSON_DEPTH"),
    "text": ("predict", lambda: as_json(text="a " * MB), "TEXT_LENGTH"),
    "columns": ("train", lambda: as_json(vectors=[[0] * 100_001]), "COLUMNS"),
    "labels": ("train", lambda: labelled(10_001), "LABELS"),
    "lesson": ("learn", lambda: labelled(10_001), "LEARN_ROWS"),
}


@pytest.mark.parametrize(("call", "body", "limit"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_data_past_a_limit_is_refused_by_its_name(capped, call, body, limit):
    path = "/v1/models/import?name=new" if call == "import" else f"{capped.model}/{call}"
    assert f"WEIGHTD_MAX_{limit}" in capped.post(path, status=413, data=body())["detail"]


def test_settings_past_a_limit_are_refused_by_its_name(capped):
    model = {"name": "long", "kind": "som", "params": {"epochs": 100_001}}
    assert "WEIGHTD_MAX_EPOCHS" in capped.post("/v1/models", model, 413)["detail"]
    problem = capped.train(capped.create("som", rows=100, cols=100), noise(4, 30_000), 413)
    assert "WEIGHTD_MAX_WEIGHTS" in problem["detail"]


def test_an_overlong_address_gets_a_problem_document_too(server):
    assert "4094" in Client(server.url).get("/v1/models", 414, offset="0" * 5000)["detail"]


def noise(rows, columns):
    file = io.BytesIO()
    np.save(file, np.random.default_rng(0).random((rows, columns), np.float32))
    return file.getvalue()


def test_a_run_that_exhausts_memory_fails_alone(capped):
    other = slow_run(capped)[1]
    problem = capped.train(capped.create("som", rows=100, cols=100), noise(4, 20_000), 413)
    assert "ran out of memory" in problem["detail"]
    assert capped.train(capped.create(), texts())["state"] == "succeeded"
    assert capped.post(f"{other}/cancel")["attempt"] == 1


def test_more_models_than_the_cache_holds_all_answer_in_bounded_memory(server):
    (web,), row = server.web_processes(), noise(1, 1000)
    model = server.trained(noise(20, 1000), "som", rows=32, cols=32, epochs=1)
    file, sizes = server.send("GET", f"{model}/export").content, []
    for number in range(20):
        server.post(f"/v1/models/import?name=copy{number}", status=201, data=file)
    expected = server.post(f"{model}/predict", data=row)["results"]
    for number in range(20):
        assert server.post(f"/v1/models/copy{number}/predict", data=row)["results"] == expected
        sizes.append(memory(web, "RssAnon"))
    assert sizes[-1] - sizes[0] < 10 * len(file)


def test_long_runs_starve_no_short_one_and_a_full_queue_says_so(server):
    runs = [slow_run(server)[1] for _ in range(3)]
    # The spare trainer tries the third long run first, and gives it up.
    assert server.train(server.create(), texts())["state"] == "succeeded"
    states = [(run["state"], run["attempt"]) for run in map(server.get, runs)]
    assert states == [("running", 1), ("running", 1), ("queued", 1)]
    model = server.get(runs[0])["model"]
    while (reply := server.send("POST", f"/v1/models/{model}/train")).status_code == 202:
        runs.append(reply.headers["Location"])
        assert len(runs) <= 6
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "2")
    assert "WEIGHTD_MAX_QUEUED_RUNS" in reply.text
    server.call("DELETE", f"/v1/models/{model}", status=204)
    for run in runs[1:3]:
        server.post(f"{run}/cancel")


def begun(server, method, path, length=0, start=b""):
    """A request that has sent only the start of its body."""
    connection = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    connection.request(method, path, start, {"Content-Length": str(length)})
    return closing(connection)


def test_stalled_uploads_and_waiting_clients_leave_room_for_predictions(server):
    run, train = slow_run(server)[1], f"{server.model}/train"
    with ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(server.url).port)
        stalled_in_headers = stack.enter_context(socket.create_connection(address, 60))
        stalled_in_headers.sendall(b"GET /healthz HTTP/1.1\r\nHost: local")
        waiting = [stack.enter_context(begun(server, "GET", f"{run}?wait=600")) for _ in range(20)]
        stalled = [stack.enter_context(begun(server, "POST", train, MB, b"a")) for _ in range(8)]
        assert_answers(server)
        assert {upload.getresponse().status for upload in stalled} == {408, 503}
        assert stalled_in_headers.recv(1) == b""
        server.post(f"{run}/cancel")
        assert {client.getresponse().status for client in waiting} == {200}


def test_clients_that_trickle_a_head_or_a_small_body_are_cut_off(server):
    starts = [b"GET /healthz HTTP/1.1\r\nX: ", b"POST /v1/models HTTP/1.1\r\nHost: localhost"]
    starts[1] += b"\r\nContent-Length: 9000\r\n\r\n"

    def trickle(start):
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 60) as client:
            client.sendall(start)
            for _ in range(300):
                time.sleep(0.1)
                client.sendall(b" ")

    run = slow_run(server)[1]
    with ThreadPoolExecutor() as pool:
        errors = [pool.submit(trickle, start).exception for start in starts]
        assert server.call("GET", f"{run}?wait=6", {})["state"] in ("queued", "running")
    server.post(f"{run}/cancel")
    assert all(isinstance(error(), ConnectionError) for error in errors)


def test_an_upload_that_breaks_off_is_not_trained_on(server):
    model, start = server.create(), b"text,label\n" + b"soup,food\ngoal,sport\n" * 20
    with begun(server, "POST", f"{model}/train", len(start) + 100, start) as connection:
        connection.sock.shutdown(socket.SHUT_WR)
        assert connection.getresponse().status == 400
    assert server.get(f"{model}/examples")["total"] == 0


def test_large_uploads_at_once_take_turns(capped):
    model, rows = capped.trained(noise(20, 1000), "som", rows=2, cols=2), noise(2000, 1000)

    def evaluate(_):
        return Client(capped.url).post(f"{model}/evaluate", data=rows)["rows"]

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(evaluate, range(9))) == {2000}


def test_requests_sent_in_one_piece_each_get_their_own_reply(server):
    asked = ["GET /v1/kinds", "HEAD /v1/kinds", "PUT /v1/kinds", "GET /v1/models/none"] * 2
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), 60) as client:
        client.sendall("".join(f"{a} HTTP/1.1\r\nHost: localhost\r\n\r\n" for a in asked).encode())
        replies, statuses = client.makefile("rb"), []
        for line in asked:
            statuses.append(int(replies.readline().split()[1]))
            length = int(http.client.parse_headers(replies)["Content-Length"])
            assert line.startswith("HEAD") or json.loads(replies.read(length))
    assert statuses == [200, 200, 405, 404] * 2


def test_clients_that_never_close_their_side_hold_up_nobody(server):
    """gunicorn's own worker would wait 2 seconds for each, far past the sockets' deadline."""
    with ExitStack() as stack:
        for _ in range(3):
            address = ("127.0.0.1", urlsplit(server.url).port)
            clients = [
                stack.enter_context(socket.create_connection(address, 20)) for _ in range(40)
            ]
            for client in clients:
                client.sendall(
                    b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
                )
            assert {client.recv(12) for client in clients} == {b"HTTP/1.1 200"}


def test_sigterm_lets_a_request_finish(server):
    """The last test, as it ends the server."""
    body, trainer = as_json(text=" ".join(["soup"] * 1000)), server.trainers()[0]
    with begun(server, "POST", f"{server.model}/predict", len(body), body[:4]) as connection:
        # Connections are accepted in order, so the first one has been by now.
        assert_answers(server)
        server.process.terminate()
        sent = 4
        while "zombie" not in Path(f"/proc/{trainer}/status").read_text():
            connection.send(body[sent : (sent := sent + 1)])
            time.sleep(0.05)
        connection.send(body[sent:])
        assert json.load(connection.getresponse())["results"][0]["label"] == "food"
    assert server.process.wait(60) == 0
