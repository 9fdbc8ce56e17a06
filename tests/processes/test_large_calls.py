"""Calls inside the limits that could take much time or memory, under a cap on both."""

import csv
import gzip
import io
import json
import os
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
import xlsxwriter

from tests.faults import ROUNDS, slow
from tests.processes.test_limits import MB, memory
from tests.samples import as_csv, blobs, texts
from tests.server import Client, Server, eventually

ROWS = 10_000_000 if ROUNDS else 300_000
HEADROOM_BYTES = 300 * MB


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("large") / "db", "--workers", "1") as server:
        server.model = server.trained(texts())
        yield server


@pytest.fixture
def server(running):
    """The web process's peak memory must stay within the headroom. Far past it, it gets no more."""
    (web,) = eventually(running.web_processes)
    running.results(running.model, text="soup")
    cap = memory(web, "VmData") + 8 * HEADROOM_BYTES
    resource.prlimit(web, resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))
    Path(f"/proc/{web}/clear_refs").write_text("5")
    before = memory(web, "VmRSS")
    yield running
    assert memory(web, "VmHWM") - before < HEADROOM_BYTES


def as_parquet(cells):
    pq.write_table(pa.table({"text": cells}), file := io.BytesIO())
    return file.getvalue()


BODIES = {
    "gzip": lambda: gzip.compress(b"text\n" + b"soup\n" * ROWS),
    "parquet": lambda: as_parquet(pa.repeat("soup", ROWS)),
    "json": lambda: json.dumps({"texts": ["soup"] * ROWS}).encode(),
}


def count(reply, word):
    """How often a word of one byte stands in a reply, which is never held whole."""
    return sum(piece.count(word) for piece in reply.iter_content(MB))


@pytest.mark.parametrize(
    ("body", "form"),
    [("gzip", "csv"), *([("parquet", "jsonl"), ("json", "csv")] if ROUNDS else [])],
)
@slow
def test_many_rows_are_answered_in_bounded_memory(server, body, form):
    path = f"{server.model}/predict?format={form}"
    with server.send("POST", path, data=BODIES[body](), stream=True) as reply:
        assert reply.headers["Results-Rows"] == str(ROWS)
        assert count(reply, b"\n") == ROWS + (form == "csv")


def test_a_streamed_reply_is_that_of_small_calls(server):
    asked = texts(30_000, seed=1)["texts"]
    reply = server.send("POST", f"{server.model}/predict", json={"texts": asked})
    assert reply.headers["Transfer-Encoding"] == "chunked"
    results = reply.json()["results"]
    assert len(results) == len(asked)
    assert results[-500:] == server.results(server.model, texts=asked[-500:])


def test_a_field_of_late_rows_has_its_column(server):
    asked = {"texts": [""] * 1100 + ["soup"], "explain": True, "format": "csv"}
    lines = server.send("POST", f"{server.model}/predict", json=asked).text.splitlines()
    assert "contributions" in list(csv.DictReader(lines))[-1]["explanation"]


def test_many_rows_are_evaluated_in_bounded_memory(server):
    body = gzip.compress(b"text,label\n" + b"soup,food\nsoup,sport\n" * (ROWS // 2))
    metrics = server.post(f"{server.model}/evaluate", data=body)
    assert (metrics["rows"], metrics["accuracy"]) == (ROWS, 0.5)


def test_a_fault_in_the_last_row_is_an_error_and_no_reply(server):
    model = server.trained(blobs() | {"columns": list("abcd")})
    rows = b"1,2,3,4\n" * 50_000
    problem = server.post(f"{model}/predict", status=422, data=b"a,b,c,d\n" + rows + b"1,x,3,4\n")
    assert "50,001" in problem["detail"] or "50001" in problem["detail"]


@slow
def test_hugging_faces_reply_streams(server):
    labels = [f"label {row % 77}" for row in range(770)]
    model = server.trained({"texts": [f"{it} {it[6:]}th" for it in labels], "labels": labels})
    path = f"{model}/hf"
    with server.send("POST", path, json={"inputs": ["5th"] * 50_000}, stream=True) as reply:
        assert count(reply, b"{") == 77 * 50_000


@pytest.mark.parametrize("marks", ["\u0316\u0301", "\uff9e\u0301", "\u0f73\u0f71"])
def test_a_text_of_combining_marks_is_answered(server, marks):
    """In quadratic time, the web process would be killed."""
    text = "soup a" + marks * 499_000
    assert server.results(server.model, text=text, explain=True)[0]["label"] == "food"


def test_a_sheet_with_one_far_cell_is_refused(server):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "soup"])
        sheet.write("S1000000", "x")
    assert (
        "row 1,000,000"
        in server.post(f"{server.model}/predict", status=413, data=file.getvalue())["detail"]
    )


