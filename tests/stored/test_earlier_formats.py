"""Every database and export that a release has written opens whole."""

import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import weightd
from tests.server import Server, eventually
from weightd.core.state import FORMAT
from weightd.store.database import Database
from weightd.store.migrate import migrate_to

FOLDERS = sorted(Path(__file__).parent.glob("format*"))
UNRELEASED = ("format2", "format2-schema3", "format2-schema4")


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
    assert server.get(model)["description"] == expected.get("description", "")
    stored = server.get(f"{model}/examples")["examples"]
    rows = expected["examples"]
    assert [row | {"_number": 0} for row in stored] == [row | {"_number": 0} for row in rows]
    assert server.get(f"{model}/examples", source="pool")["examples"] == expected.get("pool", [])
    if expected["learns"]:
        assert server.post(f"{model}/learn", expected["question"])["learned"] == 4


def restored(folder, url, scratch):
    """The URL of the folder's database. Postgres gets the same schema, and the same rows."""
    (file := scratch / "weightd.db").write_bytes(unpacked(folder, "weightd.db"))
    if url.startswith("sqlite"):
        return f"sqlite:///{file}"
    with (
        closing(Database(str(file))) as source,
        closing(Database(url)) as target,
        source.read() as reading,
        target.write() as writing,
    ):
        migrate_to(writing, reading.exec_driver_sql("SELECT * FROM alembic_version").scalar())
        (schema := sa.MetaData()).reflect(writing, only=lambda name, _: name != "alembic_version")
        for table in schema.sorted_tables:
            if rows := reading.execute(sa.select(table)).mappings().all():
                writing.execute(table.insert(), rows)
            if rows and "id" in table.c:
                last = max(row["id"] for row in rows)
                writing.exec_driver_sql(f"SELECT setval('{table.name}_id_seq', {last})")
    return url


def test_the_current_format_is_recorded():
    assert f"format{FORMAT}" in [folder.name for folder in FOLDERS]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_database_opens_answers_learns_and_trains(folder, new_database, on_demand, tmp_path):
    url = new_database()
    if folder.name.startswith(f"format{FORMAT}"):
        on_demand("postgres", url)
    if folder.name in UNRELEASED:
        on_demand("sqlite", url)
    with Server(restored(folder, url, tmp_path)) as server:
        for expected in json.loads(unpacked(folder, "expected.json")):
            model, question = f"/v1/models/{expected['name']}", expected["question"]
            assert server.get(f"{model}/history")["total"] == expected["points"]
            for number, results in expected.get("by_version", {}).items():
                assert_still_holds(results, server.results(model, **question, version=int(number)))
            assert_whole(server, model, expected)
            if expected["learns"]:
                server.post(f"{model}/undo")
                assert_still_holds(expected["results"], server.results(model, **question))
            versions = server.get(f"{model}/versions")["total"]
            if expected.get("trains", True):
                assert server.train(model)["version"] == versions + 1
            else:
                assert "not stored" in server.train(model, status=409)["detail"]


def test_a_past_of_format_1_can_be_rolled_back_and_forgotten(new_database, tmp_path):
    with Server(
        restored(Path(__file__).parent / "format1-lives", new_database(), tmp_path)
    ) as server:
        model = "/v1/models/perceptron-rolled-back"
        eventually(lambda: "harp" in server.get(f"{model}/versions/1")["labels"])
        assert server.get(f"{model}/versions/2")["metrics"]["measured_on"] == "training"
        for number, rows in ((1, 30), (2, 39)):
            server.call("PATCH", model, {"active_version": number})
            assert server.get(f"{model}/examples", source="train")["total"] == rows
        newest = server.get(f"{model}/versions/2")["run"]
        server.call("PATCH", model, {"active_version": 1})
        server.train(model, from_run=newest, activate=False)
        assert server.get(f"{model}/examples", source="train")["total"] == 39
        server.call("PATCH", model, {"active_version": 2})
        replacement = server.post(f"{model}/forget", {"numbers": [0]})["version"]
        labels = server.get(f"{model}/versions/{replacement}")["labels"]
        assert {"tulip", "comet", "violin", "harp"} == set(labels) - {"food", "sport", "travel"}


def test_a_run_that_was_queued_in_format_1_is_carried_out(new_database, on_demand, tmp_path):
    url = on_demand("postgres", new_database())
    url = restored(Path(__file__).parent / "format1-lives", url, tmp_path)
    with closing(Database(url)) as database, database.write() as connection:
        queued = "state = 'queued', version = NULL, settings = :settings"
        settings = {"settings": json.dumps({"params": {}, "input": {}})}
        connection.execute(sa.text(f"UPDATE runs SET {queued} WHERE id = 2"), settings)
    with Server(url) as server:
        run = server.get("/v1/runs/2", wait=60)
        assert (run["error"], run["version"], run["data"]["rows"]) == (None, 3, 39)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_exports_import_answer_and_learn(folder, api, on_demand):
    if folder.name in UNRELEASED:
        on_demand("postgres", api.database_url)
    for expected in json.loads(unpacked(folder, "expected.json")):
        name = f"{folder.name}-{expected['name']}"
        content = unpacked(folder, f"{expected['name']}.npz")
        api.post(f"/v1/models/import?name={name}", status=201, data=content)
        assert_whole(api, f"/v1/models/{name}", expected)


@pytest.mark.parametrize(("name", "tolerance"), [("format1", 1e-4), ("format2", 0.05)])
def test_exports_with_an_encoder_answer_as_before(minilm, name, tolerance):
    """Format 2 computes in int8, which another CPU may round differently."""
    folder = Path(__file__).parent / "encoders"
    model, expected = (
        weightd.load(unpacked(folder, f"{name}.npz")),
        unpacked(folder, f"{name}.json"),
    )
    for text, result in json.loads(expected):
        (now,) = model.results([text])
        assert (now["label"], now["novel"]) == (result["label"], result["novel"])
        assert now["score"] == pytest.approx(result["score"], abs=tolerance)
