"""Teaching a model, and taking lessons back."""

from flask import Response

from weightd.actions.learning import learn as learning
from weightd.actions.learning import undo as undoing
from weightd.api.http import reply, reply_with_run, retry_of, retryable_upload, service
from weightd.api.replies import Learned, Undone
from weightd.api.requests import UndoOptions
from weightd.api.routing import Routes
from weightd.schema import Json

routes = Routes("learning", __name__, url_prefix="/v1/models", description="Learning row by row.")


@routes.call("POST", "/<name:name>/learn", {200: Learned}, data_options=learning.LEARN_OPTIONS)
def learn(name: str) -> Response:
    """Learn rows before the reply

    Each result says how its row was judged before. An `Idempotency-Key` header makes retries safe.
    """
    return reply(learning.learn(service(), name, *retryable_upload(name)))


@routes.call("POST", "/<name:name>/undo", {200: Undone, 202: Undone}, anywhere=UndoOptions)
def undo(name: str, options: Json) -> Response:
    """Take back the last update, a given one, or all after one"""
    outcome = undoing.undo(service(), name, options, retry_of(name, options))
    return reply_with_run(outcome, outcome.get("run"))
