"""`weightd.Client` against a real service, also through a proxy that loses replies."""

import gzip
import pickle
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import get_type_hints

import numpy as np
import pytest

import weightd
from tests.postgres import free_port
from tests.samples import blobs, texts
from tests.server import ROOT
from weightd.api import replies
from weightd.client import replies as types

TICKETS = ROOT / "examples/tickets.csv"


class Proxy(socketserver.ThreadingTCPServer):
    """Passes requests on. Of each of the next replies, it lets only so many bytes through."""

    daemon_threads = True

    def __init__(self, url):
        self.target = ("127.0.0.1", int(url.rpartition(":")[2]))
        self.cuts, self.connections = [], 0
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, caller, address):
        self.connections += 1
        with socket.create_connection(self.target) as service, suppress(OSError):
            threading.Thread(target=self._forward, args=(caller, service), daemon=True).start()
            while reply := service.recv(2**16):
                if self.cuts and (cut := self.cuts.pop(0)) is not None:
                    return caller.sendall(reply[:cut])
                caller.sendall(reply)

    def _forward(self, caller, service):
        with suppress(OSError):
            while request := caller.recv(2**16):
                service.sendall(request)
            service.shutdown(socket.SHUT_WR)


@pytest.fixture
def proxy(sqlite_api):
    with Proxy(sqlite_api.url) as started:
        yield started
        started.shutdown()


def test_every_call_of_the_api_has_a_method_that_works(client, sqlite_api):
    start, name = len(sqlite_api.log()), "whole"
    assert len(client.kinds()["kinds"]) >= 7
    client.create(name, description="All calls")
    assert client.inspect(name, str(TICKETS))["rows"] == 36
    first = client.train(name, texts() | {"ids": list(range(90))})
    assert client.put_test_set(name, *texts(30, 5).values())["rows"] == 30
    assert len(client.test_set(name)) == 30
    second = client.wait(client.train(name, search={"cost": [0.1, 1]}, wait=False)["id"])
    assert [len(second["trials"]), client.runs(name)] == [2, [second, first]]
    assert client.runs(limit=1) == [second]
    assert client.compare(name, 1, 2)["rows"] == client.evaluate(name)["rows"] == 30
    assert client.history(name, run=[first["id"]])["total"] > 0
    assert client.winner(name, ["soup"])[0]["unit"] == 0
    assert client.predict(name, ["soup"], top_k=1, version=1)[0]["label"] == "food"
    assert len(client.units(name)) == 3
    client.create("groups", "art")
    client.train("groups", blobs()["vectors"])
    assert [cluster["size"] for cluster in client.clusters("groups")] == [30] * 3
    assert client.add_to_pool("pile", texts()["texts"])["rows"] == 90
    client.skip("pile", [row["_number"] for row in client.suggestions("pile", 5)])
    assert len(client.topics("pile", count=3)) == 3
    client.clear_pool("pile")
    assert client.suggestions("pile") == client.suspects(name) == []
    assert client.inspect(None, str(TICKETS), kind="som")["problem"] is None
    assert client.validation(name)["rows"] == 30
    assert client.stored_results(name)["total"] == 90
    assert len(client.landscape(name, size=3)["x"]) == 3
    assert client.learn(name, ["violin"], ["music"])["updates"] == 1
    assert client.undo(name)["updates"] == 0
    assert client.rollback(name)["active_version"] == 1
    assert client.relabel(name, {"food": "meals"})["version"] == 3
    assert len(client.examples(name, label=["meals"])) == 30
    assert client.forget(name, np.arange(2), dry_run=True)["forgotten"] == 2
    assert client.forget(name, [0])["erasure"] == "done"
    assert client.set_weights(name, client.weights(name))["version"] == 5
    client.train(name)
    client.delete_version(name, 4)
    assert client.prune(name) == [5]
    assert client.versions(name) == [client.version(name, 6)]
    client.delete_test_set(name)
    client.import_model("whole-copy", client.export(name))
    assert client.rename("whole-copy", "whole-2") in client.models()
    client.delete("whole-2")
    with pytest.raises(weightd.Conflict, match="succeeded already"):
        client.cancel(first["id"])
    log = sqlite_api.log()[start:].replace("<name:name>", "{name}")
    log = log.replace("<id:number>", "{number}").replace("<id:id>", "{id}")
    paths = sqlite_api.get("/openapi.json")["paths"]
    calls = [
        f'"method":"{method.upper()}","route":"{path}"'
        for path in paths
        for method in paths[path].keys() - {"parameters"}
        if path.startswith("/v1") and not path.endswith("/hf")
    ]
    assert len(calls) > 30
    assert [call for call in calls if call not in log] == []


