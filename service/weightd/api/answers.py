"""Predictions, winning units and evaluation."""

from contextlib import ExitStack
from itertools import chain

from flask import Response
from marshmallow import Schema

from weightd.actions.serving import answers
from weightd.api.access import rights
from weightd.api.http import (
    JSON_LINES,
    csv_reply,
    json_lines,
    json_of,
    reply,
    reply_in_blocks,
    service,
    upload,
)
from weightd.api.replies import Answers, Evaluation
from weightd.api.routing import Routes
from weightd.core.kinds import KINDS
from weightd.engine.answering import Call

routes = Routes("answers", __name__, url_prefix="/v1/models", description="Asking a model.")

_OPTIONS: tuple[type[Schema], ...] = (
    *dict.fromkeys(kind.Options.schema for kind in KINDS.values()),
    *answers.ANSWER_OPTIONS,
)


@routes.call(
    "POST",
    "/<name:name>/predict",
    {200: Answers},
    scope="predict",
    data_options=_OPTIONS,
    also_returns=f"text/csv {JSON_LINES}",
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
    also_returns=f"text/csv {JSON_LINES}",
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
    """Measure a model on the given rows, or else on its test set"""
    return reply(answers.evaluate(service(), name, *upload(), rights()))


def _answer(name: str, call: Call) -> Response:
    data, options = upload()
    question = answers.Question(call, data, options, rights())
    if options.get("format") == "csv":
        return csv_reply(list(chain(*answers.answer(service(), name, question, list)["results"])))
    if options.get("format") == "jsonl":
        return _streamed(name, question)
    return reply_in_blocks(answers.answer(service(), name, question, json_of), "results")


def _streamed(name: str, question: answers.Question) -> Response:
    with ExitStack() as stack:
        head, blocks = stack.enter_context(answers.streamed(service(), name, question))
        headers = {f"Results-{key.title()}": head[key] for key in ("version", "updates", "rows")}
        response = Response(map(json_lines, blocks), headers=headers, mimetype=JSON_LINES)
        response.call_on_close(stack.pop_all().close)
    return response