def test_rows_with_ever_new_keys_are_refused(server):
    rows = [{"text": "soup", f"key{row}": 1} for row in range(8000)]
    assert (
        "8,001 different keys"
        in server.post(f"{server.model}/predict", {"rows": rows}, 413)["detail"]
    )


def test_long_labels_are_sent_in_small_blocks(server):
    data = texts()
    model = server.trained(data | {"labels": [label * 25_000 for label in data["labels"]]})
    with server.send(
        "POST", f"{model}/predict", json={"texts": ["soup"] * 1000}, stream=True
    ) as reply:
        assert count(reply, b"{") == 1 + 4 * 1000


def test_an_oversized_gzip_is_refused_without_being_held(server):
    body = gzip.compress(b"1\n" * 8 * MB) * 64
    assert "BODY_BYTES" in server.post(f"{server.model}/predict", status=413, data=body)["detail"]


def test_many_categories_are_learned_explained_and_exported(server):
    rows = [(f"S{row % 20_000}", row % 7, "ab"[row % 2]) for row in range(40_000)]
    body = as_csv(["store", "size", "label"], rows)
    server.train(model := server.create(), body, category_columns="store")
    asked = [{"store": "S4", "size": 1}, {"store": "S5", "size": 1}]
    results = server.results(model, rows=asked, explain=True)
    assert [result["label"] for result in results] == ["a", "b"]
    assert "store=S4" in json.dumps(results[0])
    new = {"store": "new", "size": 1}
    assert server.results(model, rows=[new])[0]["unknown_values"] == {"store": "new"}
    server.post(f"{model}/learn", {"rows": [new | {"label": "b"}]})
    file = server.send("GET", f"{model}/export").content
    server.post("/v1/models/import?name=stores", status=201, data=file)
    asked.append(new | {"size": 2})
    assert server.results("/v1/models/stores", rows=asked) == server.results(model, rows=asked)
    assert (
        "WEIGHTD_MAX_CELLS"
        in server.train(server.create("som"), body, 413, category_columns="store")["detail"]
    )


def test_large_calls_at_once_finish_or_are_told_to_wait(running):
    body = gzip.compress(b"text\n" + b"soup\n" * (ROWS // 8))

    def call(_):
        path = f"{running.model}/predict?format=jsonl"
        with Client(running.url).send("POST", path, data=body, stream=True) as reply:
            return count(reply, b"\n") if reply.ok else reply.status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(call, range(8))) - {503} == {ROWS // 8}


def test_a_reply_that_breaks_off_does_not_look_whole(running):
    path = f"{running.model}/predict?format=csv"
    with running.send("POST", path, data=BODIES["gzip"](), stream=True) as reply:
        os.kill(running.web_processes()[0], signal.SIGKILL)
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            count(reply, b"\n")


def test_over_http_1_0_a_reply_that_breaks_off_resets_its_connection(running):
    body = gzip.compress(b"text\n" + b"soup\n" * 100_000)
    head = (
        f"POST {running.model}/predict HTTP/1.0\r\nHost: localhost\r\nContent-Length: {len(body)}"
    )

    def reply(meanwhile):
        with socket.create_connection(("127.0.0.1", urlsplit(running.url).port), 60) as client:
            client.sendall(f"{head}\r\n\r\n".encode() + body)
            assert client.recv(12).endswith(b" 200")
            meanwhile()
            return b"".join(iter(lambda: client.recv(MB), b""))

    assert reply(lambda: None).endswith(b"]}\n")
    with pytest.raises(ConnectionResetError):
        reply(lambda: os.kill(running.web_processes()[0], signal.SIGKILL))
