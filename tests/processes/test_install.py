"""weightd as users install it, outside the checkout."""

import os
import subprocess
import sys

import pytest

from tests.samples import blobs, texts
from tests.server import ROOT, Server

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="slow; set CI=true to try installs"
)


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def wheel_of(source, folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, source)
    return next(folder.glob("weightd-*.whl"))


def test_the_main_job_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["--python", venv / "bin/python", "install", "--no-compile"]
    for source in (wheel_of(ROOT, tmp_path), f"git+{ROOT.as_uri()}"):
        pip("--python", venv / "bin/python", "uninstall", "--yes", "weightd")
        pip(*install, source)
        command = [venv / "bin/weightd"]
        with Server("weightd.db", command=command, cwd=tmp_path) as server:
            model = server.trained(texts())
            assert server.results(model, text="soup and bread")[0]["label"] == "food"
            assert server.get(f"{model}/history")["total"] > 0
            for kind in ("som", "art"):
                assert (
                    server.results(server.trained(blobs(), kind), "winner", **blobs(1))[0]["unit"]
                    >= 0
                )
            assert server.send("GET", "/docs").ok
