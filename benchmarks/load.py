"""Starting other servers on loopback, and loading a server with wrk for a few seconds."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import requests

from tests.postgres import free_port
from tests.server import ROOT, Client, eventually
from weightd.config import Config
from weightd.server.web import gunicorn_options

_SCRIPT = """
local requests, turn = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
        errors.status + errors.timeout + errors.connect)
end
"""


class Rate(NamedTuple):
    per_second: float
    p99_ms: float


def rate(url: str, bodies: Sequence[Any], connections: int = 16, seconds: int = 5) -> Rate:
    """Post the JSON bodies in turn, after a second of warming up. Any error is raised."""
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "post.lua"), Path(folder, "bodies")
        script.write_text(_SCRIPT)
        lines.write_bytes(b"\n".join(map(orjson.dumps, bodies)))
        for duration in (1, seconds):
            options = ["-t1", f"-c{connections}", f"-d{duration}", "--timeout=10", f"-s{script}"]
            report = subprocess.check_output(["wrk", *options, url, "--", lines], text=True)
    per_second, p99, errors = map(float, report.splitlines()[-1].split())
    if errors:
        raise RuntimeError(f"{errors:.0f} requests to {url} failed")
    return Rate(per_second, p99)


@contextlib.contextmanager
def running(
    command: Sequence[Any], port: int, probe: str, cwd: Path = ROOT, **environment: str
) -> Iterator[Client]:
    """Another program's server, until the block ends. `probe` is a path that it answers."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | environment,
        cwd=cwd,
        start_new_session=True,
        **quiet,
    )
    client = Client(f"http://127.0.0.1:{port}")

    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} ended with {process.returncode}")
        with contextlib.suppress(requests.ConnectionError):
            return client.send("GET", probe).status_code in (200, 405)
        return False

    try:
        eventually(answers, 120)
        yield client
    finally:
        # BentoML's workers leave the group, and MLServer can hang on SIGTERM.
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def bare_flask() -> Iterator[Client]:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "settings.py")
        options = gunicorn_options(Config(), "127.0.0.1", port, workers=2)
        settings.write_text("".join(f"{k} = {v!r}\n" for k, v in options.items()))
        command = [sys.executable, "-m", "gunicorn", "-c", settings, "benchmarks.bare:app"]
        with running(command, port, "/echo", BARE_DATABASE=f"{folder}/bare.db") as client:
            yield client
