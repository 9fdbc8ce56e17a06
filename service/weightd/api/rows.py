"""The rows that a model holds."""

from flask import Response

from weightd.actions.documents import Page
from weightd.actions.rows import forgetting, listing, relabelling, results, test_set
from weightd.actions.training.runs import get_run
from weightd.api.http import (
    JSON_LINES,
    csv_reply,
    json_lines,
    reply,
    reply_with_run,
    retry_of,
    retryable_upload,
    service,
)
from weightd.api.replies import Examples, Forgotten, Run, StoredResults, TestSet
from weightd.api.requests import (
    LARGEST_ID,
    ExamplesOptions,
    ForgetOptions,
    RelabelOptions,
    ResultsOptions,
    RowPageOptions,
)
from weightd.api.routing import Routes
from weightd.schema import Json

routes = Routes("rows", __name__, url_prefix="/v1/models", description="Stored rows.")

_FILES = f"text/csv {JSON_LINES}"


@routes.call(
    "GET",
    "/<name:name>/examples",
    {200: Examples},
    scope="write",
    options=ExamplesOptions,
    also_returns=_FILES,
)
def list_examples(name: str, options: Json) -> Response:
    """List, search or download the training set and the taught rows"""
    usual = options.get("sample") or (Page.limit if options["format"] == "json" else LARGEST_ID)
    page = listing.list_examples(
        service(), name, options, Page(options["limit"] or usual, options["offset"])
    )
    if options["format"] == "json":
        return reply(page)
    if options["format"] == "csv":
        return csv_reply(page["examples"])
    return Response(json_lines(page["examples"]), mimetype=JSON_LINES)


@routes.call(
    "GET", "/<name:name>/results", {200: StoredResults}, scope="write", options=ResultsOptions
)
def sample_results(name: str, options: Json) -> Response:
    """Answer a sample of the stored rows, and the most novel ones"""
    return reply(results.sample_results(service(), name, options["sample"]))


@routes.call("POST", "/<name:name>/relabel", {200: Run, 202: Run}, anywhere=RelabelOptions)
def relabel(name: str, options: Json) -> Response:
    """Rename, merge or retire labels, and train a version with the new ones"""
    run_id = relabelling.relabel(service(), name, options["labels"], retry_of(name, options))
    run = get_run(service(), run_id, options["wait"], must_succeed=True)
    return reply_with_run(run, run)


@routes.call(
    "POST", "/<name:name>/forget", {200: Forgotten, 202: Forgotten}, anywhere=ForgetOptions
)
def forget(name: str, options: Json) -> Response:
    """Erase examples by id or number, with everything learned from them

    If a version has to be repaired, the reply is also the run that does so. The status is 202 while
    the `erasure` is pending.
    """
    outcome = forgetting.forget(service(), name, options, retry_of(name, options))
    location = {"Location": f"/v1/runs/{outcome['id']}"} if "id" in outcome else {}
    return reply(outcome, 202 if outcome.get("erasure") == "pending" else 200, **location)


@routes.call("PUT", "/<name:name>/test", {200: TestSet}, data_options=test_set.TEST_OPTIONS)
def put_test_set(name: str) -> Response:
    """Store the rows on which every run is scored, and which none trains on"""
    return reply(test_set.put_test_set(service(), name, *retryable_upload(name)))


@routes.call(
    "GET",
    "/<name:name>/test",
    {200: Examples},
    scope="write",
    options=RowPageOptions,
    also_returns=_FILES,
)
def get_test_set(name: str, options: Json) -> Response:
    """List or download the test set"""
    test_set.require_test_set(service(), name)
    return list_examples(name, options | {"source": "test"})


@routes.call("DELETE", "/<name:name>/test", {204: None})
def delete_test_set(name: str) -> Response:
    """Delete the test set"""
    test_set.delete_test_set(service(), name, retry_of(name, {}))
    return Response(status=204)
