"""Teaching a model, taking lessons back, and the examples that it holds."""

import orjson
from flask import Response

from weightd.actions.documents import Page
from weightd.actions.learning import learn as learning
from weightd.actions.rows import erasing
from weightd.actions.rows import listing as examples
from weightd.api.http import csv_reply, reply, retryable_upload, service
from weightd.api.replies import Envelope, Examples, Forgotten, Learned
from weightd.api.requests import LARGEST_ID, ExamplesOptions, ForgetOptions, UndoOptions
from weightd.api.routing import Routes
from weightd.schema import Json

routes = Routes("learning", __name__, url_prefix="/v1/models", description="Learning row by row.")


@routes.call("POST", "/<name:name>/learn", {200: Learned}, data_options=learning.LEARN_OPTIONS)
def learn(name: str) -> Response:
    """Learn rows before the reply

    Each result says how its row was judged before. An `Idempotency-Key` header makes retries safe.
    """
    return reply(learning.learn(service(), name, *retryable_upload()))


@routes.call("POST", "/<name:name>/undo", {200: Envelope}, anywhere=UndoOptions)
def undo(name: str, options: Json) -> Response:
    """Go back to an earlier update, and drop the rows taught since"""
    return reply(erasing.undo(service(), name, options["to"]))


@routes.call(
    "POST", "/<name:name>/forget", {200: Forgotten, 202: Forgotten}, anywhere=ForgetOptions
)
def forget(name: str, options: Json) -> Response:
    """Erase examples by id, with everything learned from them

    If the active version has to be replaced, the reply is also the run that does so.
    """
    outcome = erasing.forget(service(), name, options["ids"], options["wait"])
    if "id" not in outcome:
        return reply(outcome)
    status = 200 if outcome["state"] == "succeeded" else 202
    return reply(outcome, status, Location=f"/v1/runs/{outcome['id']}")


@routes.call(
    "GET",
    "/<name:name>/examples",
    {200: Examples},
    scope="write",
    options=ExamplesOptions,
    also_returns="text/csv application/x-ndjson",
)
def list_examples(name: str, options: Json) -> Response:
    """List or download the training set and the taught rows"""
    limit = options["limit"] or (Page.limit if options["format"] == "json" else LARGEST_ID)
    page = examples.list_examples(
        service(), name, options["source"], Page(limit, options["offset"])
    )
    if options["format"] == "json":
        return reply(page)
    if options["format"] == "csv":
        return csv_reply(page["examples"])
    lines = (orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in page["examples"])
    return Response(b"".join(lines), mimetype="application/x-ndjson")