@pytest.mark.parametrize(
    "name", ["Run", "Model", "Version", "Learned", "Undone", "Forgotten", "Comparison", "History"]
)
def test_the_types_have_the_fields_of_the_openapi_document(name):
    declared = getattr(replies, name)().fields.keys()
    assert get_type_hints(getattr(types, name)).keys() ^ declared <= {"warnings"}


def test_files_arrays_and_rows_train_the_same_model(client, tmp_path):
    vectors, labels = blobs().values()
    np.save(file := tmp_path / "rows.npy", vectors)
    (packed := tmp_path / "rows.gz").write_bytes(gzip.compress(file.read_bytes()))
    answers = []
    with gzip.open(packed) as stream:
        for data in (vectors, np.asfortranarray(vectors), file, str(packed), stream):
            client.train("forms", data, kind="pca")
            answers.append(client.predict("forms", np.array(vectors)))
    assert all(answer == answers[0] for answer in answers)
    client.train("labelled", np.float32(vectors), np.array(labels))
    assert client.predict("labelled", vectors[:1])[0]["label"] == "a"


def test_a_text_is_never_opened_as_a_file(client):
    with pytest.raises(weightd.Invalid, match="single text in a list"):
        client.predict("any", str(TICKETS))


def test_refusals_are_raised_as_their_classes_and_leave_no_trace(client):
    with pytest.raises(weightd.Invalid, match="Did you mean 'label'"):
        client.train("declined", TICKETS, label_column="labl")
    with pytest.raises(weightd.Invalid, match="finite"):
        client.train("declined", np.array([[1], [np.inf]]), [0, 1])
    for name in ("declined", "", "..", "a/b"):
        with pytest.raises(weightd.NotFound):
            client.model(name)
    client.train("declined", TICKETS, params={"epochs": 3})
    with pytest.raises(weightd.Invalid):
        client.train("declined", ["a"], ["x"], params={"epochs": 4}, input={"char_ngrams": None})
    assert [client.model("declined")[key] for key in ("params", "input")] == [{"epochs": 3}, {}]
    wild = {"rule": "gradient", "loss": "squared", "learning_rate": 1e6}
    with pytest.raises(weightd.RunFailed, match="diverged") as failure:
        client.train("declined", params=wild)
    assert pickle.loads(pickle.dumps(failure.value)).run["state"] == "failed"
    with pytest.raises(weightd.Unavailable, match="weightd serve"):
        weightd.Client(f"http://127.0.0.1:{free_port()}").models()


def test_a_wait_can_time_out_and_a_cancelled_run_raises(client):
    params = {"rows": 20, "cols": 20, "epochs": 100_000, "mode": "online"}
    run, seen = client.train("slow", blobs(3000), kind="som", params=params, wait=False), []
    with pytest.raises(TimeoutError):
        client.wait(run, timeout=0.3, on_progress=seen.append)
    assert seen
    client.cancel(run["id"])
    with pytest.raises(weightd.RunFailed, match="cancelled"):
        client.wait(run)


def test_connections_are_kept_and_a_lost_reply_is_asked_for_again_but_acts_once(client, proxy):
    through = weightd.Client(proxy.url, "")
    through.train("lossy", TICKETS)
    through.predict("lossy", ["a"])
    assert proxy.connections == 1
    for data in (TICKETS, texts(3)):
        proxy.cuts = [0]
        through.learn("lossy", data)
    assert (proxy.connections, client.version("lossy", 1)["updates"]) == (3, 2)
    proxy.cuts = [40]
    with pytest.raises(weightd.Unavailable, match="cut short"):
        through.export("lossy")
    proxy.cuts = [0]
    assert through.undo("lossy")["updates"] == 1
    proxy.cuts = [0]
    assert through.rename("lossy", "found")["name"] == "found"
    proxy.cuts = [0]
    through.delete("found")


def test_a_stream_that_breaks_off_does_not_look_complete(client, proxy):
    client.train("streamed", texts())
    head, results = client.stream("streamed", many := texts()["texts"] * 400, top_k=0)
    assert head == {"model": "streamed", "version": 1, "updates": 0, "rows": 36_000}
    assert list(results) == client.predict("streamed", many, top_k=0)
    proxy.cuts = [None, None, 10]
    with pytest.raises(weightd.Unavailable):
        list(weightd.Client(proxy.url, "").stream("streamed", many)[1])


def test_threads_share_a_client_and_create_one_model(client):
    def append(seed):
        return client.train("shared", texts(12, seed), append=True)["state"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(append, range(4))) == {"succeeded"}
    assert len(pickle.loads(pickle.dumps(client)).examples("shared")) == 48
