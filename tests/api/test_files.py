"""Every format gives the same model and the same answers over HTTP."""

import gzip

import pytest

from tests import samples
from tests.formats.files import WRITERS, as_workbook

HEADER = ["a", "b", "c", "d", "label"]
BLOBS = samples.blobs(30)
ROWS = [[*row, label] for row, label in zip(BLOBS["vectors"], BLOBS["labels"], strict=True)]


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_works_like_json(api, form):
    content = WRITERS[form](HEADER, ROWS)
    clean, model = api.trained(BLOBS | {"columns": HEADER[:4]}), api.trained(content)
    ways = {
        "predict": {"data": content},
        "winner": {"files": {"file": ("rows", content)}},
        "evaluate": {"data": gzip.compress(content)},
    }
    for call, request in ways.items():
        expected = api.post(f"{clean}/{call}", BLOBS)
        assert api.post(f"{model}/{call}", **request) | {"model": expected["model"]} == expected


def test_the_run_says_which_sheet_it_read(api):
    content = as_workbook(Notes=[["Draft"]], Data=[HEADER, *ROWS])
    model = api.create()
    assert "sheet=NAME" in api.train(model, content, 422)["detail"]
    assert api.train(model, content, sheet="Data")["data"]["notes"] == ["Read as the sheet 'Data'."]
