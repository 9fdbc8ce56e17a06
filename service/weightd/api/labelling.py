"""The labelling loop: the pool, and which rows to look at."""

from flask import Response

from weightd.actions.labelling import suggestions, suspects, topics, validation
from weightd.actions.labelling.requests import Pending
from weightd.actions.rows import pool
from weightd.api.http import csv_reply, reply, retry_of, retryable_upload, service
from weightd.api.replies import Pooled, Run, Suggestions, Suspects, Topics, Validation
from weightd.api.requests import (
    AnalysisOptions,
    SkipOptions,
    SuggestionsOptions,
    SuspectsOptions,
    TopicsOptions,
)
from weightd.api.routing import Routes
from weightd.schema import Json

routes = Routes("labelling", __name__, url_prefix="/v1/models", description="The labelling loop.")


@routes.call("POST", "/<name:name>/pool", {200: Pooled}, data_options=pool.POOL_OPTIONS)
def add_to_pool(name: str) -> Response:
    """Store rows without labels"""
    return reply(pool.add_to_pool(service(), name, *retryable_upload(name)))


@routes.call("DELETE", "/<name:name>/pool", {204: None})
def clear_pool(name: str) -> Response:
    """Empty the pool"""
    pool.clear_pool(service(), name, retry_of(name, {}))
    return Response(status=204)


@routes.call(
    "GET",
    "/<name:name>/suggestions",
    {200: Suggestions, 202: Run},
    scope="write",
    options=SuggestionsOptions,
    also_returns="text/csv",
)
def suggest_rows(name: str, options: Json) -> Response:
    """Say which rows of the pool to label next

    For ten minutes, they are suggested to nobody else.
    """
    return _reply(suggestions.suggest(service(), name, options), "suggestions", options)


@routes.call("POST", "/<name:name>/skip", {204: None}, anywhere=SkipOptions)
def skip_rows(name: str, options: Json) -> Response:
    """Stop suggesting some rows of the pool"""
    suggestions.skip(service(), name, options, retry_of(name, options))
    return Response(status=204)


@routes.call(
    "GET", "/<name:name>/topics", {200: Topics, 202: Run}, scope="write", options=TopicsOptions
)
def list_topics(name: str, options: Json) -> Response:
    """Group the pool's rows, largest group first"""
    return _reply(topics.list_topics(service(), name, options), "topics", options)


@routes.call(
    "GET",
    "/<name:name>/suspects",
    {200: Suspects, 202: Run},
    scope="write",
    options=SuspectsOptions,
    also_returns="text/csv",
)
def list_suspects(name: str, options: Json) -> Response:
    """List the stored rows whose label is probably wrong, likeliest first"""
    return _reply(suspects.list_suspects(service(), name, options), "suspects", options)


@routes.call(
    "GET",
    "/<name:name>/validation",
    {200: Validation, 202: Run},
    scope="write",
    options=AnalysisOptions,
)
def read_validation(name: str, options: Json) -> Response:
    """Measure the active version on the test set, or else by cross-validation"""
    return _reply(validation.read_validation(service(), name, options), "", options)


def _reply(outcome: Json | Pending, rows: str, options: Json) -> Response:
    if isinstance(outcome, Pending):
        return reply(outcome.run, 202, Location=f"/v1/runs/{outcome.run['id']}")
    return csv_reply(outcome[rows]) if options.get("format") == "csv" else reply(outcome)
