"""Every database and export that a release has written opens whole."""

import gzip
import json
from pathlib import Path

import pytest

from tests.server import Server
from weightd.core.state import FORMAT

FOLDERS = sorted(Path(__file__).parent.glob("format*"))


def unpacked(folder, name):
    return gzip.decompress((folder / f"{name}.gz").read_bytes())


def assert_still_holds(then, now):
    """Results may gain fields, and another CPU may round sums differently."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_still_holds(value, now[key])
    elif isinstance(then, list):
        for old, new in zip(then, now, strict=True):
            assert_still_holds(old, new)
    else:
        assert now == (pytest.approx(then, rel=1e-4, abs=1e-4) if type(then) is float else then)


def assert_whole(server, model, expected):
    assert_still_holds(expected["results"], server.results(model, **expected["question"]))
    assert server.get(f"{model}/examples")["examples"] == expected["examples"]
    if expected["learns"]:
        assert server.post(f"{model}/learn", expected["question"])["learned"] == 4


def test_the_current_format_is_recorded():
    assert f"format{FORMAT}" in [folder.name for folder in FOLDERS]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_database_opens_answers_learns_and_trains(folder, tmp_path):
    (tmp_path / "weightd.db").write_bytes(unpacked(folder, "weightd.db"))
    with Server(f"sqlite:///{tmp_path}/weightd.db") as server:
        for expected in json.loads(unpacked(folder, "expected.json")):
            model = f"/v1/models/{expected['name']}"
            assert server.get(f"{model}/history")["total"] == expected["points"]
            assert_whole(server, model, expected)
            assert server.train(model)["version"] == 2


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_exports_import_answer_and_learn(folder, api):
    for expected in json.loads(unpacked(folder, "expected.json")):
        name = f"{folder.name}-{expected['name']}"
        content = unpacked(folder, f"{expected['name']}.npz")
        api.post(f"/v1/models/import?name={name}", status=201, data=content)
        assert_whole(api, f"/v1/models/{name}", expected)
