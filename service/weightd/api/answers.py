"""Predictions, winning units and evaluation."""

from typing import Literal

from flask import Response
from marshmallow import Schema

from weightd.actions.serving import answers
from weightd.api.http import csv_reply, reply, service, upload
from weightd.api.replies import Answers, Evaluation
from weightd.api.routing import Routes
from weightd.core.kinds import KINDS

routes = Routes("answers", __name__, url_prefix="/v1/models", description="Asking a model.")

_OPTIONS: tuple[type[Schema], ...] = (
    *dict.fromkeys(kind.Options for kind in KINDS.values()),
    *answers.ANSWER_OPTIONS,
)


@routes.call(
    "POST",
    "/<name:name>/predict",
    {200: Answers},
    scope="predict",
    data_options=_OPTIONS,
    also_returns="text/csv",
)
def predict(name: str) -> Response:
    """Answer each row

    /v1/kinds says which options each kind takes.
    """
    return _answer(name, "predict")


@routes.call(
    "POST",
    "/<name:name>/winner",
    {200: Answers},
    scope="predict",
    data_options=_OPTIONS,
    also_returns="text/csv",
)
def winner(name: str) -> Response:
    """Find each row's winning unit"""
    return _answer(name, "winner")


@routes.call(
    "POST",
    "/<name:name>/evaluate",
    {200: Evaluation},
    scope="read",
    data_options=answers.EVALUATE_OPTIONS,
)
def evaluate(name: str) -> Response:
    """Measure a model on the given rows"""
    return reply(answers.evaluate(service(), name, *upload()))


def _answer(name: str, call: Literal["predict", "winner"]) -> Response:
    data, options = upload()
    document = answers.answer(service(), name, call, data, options)
    return csv_reply(document["results"]) if options.get("format") == "csv" else reply(document)
