from tests.samples import as_csv

FILE = as_csv(
    ["size", "colour", "species"],
    [[n % 7 + 0.5, ["red", "blue"][n % 2], "ab"[n % 2]] for n in range(40)],
)


def test_inspect_reports_what_train_then_does_and_stores_nothing(api):
    model = api.create()
    before, options = api.get(model), {"label_column": "species", "ignore": "colour"}
    report = api.post(f"{model}/inspect", data=FILE, params=options)
    assert (report["rows"], report["problem"], list(report["left_out"])) == (40, None, ["colour"])
    assert report["samples"][0] == {"column": "size", "cells": ["0.5", "0.5", "0.5"], "distinct": 7}
    assert api.get(model) == before
    assert api.post("/v1/inspect", data=FILE, params=options) | {"model": report["model"]} == report
    assert api.get(f"{model}/examples")["total"] == api.get(f"{model}/runs")["total"] == 0
    read = api.train(model, FILE, **options)["data"]
    assert read == {key: report[key] for key in read}


def test_data_that_cannot_train_is_still_described(api):
    model = api.create()
    report = api.post(f"{model}/inspect", data=FILE)
    assert report["problem"] == api.train(model, FILE, status=422)["detail"]
    assert report["columns"]["numbers"] == ["size"]
    report = api.post(f"{model}/inspect", data=FILE, params={"ignore": "size:species"})
    assert (report["columns"], len(report["samples"])) == (None, 3)
    assert "no data" in api.post(f"{model}/inspect", status=422)["detail"]
    api.post("/v1/models/absent/inspect", data=FILE, status=404)
