"""`learn`: rows that change the active version before the reply."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice

from marshmallow import Schema

from weightd.actions.context import Service
from weightd.actions.data import load_options, required_table
from weightd.actions.learning.group_commit import Call, Sitting
from weightd.errors import Conflict, Invalid, TooLarge
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.runtime.commit_queue import Ticket
from weightd.runtime.locks import Busy
from weightd.schema import Json, choice
from weightd.store import models
from weightd.store.receipts import Retry


class LearnOptions(Schema):
    new_labels = choice("accept", "`reject` guards against typing errors.", "accept", "reject")
    novel = choice("learn", "`skip` neither learns nor stores novel rows.", "learn", "skip")


LEARN_OPTIONS = (LearnOptions, RoleOptions, FileOptions)
# Calls share a transaction up to so many rows and seconds: predictions wait for its commit.
_SHARED_ROWS, _SHARED_SECONDS = 64, 0.02
# Seconds that a transaction at first waits for the model's readers, holding up other writers.
_PATIENCE = 0.05


def learn(service: Service, name: str, upload: Upload, given: Json, retry: Retry | None) -> Json:
    """Each call is one update. Calls that arrive together share a transaction, and so its fsync."""
    options = load_options(given, *LEARN_OPTIONS)
    table = required_table(upload, options)
    service.config.require("max_learn_rows", table.size, "The number of rows to learn")
    return service.lessons.join(name, Call(table, options, retry), partial(_serve, service, name))


def _serve(service: Service, name: str, line: Sequence[Ticket[Call]]) -> None:
    patience = _PATIENCE
    while True:
        # Load a large version, or wait for its readers, now: not while every other writer waits.
        with suppress(Conflict), service.cache.reading(name):
            pass
        with suppress(Busy):
            return _sit(service, name, line, patience)
        patience *= 2


def _sit(service: Service, name: str, line: Sequence[Ticket[Call]], patience: float) -> None:
    replies: dict[Ticket[Call], Json] = {}
    try:
        with ExitStack() as until_committed, service.database.write() as connection:
            model = models.get(connection, name, locked=True)
            sitting = Sitting(service, connection, model, until_committed, patience)
            replies[line[0]] = sitting.answer(line[0].call)
            for ticket in _followers(line) if model.active_version else ():
                try:
                    replies[ticket] = sitting.answer(ticket.call)
                except (Invalid, TooLarge) as refusal:
                    ticket.outcome.set_exception(refusal)
                except Busy:
                    break
            sitting.save()
        sitting.finish()
    except Exception as error:
        # They must not simply go on waiting: a commit that fails may yet have happened.
        for ticket in replies:
            ticket.outcome.set_exception(error)
        raise
    for ticket, reply in replies.items():
        ticket.outcome.set_result(reply)


def _followers(line: Sequence[Ticket[Call]]) -> Iterator[Ticket[Call]]:
    rows, deadline = line[0].call.table.size, time.monotonic() + _SHARED_SECONDS
    for ticket in islice(line, 1, None):
        rows += ticket.call.table.size
        if rows > _SHARED_ROWS or time.monotonic() > deadline:
            return
        yield ticket
