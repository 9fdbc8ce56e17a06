"""Predictions, winning units and evaluation."""

from contextlib import ExitStack

from flask import Response
from marshmallow import Schema

from weightd.actions.documents import envelope
from weightd.actions.serving import answers
from weightd.api.access import rights
from weightd.api.http import (
    JSON_LINES,
    json_lines,
    json_of,
    reply,
    service,
    upload,
)
from weightd.api.replies import Answers, Evaluation
from weightd.api.routing import Routes
from weightd.api.streaming import json_list, reply_in_pieces
from weightd.core.kinds import KINDS
from weightd.engine.answering import Call
from weightd.engine.options import deciding_options
from weightd.formats.csv_output import csv_pieces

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
    data_options=(*map(deciding_options, KINDS.values()), *answers.EVALUATE_OPTIONS),
)
def evaluate(name: str) -> Response:
    """Measure a model on the given rows, or else on its test set"""
    return reply(answers.evaluate(service(), name, *upload(), rights()))


def _answer(name: str, call: Call) -> Response:
    data, options = upload()
    question = answers.Question(call, data, options, rights())
    with ExitStack() as stack:
        loaded = stack.enter_context(service().cache.reading(name, answers.version_in(options)))
        table, blocks, rare = stack.enter_context(answers.answered(service(), loaded, question))
        head = envelope(name, loaded) | ({"warnings": table.warnings} if table.warnings else {})
        if (form := options.get("format", "json")) == "json":
            start = json_of(head | {"results": []}).removesuffix(b"]}")
            return reply_in_pieces(json_list(start, blocks, b"]}\n"), stack, "application/json")
        headers = {f"Results-{key.title()}": head[key] for key in ("version", "updates")}
        headers["Results-Rows"] = table.size
        if form == "jsonl":
            return reply_in_pieces(map(json_lines, blocks), stack, JSON_LINES, headers)
        pieces = map(str.encode, csv_pieces(blocks, table.size, rare))
        return reply_in_pieces(pieces, stack, "text/csv; charset=utf-8", headers)
