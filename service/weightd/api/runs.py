"""Training, and the history that it leaves."""

import orjson
from flask import Response

from weightd.actions.documents import Page
from weightd.actions.serving.traffic_history import read_traffic
from weightd.actions.training import history, queueing, runs
from weightd.api.access import require_model, rights
from weightd.api.http import csv_reply, reply, retry_of, retryable_upload, service
from weightd.api.replies import History, Run, Runs
from weightd.api.requests import HistoryOptions, PageOptions, RunsOptions
from weightd.api.routing import Routes
from weightd.api.uploads import release_upload
from weightd.errors import Forbidden
from weightd.schema import Json

routes = Routes("training", __name__, url_prefix="/v1", description="Runs and error history.")


@routes.call(
    "POST", "/models/<name:name>/train", {200: Run, 202: Run}, data_options=queueing.TRAIN_OPTIONS
)
def train(name: str) -> Response:
    """Store data and queue a run

    Without data, train again on what is stored. With `wait`, the status is 200 once the run has
    succeeded, and an error if it has failed. An `Idempotency-Key` header makes retries safe.
    """
    run_id, wait = queueing.request_run(service(), name, *retryable_upload(name))
    release_upload()
    run = runs.get_run(service(), run_id, wait, must_succeed=True)
    status = 200 if wait and run["state"] == "succeeded" else 202
    return reply(run, status, Location=f"/v1/runs/{run_id}")


@routes.call("GET", "/models/<name:name>/runs", {200: Runs}, options=PageOptions)
def list_runs(name: str, options: Json) -> Response:
    """List a model's runs, oldest first"""
    return reply(runs.list_runs(service(), name, Page(**options)))


@routes.call("GET", "/runs", {200: Runs}, options=RunsOptions, checks_models=True)
def list_all_runs(options: Json) -> Response:
    """List the runs of all models, newest first"""
    for name in options.get("model", ()):
        require_model(name)
    names, page = options.get("model") or rights().models, Page(options["limit"], options["offset"])
    return reply(runs.list_all_runs(service(), names, options["state"], page))


@routes.call("GET", "/runs/<id:id>", {200: Run}, options=runs.WaitOption, checks_models=True)
def get_run(id: int, options: Json) -> Response:
    """Read a run"""
    _require_own_run(id)
    return reply(runs.get_run(service(), id, options["wait"]))


@routes.call("POST", "/runs/<id:id>/cancel", {200: Run}, checks_models=True)
def cancel_run(id: int) -> Response:
    """Cancel a run that is queued or running"""
    _require_own_run(id)
    retry = retry_of(runs.get_run(service(), id)["model"], {"id": id})
    return reply(runs.cancel_run(service(), id, retry))


@routes.call(
    "GET",
    "/models/<name:name>/history",
    {200: History},
    options=HistoryOptions,
    also_returns="text/csv",
)
def read_history(name: str, options: Json) -> Response:
    """Read error history, also while a run goes on, or the counts of traffic"""
    read = read_traffic if options["source"] == "traffic" else history.read_history
    document = read(service(), name, options)
    points = f"[{','.join(document['points'])}]"
    if options["format"] == "csv":
        table = csv_reply(orjson.loads(points), history.POINT_FIELDS)
        for key in ("total", "sampled", "cursor"):
            table.headers[f"History-{key.title()}"] = orjson.dumps(document[key]).decode()
        return table
    return reply(document | {"points": orjson.Fragment(points)})


def _require_own_run(run_id: int) -> None:
    if (names := rights().models) and runs.get_run(service(), run_id)["model"] not in names:
        raise Forbidden(f"This key is limited to other models than that of run {run_id}.")
