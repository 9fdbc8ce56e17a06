import json
import re
import subprocess

import pytest

from tests.reference import reference
from tests.server import ROOT, Server
from weightd.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def curl_blocks(page):
    """Each shell block that calls the service, and the JSON block right after it, if any."""
    blocks = re.findall(r"```sh\n(.*?)```(?:\n\n```json\n(.*?)```)?", page.read_text(), re.DOTALL)
    return [(script, shown) for script, shown in blocks if "localhost:8000/v" in script]


def assert_shows(shown, actual):
    """Docs may leave out keys and the ends of lists, and round numbers."""
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert_shows(value, actual[key])
    elif isinstance(shown, list):
        for value, found in zip(shown, actual[: len(shown)], strict=True):
            assert_shows(value, found)
    else:
        assert actual == (pytest.approx(shown, abs=0.02) if type(shown) is float else shown)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("docs") / "weightd.db") as server:
        yield server


@pytest.mark.parametrize("page", [p for p in PAGES if curl_blocks(p)], ids=lambda p: p.name)
def test_the_examples_run_and_print_what_is_shown(page, server, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    strict_curl = 'curl() { command curl --noproxy "*" --silent --fail-with-body "$@"; }\n'
    for model in server.get("/v1/models")["models"]:
        server.call("DELETE", f"/v1/models/{model['name']}", status=204)
    for script, shown in curl_blocks(page):
        script = script.replace("localhost:8000", server.url.removeprefix("http://"))
        command = ["bash", "-e", "-c", strict_curl + script]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0, script + ran.stdout + ran.stderr
        if shown:
            assert_shows(json.loads(shown), json.loads(ran.stdout.splitlines()[-1]))


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference() + "\n", "run `make docs`"


def test_the_readme_lists_every_page_and_links_lead_somewhere():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"


def test_every_command_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in main.commands if f"weightd {name}" not in manual] == []
