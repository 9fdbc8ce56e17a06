"""weightd as users install it, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.faults import ROUNDS
from tests.manual import python_blocks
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


def lend_compiled_kernels(package):
    """Saves a minute for each install. Numba knows a source file by its time and size."""
    for index in (ROOT / "service/weightd").rglob("*.nb[ic]"):
        source = index.parents[1] / f"{index.name.partition('.')[0]}.py"
        installed = package / source.relative_to(ROOT / "service/weightd")
        if source.exists() and installed.exists() and installed.read_bytes() == source.read_bytes():
            shutil.copystat(source, installed)
            (installed.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(index, installed.parent / "__pycache__")


def test_the_main_job_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    venv = tmp_path / "venv"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    # Installing from the URL builds a wheel too, so the second install runs on demand.
    for source in (f"git+{ROOT.as_uri()}", *([wheel_of(ROOT, tmp_path)] if ROUNDS else [])):
        pip("--python", venv / "bin/python", "uninstall", "--yes", "weightd")
        pip("--python", venv / "bin/python", "install", "--no-compile", source)
        lend_compiled_kernels(next(venv.glob("lib/*/site-packages/weightd")))
        with Server("weightd.db", command=[venv / "bin/weightd"], cwd=tmp_path) as server:
            model = server.trained(texts())
            assert server.results(model, text="soup and bread")[0]["label"] == "food"
            assert server.get(f"{model}/history")["total"] > 0
            for kind in ("som", "art"):
                (result,) = server.results(server.trained(blobs(), kind), "winner", **blobs(1))
                assert result["unit"] >= 0
            readme = "\n".join(python_blocks("README.md", server.url))
            printed = subprocess.check_output([venv / "bin/python", "-c", readme], cwd=tmp_path)
            assert printed.decode().split() == ["['billing']", "billing"]
            assert server.send("GET", "/docs").ok
            links = re.findall(r'"/?(dashboard/[^"]+)"', server.send("GET", "/").text)
            assert {server.send("GET", f"/{link}").status_code for link in links} == {200}
