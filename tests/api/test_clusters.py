"""Clusters, their stored rows, and rows that are marked as faults."""

import numpy as np
import pytest

from tests.samples import as_csv, blobs

VECTORS = np.array(blobs()["vectors"])


@pytest.mark.parametrize("kind", ["som", "art"])
def test_a_cluster_has_its_size_its_profile_and_its_rows(api, kind):
    model = api.trained({"vectors": VECTORS.tolist()}, kind)
    clusters = api.get(f"{model}/clusters")["clusters"]
    assert [cluster["size"] for cluster in clusters] == [30] * 3
    for cluster in clusters:
        rows = api.get(f"{model}/examples", cluster=cluster["cluster"])["examples"]
        top = cluster["profile"][0]
        assert top["mean"] == pytest.approx(
            np.mean([row[top["feature"]] for row in rows]), abs=1e-3
        )
        assert len(cluster["examples"]) == 5
        assert all(row in rows for row in cluster["examples"])
    typical = clusters[0]["examples"][0]
    api.post(f"{model}/forget", {"numbers": [typical["_number"]]})
    assert typical not in [
        row for it in api.get(f"{model}/clusters")["clusters"] for row in it["examples"]
    ]


def test_other_kinds_have_no_clusters(sqlite_api):
    assert "no clusters" in sqlite_api.get(f"{sqlite_api.trained(blobs())}/clusters", 422)["detail"]


def test_faults_are_told_by_usual_marks_or_by_name(sqlite_api):
    model = sqlite_api.trained({"vectors": VECTORS.tolist()}, "som")

    def evaluate(column, ordinary, fault, status=200, **options):
        rows = [[*row, ordinary] for row in VECTORS[:9]] + [[40, 0, 0, 0, fault]]
        body = as_csv(["x0", "x1", "x2", "x3", column], rows)
        return sqlite_api.post(f"{model}/evaluate", status=status, data=body, params=options)

    for reply in (
        evaluate("fault", 0, 1),
        evaluate("label", 1, -1),
        evaluate("anomaly", "False", "True"),
        evaluate("label", "Normal", "leak"),
        evaluate("state", "idle", "leak", label_column="state", fault_label="leak"),
        evaluate("label", "idle", "leak", normal_label="idle"),
    ):
        figures = [reply[key] for key in ("faults", "novelty_auc", "fault_recall", "false_alarms")]
        assert figures == [1, 1, 1, 0]
    assert "fault_label" in evaluate("label", "idle", "leak")["warnings"][0]
    assert "'leak'" in evaluate("label", "idle", "leak", 422, fault_label="leek")["detail"]
