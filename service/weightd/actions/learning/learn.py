"""`learn`: rows that change the active version before the reply."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice

import numpy as np

from weightd.actions.context import Service
from weightd.actions.learning.catch_up import CatchUp, load_rows
from weightd.actions.learning.group_commit import Call, GroupCommit, learn_call
from weightd.actions.learning.pauses import (
    Paused,
    lessons_paused,
    require_unpaused,
    wait_until_unpaused,
)
from weightd.actions.retries import Retry, once
from weightd.actions.rows.pool import model_columns
from weightd.actions.rows.recipes import recipe_of
from weightd.actions.rows.uploads import read_appended
from weightd.actions.versions.activation import Candidate, offer
from weightd.actions.versions.creation import NewVersion, create_version
from weightd.core.online.replay_buffer import ReplayBuffer
from weightd.engine.lessons import LearnOptions, blank_network, first_lesson_from_pool
from weightd.engine.options import load_options, required_table
from weightd.errors import Conflict, Invalid, NotFound, TooLarge
from weightd.formats.options import FileOptions, RoleOptions
from weightd.formats.reader import Upload
from weightd.runtime.cached_version import CachedVersion
from weightd.runtime.commit_queue import QueuedCall
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import Connection, examples, idempotency, models, versions
from weightd.store.snapshots import Outdated
from weightd.store.versions import Head

LEARN_OPTIONS = (LearnOptions, RoleOptions, FileOptions)
# Calls share a transaction up to so many rows and seconds. A larger call is learned outside it.
_SHARED_ROWS, _SHARED_SECONDS = 64, 0.04
# The most rows that are fetched for the replay buffer while the write lock is held.
_FETCHED_WHILE_LOCKED = 256


def learn(service: Service, name: str, upload: Upload, given: Json, retry: Retry | None) -> Json:
    """Each call is one update. Calls that arrive together share a transaction, and so its fsync."""
    options = load_options(given, *LEARN_OPTIONS)
    table = required_table(upload, options)
    service.config.require("max_learn_rows", table.size, "The number of rows to learn")
    try:
        return service.commit_queues.submit(
            name, Call(table, options, retry), partial(_serve, service, name)
        )
    except NotFound:
        # The model may have been renamed since this call's first try.
        with service.database.read() as connection:
            if (reply := idempotency.find(connection, retry)) is None:
                raise
        return reply


def _serve(service: Service, name: str, queue: Sequence[QueuedCall[Call]]) -> None:
    first, seconds = queue[0], service.config.lease_seconds
    while True:
        try:
            if not _load(service, name):
                reply = once(service, first.call.retry, lambda: _start(service, name, first.call))
            elif first.call.table.size <= _SHARED_ROWS:
                return _learn_together(service, name, queue)
            else:
                alone = partial(_learn_alone, service, name, first.call, seconds)
                reply = once(service, first.call.retry, alone)
            return first.outcome.set_result(reply)
        except Paused:
            wait_until_unpaused(service, name)
        except Outdated:
            seconds *= 2


def _load(service: Service, name: str) -> bool:
    """Load the active version and its rows before any lock is taken. False if there is none."""
    try:
        head, cached = service.cache.current(name)
    except versions.Untrained:
        return False
    with cached.writing:
        cached.sync_standby()
    with cached.reading() as state:
        if (
            cached.buffer is None
            or len(state.examples) - len(cached.buffer) > _FETCHED_WHILE_LOCKED
        ):
            with service.database.read() as connection:
                _buffer(service, connection, head, cached, state)
    return True


def _buffer(
    service: Service, connection: Connection, head: Head, cached: CachedVersion, state: VersionState
) -> ReplayBuffer:
    """The rows that `state` has learned from."""
    buffer, cached.buffer = cached.buffer or ReplayBuffer(state.examples), None
    buffer.align(state.examples)
    if buffer.unfetched:
        cached.recipe = cached.recipe or versions.recipe(connection, head.version_id)
        load_rows(buffer, connection, head.model_id, cached.recipe, state.network, service.config)
    cached.buffer = buffer
    return buffer


@contextmanager
def _dropping_on_failure(cached: CachedVersion) -> Iterator[None]:
    """Drop the replay buffer if the commit fails, because its row numbers will be used again."""
    try:
        yield
    except Invalid, TooLarge, Outdated:
        raise
    except BaseException:
        cached.buffer = None
        raise


def _learn_together(service: Service, name: str, queue: Sequence[QueuedCall[Call]]) -> None:
    replies: dict[QueuedCall[Call], Json] = {}
    try:
        with ExitStack() as until_published:
            with service.database.write() as connection:
                require_unpaused(model := models.get(connection, name, locked=True))
                if model.active_version is None:
                    raise Outdated
                head = versions.head(connection, name)
                cached = until_published.enter_context(service.cache.writing(head))
                until_published.enter_context(_dropping_on_failure(cached))
                state, added = cached.take_latest(connection, head)
                buffer = _buffer(service, connection, head, cached, state)
                group = GroupCommit(connection, model, head, state, buffer)
                for queued in _group(queue):
                    try:
                        call = queued.call
                        replies[queued] = idempotency.find(connection, call.retry) or group.add(
                            learn_call(state, buffer, call, head.defaults, service.config),
                            call.retry,
                        )
                    except (Invalid, TooLarge) as refusal:
                        queued.outcome.set_exception(refusal)
                group.save()
            cached.publish(state, group.revision, None if added is None else added + group.entries)
    except Exception as error:
        # Fail the grouped calls rather than run them again: the commit may have succeeded.
        for queued in replies:
            queued.outcome.set_exception(error)
        raise
    for queued, reply in replies.items():
        queued.outcome.set_result(reply)


def _group(queue: Sequence[QueuedCall[Call]]) -> Iterator[QueuedCall[Call]]:
    rows, deadline = queue[0].call.table.size, time.monotonic() + _SHARED_SECONDS
    yield queue[0]
    for queued in islice(queue, 1, None):
        rows += queued.call.table.size
        if rows > _SHARED_ROWS or time.monotonic() > deadline:
            return
        yield queued


def _learn_alone(service: Service, name: str, call: Call, seconds: float) -> Json:
    """A large call takes no lock while it is learned. The model's other lessons wait."""
    with lessons_paused(service, name, seconds):
        head, cached = service.cache.current(name)
        with cached.reading() as live:
            state = live.clone()
        with service.database.read() as connection:
            buffer = _buffer(service, connection, head, cached, state)
        update = learn_call(state, buffer, call, head.defaults, service.config)
        with _dropping_on_failure(cached), service.database.write() as connection:
            model = models.get(connection, name, locked=True)
            if model.active_version != head.number or versions.head(connection, name) != head:
                raise Outdated
            group = GroupCommit(connection, model, head, state, buffer)
            reply = group.add(update, call.retry)
            group.save()
        service.cache.adopt(head._replace(revision=group.revision), state)
    return reply


