"""`learn` calls that share a transaction, made to do so by holding the model's lock meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.samples import blobs, texts
from tests.server import eventually
from weightd.actions.context import Service
from weightd.actions.documents import envelope
from weightd.actions.learning import learn as learning
from weightd.actions.serving import answers
from weightd.config import Config
from weightd.errors import Invalid, Unavailable
from weightd.formats.reader import open_document
from weightd.rights import FULL_RIGHTS
from weightd.store import history, models
from weightd.store.idempotency import Retry


@pytest.fixture
def service(api):
    service = Service(Config(database_url=api.database_url))
    with closing(service.database):
        yield service


def learn_together(service, model, bodies, retries=None):
    """Each call's reply or error."""
    name, calls = model.rpartition("/")[2], []
    with ThreadPoolExecutor(len(bodies)) as pool, service.database.write() as connection:
        models.get(connection, name, locked=True)
        for body, retry in zip(bodies, retries or [None] * len(bodies), strict=True):
            upload = open_document(body, service.config)
            calls.append(pool.submit(learning.learn, service, name, upload, upload.options, retry))
            eventually(
                lambda: len(service.commit_queues._queues.get(name, ())) == len(calls), pause=0.001
            )
    return [call.exception() or call.result() for call in calls]


def ask(service, model, body):
    upload = open_document(body, service.config)
    question = answers.Question("predict", upload, {}, FULL_RIGHTS)
    name = model.rpartition("/")[2]
    with (
        service.cache.reading(name) as loaded,
        answers.answered(service, loaded, question) as found,
    ):
        return envelope(name, loaded) | {"results": list(found.blocks)}


@pytest.fixture(autouse=True)
def however_slow_the_machine(monkeypatch):
    monkeypatch.setattr(learning, "_SHARED_SECONDS", 60)


@pytest.mark.parametrize(
    ("kind", "sample"), [("perceptron", texts), ("som", blobs), ("art", blobs)]
)
def test_they_end_as_if_sent_one_by_one(api, service, kind, sample):
    shared, serial = (api.trained(sample(), kind) for _ in range(2))
    bodies = [sample(2, seed) for seed in range(1, 6)]
    replies = learn_together(service, shared, bodies)
    for reply, body in zip(replies, bodies, strict=True):
        assert reply | {"model": ""} == api.post(f"{serial}/learn", body) | {"model": ""}
    assert api.get(f"{shared}/weights")["weights"] == api.get(f"{serial}/weights")["weights"]
    assert api.get(shared)["revision"] == api.get(serial)["revision"]
    assert api.post(f"{shared}/undo", {"to": 2})["updates"] == 2
    assert api.get(f"{shared}/examples", source="learn")["total"] == 4


@pytest.mark.parametrize("bad", [0, 1])
def test_a_refused_call_takes_no_other_with_it_and_a_repeat_counts_once(api, service, bad):
    model = api.trained(texts())
    bodies, retries = (
        [texts(1, 1), texts(1, 2), texts(1, 2)],
        [None, *[Retry(model.rpartition("/")[2], "key", "same")] * 2],
    )
    bodies.insert(bad, {"text": "soup", "label": "fod", "new_labels": "reject"})
    retries.insert(bad, None)
    replies = learn_together(service, model, bodies, retries)
    assert isinstance(replies.pop(bad), Invalid)
    assert [reply["updates"] for reply in replies] == [1, 2, 2]
    assert api.get(f"{model}/examples", source="learn")["total"] == 2


def test_a_failed_transaction_fails_all_and_leaves_no_trace_in_answers(api, service, monkeypatch):
    model, question = api.trained(texts()), {"text": "zebra"}
    before = ask(service, model, question)

    def fail(*arguments):
        raise Unavailable("The database went away.")

    monkeypatch.setattr(history, "append", fail)
    replies = learn_together(service, model, [question | {"label": "animals"}] * 3)
    assert [type(reply) for reply in replies] == [Unavailable] * 3
    assert ask(service, model, question) == before


def test_a_long_read_keeps_its_view_and_no_lesson_or_answer_waits_for_it(api, service):
    model, question = api.trained(texts()), {"text": "violin"}
    with service.cache.reading(model.rpartition("/")[2]) as long_read:
        for number, label in enumerate(["music", "noise", "music"], 1):
            (reply,) = learn_together(service, model, [question | {"label": label}])
            assert reply["updates"] == number
            assert ask(service, model, question)["results"][0][0]["label"] == label
        assert (long_read.state.updates, len(long_read.network.labels)) == (0, 3)
