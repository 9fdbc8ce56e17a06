import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import Server, eventually

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A server with its demo models trained."""
    with Server(f"sqlite:///{tmp_path_factory.mktemp('site')}/weightd.db", "--demo") as server:
        eventually(lambda: all(m["active_version"] for m in server.get("/v1/models")["models"]))
        yield server


@pytest.fixture
def page(browser):
    """Fails its test on any console error, as a breach of the CSP is, that is not `expected`."""
    context = browser.new_context()
    page, errors = context.new_page(), []
    page.expected = ()
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    context.close()
    assert [error for error in errors if not any(map(error.__contains__, page.expected))] == []