def _start(service: Service, name: str, call: Call) -> Json:
    """Give an untrained model a blank version and its first lesson. Open runs replace it."""
    limits = service.config
    with service.database.read() as connection:
        model = models.get(connection, name)
        if model.active_version is not None:
            raise Outdated
        if waiting := versions.all_of(connection, model.id):
            raise Conflict(
                f"No version is active. Set `active_version`, for instance to {waiting[-1].number}."
            )
        first = examples.first_upload(connection, model.uploads)
        pooled = None if first else model_columns(connection, model)
    if pooled is None:
        data = read_appended(call.table, call.options, model, first, limits).data
    else:
        data = first_lesson_from_pool(model.kind, call.table, call.options, pooled, limits)
    recipe: Json = recipe_of(model) | {"uploads": []}
    network, options = blank_network(model.kind, data, recipe, call.options, limits)
    new = NewVersion("learn", VersionState(network, np.empty(0, np.int64)), recipe)
    catch_up = CatchUp.of_new(service, model, new)
    catch_up.advance()
    call = call._replace(options=options)
    # On a copy, because the lessons before this one are stored with a summary of their own.
    state = catch_up.state.clone()
    update = learn_call(state, catch_up.buffer, call, model.defaults, limits)
    with service.database.write() as connection:
        if (current := models.lock_again(connection, model)).last_version != model.last_version:
            raise Outdated
        catch_up.finish(connection, current)
        version = create_version(connection, current, new)
        catch_up.store(connection, current, version)
        offer(connection, current, version, Candidate(stand_in=True))
        group = GroupCommit(
            connection, current, versions.head(connection, name), state, catch_up.buffer
        )
        reply = group.add(update, call.retry)
        group.save()
    return reply
