"""docker-compose.yml as the real Compose program reads it. No container runs."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import requests

from tests.faults import slow
from tests.postgres import free_port
from tests.programs import program
from tests.samples import texts
from tests.server import COMMAND, ROOT, Client, environment, eventually


@pytest.fixture(scope="module")
def resolve(tmp_path_factory):
    """Reads the file beside a given .env."""
    compose = program("docker-compose")
    folder = tmp_path_factory.mktemp("compose")
    shutil.copy(ROOT / "docker-compose.yml", folder)

    def resolved(settings):
        (folder / ".env").write_text(settings)
        command = [compose, "config", "--format", "json"]
        return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)

    return resolved


@pytest.fixture(scope="module")
def services(resolve):
    ran = resolve("POSTGRES_PASSWORD=p@ss/word\nWEIGHTD_MAX_LEARN_ROWS=1\n")
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)["services"]


def test_there_is_no_default_password_or_key_and_no_public_port(resolve, services):
    refused = resolve((ROOT / ".env.example").read_text())
    assert refused.returncode
    assert "POSTGRES_PASSWORD" in refused.stderr
    assert not any("WEIGHTD_API_KEY" in s.get("environment", {}) for s in services.values())
    ports = [(name, p["host_ip"]) for name, s in services.items() for p in s.get("ports", ())]
    assert ports == [("proxy", "127.0.0.1")]
    assert services["web"]["read_only"]
    assert services["worker"]["read_only"]


@contextlib.contextmanager
def started(service, database_url, log):
    """The service's own command and environment. Only addresses differ from a container's."""
    port = str(free_port())
    name, *arguments = (port if part == "8000" else part for part in service["command"])
    assert name == "weightd"
    settings = service["environment"]
    given = urlsplit(settings["WEIGHTD_DATABASE_URL"])
    assert (given.hostname, given.username) == ("postgres", urlsplit(database_url).username)
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=ROOT,
        env=environment(database_url) | settings | {"WEIGHTD_DATABASE_URL": database_url},
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    try:
        yield process, f"http://127.0.0.1:{port}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def is_ready(process, url):
    assert process.poll() is None
    with contextlib.suppress(requests.ConnectionError):
        return Client(url).send("GET", "/readyz").ok


@slow
def test_the_services_start_together_and_do_the_main_job(services, postgres, tmp_path):
    url, log = postgres.new_database(), tmp_path / "log"
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(log.open("a"))
        names = ["worker", *["web"] * services["web"]["scale"]]
        worker, *webs = (stack.enter_context(started(services[n], url, file)) for n in names)
        eventually(lambda: all(is_ready(*web) for web in webs), seconds=400)
        (key,) = re.findall(r"wd_\w+", log.read_text())
        first, second = (Client(address, key) for _, address in webs)
        Client(first.url).get("/v1/models", status=401)
        model = first.trained(texts())
        assert second.results(model, text="soup and bread")[0]["label"] == "food"
        refusal = second.post(f"{model}/learn", texts(), status=413)
        assert "WEIGHTD_MAX_LEARN_ROWS" in refusal["detail"]
        check = [sys.executable, *services["worker"]["healthcheck"]["test"][2:]]
        codes = [subprocess.call(check, env=environment(it)) for it in (url, f"{url}_gone")]
        assert codes == [0, 1]
        first.session.close()
        second.session.close()
        for process, _ in (worker, *webs):
            process.terminate()
        assert [process.wait(60) for process, _ in (worker, *webs)] == [0, 0, 0]
