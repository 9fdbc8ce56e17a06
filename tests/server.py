"""A real `weightd serve` on loopback, and a client for it."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import requests

from tests.postgres import free_port

ROOT = Path(__file__).parents[1]
COMMAND = (sys.executable, "-m", "weightd")


def eventually(check, seconds=60, pause=0.02):
    """The first true result of `check`. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return result


def environment(database_url, **settings):
    clean = {key: value for key, value in os.environ.items() if not key.startswith("WEIGHTD_")}
    settings["database_url"] = database_url
    return clean | {f"WEIGHTD_{name.upper()}": str(value) for name, value in settings.items()}


class Client:
    """Each call asserts its status and returns the JSON."""

    def __init__(self, url, key=None):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False
        if key:
            self.session.headers["Authorization"] = f"Bearer {key}"

    def send(self, method, path, **request):
        return self.session.request(method, self.url + path, timeout=600, **request)

    def call(self, method, path, json=None, status=200, **request):
        response = self.send(method, path, json=json, **request)
        assert response.status_code == status, response.text[:2000]
        if status >= 400:
            assert response.headers["Content-Type"] == "application/problem+json"
            assert response.json()["status"] == status
        return response.json() if response.content else None

    def get(self, path, status=200, **params):
        return self.call("GET", path, status=status, params=params)

    def post(self, path, json=None, status=200, **request):
        return self.call("POST", path, json, status, **request)

    def create(self, kind="perceptron", input=None, **params):
        """A new model's path."""
        name = f"model-{uuid4().hex[:12]}"
        body = {"name": name, "kind": kind, "params": params, "input": input or {}}
        self.post("/v1/models", body, 201)
        return f"/v1/models/{name}"

    def train(self, model, data=None, status=200, **options):
        """`data` is a JSON object or a file's content."""
        body = {"data": data} if isinstance(data, bytes | str) else {"json": data}
        return self.post(f"{model}/train", status=status, params={"wait": 600} | options, **body)

    def trained(self, data, kind="perceptron", input=None, **params):
        model = self.create(kind, input, **params)
        self.train(model, data)
        return model

    def results(self, model, call="predict", **data):
        return self.post(f"{model}/{call}", data)["results"]


class Server(Client):
    """Runs in a process group of its own, which is all that its signals reach."""

    def __init__(self, database_url, *arguments, command=COMMAND, cwd=ROOT, ready=True, **settings):
        port = free_port()
        super().__init__(f"http://127.0.0.1:{port}", settings.get("api_key"))
        self.database_url = database_url
        self._command = [*command, "serve", "--port", str(port), "--workers", "2", *arguments]
        self._options = {"cwd": cwd, "env": environment(database_url, **settings)}
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.start(ready)

    def start(self, ready=True):
        self.process = subprocess.Popen(
            self._command,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
            **self._options,
        )
        if ready:
            self.wait_until_ready()

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log()
            with contextlib.suppress(requests.ConnectionError):
                return self.send("GET", "/readyz").ok

        eventually(is_ready, seconds=400)

    def log(self):
        file = self._log.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode()

    def children(self, parent=None):
        listing = ["pgrep", "-P", str(parent or self.process.pid)]
        return sorted(map(int, subprocess.run(listing, capture_output=True).stdout.split()))

    def trainers(self):
        """The supervisor's children that have none of their own, as gunicorn has."""
        return [child for child in self.children() if not self.children(child)]

    def web_processes(self):
        return [process for child in self.children() for process in self.children(child)]

    def kill(self):
        """`kill -9` of every process."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.session.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._log.close()


class Worker(Server):
    """A `weightd worker`, which starts in the background and answers no call."""

    def __init__(self, database_url, **settings):
        super().__init__(database_url, ready=False, **settings)

    def start(self, ready=True):
        self._command = [*COMMAND, "worker"]
        super().start(ready)

    def wait_until_ready(self):
        eventually(self.children, seconds=400)
