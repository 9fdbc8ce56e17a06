"""The Python in the README and in docs/python.md, with the Dask recipe on a real cluster."""

import os
from contextlib import chdir

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import weightd
from tests.faults import slow
from tests.manual import python_blocks
from tests.samples import texts
from tests.server import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::weightd.WeightdWarning")


def test_the_examples_run(sqlite_api, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with chdir(tmp_path):
        exec("\n".join(python_blocks("docs/python.md", sqlite_api.url)), names := {})
    assert names["same"].predict(["The parcel never came"]) == ["shipping"]
    assert names["search"].best_score_ > 0.5
    assert names["run"]["state"] == "succeeded"


@slow
def test_dask_scores_a_partitioned_data_set_on_two_workers(tmp_path):
    exec(python_blocks("docs/python.md")[-1], recipe := {})
    weightd.Model().fit(texts()).save(tmp_path / "model.npz")
    model, source = weightd.load(tmp_path / "model.npz"), tmp_path / "in"
    source.mkdir()
    rows = pd.DataFrame({"id": range(601), "text": [*texts(600, 1)["texts"], None], "other": 1})
    for part, start in enumerate(range(0, 900, 100)):
        rows[start : start + 100].to_parquet(source / f"{part}.parquet")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as cluster:
        recipe["score_parquet"](cluster, model, source, tmp_path / "out", ["id"])
        assert len(set(cluster.run(os.getpid).values()) - {os.getpid()}) == 2
    scored = pd.read_parquet(tmp_path / "out").sort_values("id")
    columns = ("id", "label", "probability", "novel")
    expected = [{key: result[key] for key in columns} for result in model.results(rows)]
    assert scored.astype(object).where(scored.notna(), None).to_dict("records") == expected
