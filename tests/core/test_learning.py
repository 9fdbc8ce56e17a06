"""The contract that every kind keeps which learns row by row."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from tests import samples
from tests.datasets import numeric_data, text_data
from tests.networks import buffer_of, fitted
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.network import LearnBatch, Network
from weightd.core.state import pack, unpack
from weightd.core.training import teach, train
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits
from weightd.store.packing import from_bytes, to_bytes

MAKE = {
    "texts": lambda *args: text_data(*samples.texts(*args).values()),
    "numbers": lambda *args: numeric_data(*samples.blobs(*args).values()),
}
STRANGE = {
    "texts": text_data(["violin sonata opus", "cello sonata"], ["music"] * 2),
    "numbers": numeric_data([[14, 140, 1.5, 1500], [14.2, 141, 1.5, 1490]], ["music"] * 2),
}
LEARNERS = [name for name, kind in KINDS.items() if kind.plan is not Network.plan]

pytestmark = [pytest.mark.parametrize("kind", LEARNERS), pytest.mark.parametrize("form", MAKE)]


def job_of(kind, data, **more):
    return make_job(kind, data, **more)


def started(kind, form, stored=True):
    data = MAKE[form]()
    return fitted(kind, data), buffer_of(data, stored)


def answers(network, data, field="label"):
    return [result[field] for result in network.predict(data, network.Options.defaults())]


def one_by_one(data):
    return [data.take(slice(row, row + 1)) for row in range(len(data))]


def reloaded(network):
    return unpack(type(network), from_bytes(to_bytes(pack(network))))


def test_planning_is_pure_and_a_stored_journal_replays_to_the_same_bits(kind, form):
    network, buffer = started(kind, form)
    replica = reloaded(network)
    contradiction = replace(MAKE[form](1), labels=["other"])
    for data in [*one_by_one(MAKE[form](4, 1)), STRANGE[form], contradiction, MAKE[form](40, 2)]:
        before = to_bytes(pack(network))
        planned = to_bytes(network.plan(LearnBatch(data, buffer)).effects)
        assert to_bytes(pack(network)) == before
        assert to_bytes(replica.plan(LearnBatch(data, buffer)).effects) == planned
        assert to_bytes(teach(network, buffer, data).effects) == planned
        replica.apply(from_bytes(planned))
        assert to_bytes(pack(replica)) == to_bytes(pack(network))
        replica, options = reloaded(replica), network.Options.defaults()
        assert replica.predict(data, options) == network.predict(data, options)
        units = range(network.unit_count)
        assert replica.describe(units, 3) == network.describe(units, 3)


@pytest.mark.parametrize("stored", [True, False])
def test_a_new_label_with_new_words_or_values_counts_and_the_old_ones_stay(kind, form, stored):
    network, buffer = started(kind, form, stored)
    assert teach(network, buffer, STRANGE[form]).metrics["error"] > 0
    assert answers(network, STRANGE[form]) == STRANGE[form].labels
    assert not any(answers(network, STRANGE[form], "novel"))
    if form == "texts":
        assert answers(network, text_data(["violin sonata"])) == ["music"]
    assert network.evaluate(MAKE[form](90, 1))["accuracy"] >= 0.9


def test_a_correction_of_a_trained_row_shows_at_once_and_lasts(kind, form):
    network, buffer = started(kind, form)
    data = MAKE[form]()
    correction = replace(data.take(slice(0, 1)), labels=data.labels[1:2])
    teach(network, buffer, correction)
    assert answers(network, correction) == correction.labels
    assert network.evaluate(data)["accuracy"] >= 0.85
    for row in one_by_one(MAKE[form](6, 1)):
        teach(network, buffer, row)
    assert answers(network, correction) == correction.labels


def test_taught_rows_outlast_retraining_beside_near_duplicates(kind, form):
    data = MAKE[form]()
    rows = data.take(np.array([*range(90), *[0] * 8]))
    rows.labels[-1] = data.labels[1]
    if form == "texts":
        rows.texts[0][-1] += " again"
    else:
        rows.numbers[-1, 0] += 0.5
    job = job_of(kind, rows, taught=np.arange(98) == 97)
    network = train(KINDS[kind], job)
    assert answers(network, rows)[-1] == rows.labels[-1]
    assert answers(network, rows, "taught") == [False] * 97 + [True]
    assert network.evaluate(MAKE[form](90, 1))["accuracy"] >= 0.85


@pytest.mark.parametrize("stored", [True, False])
def test_many_rows_of_one_label_do_not_wreck_the_others(kind, form, stored):
    network, buffer = started(kind, form, stored)
    for row in one_by_one(MAKE[form](150, 1))[::3]:
        teach(network, buffer, row)
    assert network.evaluate(MAKE[form](90, 2))["accuracy"] >= 0.9


def test_a_blank_model_learns_from_its_first_row_on(kind, form):
    data, first = MAKE[form](150), 1 if form == "texts" else 6
    lessons = [data.take(slice(0, first)), *one_by_one(data)[first:]]
    network, buffer = KINDS[kind].blank(job_of(kind, lessons[0])), buffer_of(data.take(slice(0)))
    network = reloaded(network)
    teach(network, buffer, lessons[0])
    assert answers(network, lessons[0]) == lessons[0].labels
    for row in lessons[1:]:
        teach(network, buffer, row)
    fresh = MAKE[form](90, 1)
    assert reloaded(network).evaluate(fresh)["accuracy"] >= 0.9
    assert np.mean(answers(network, fresh, "novel")) < 0.25
    assert all(answers(network, STRANGE[form], "novel"))


def test_rows_that_cannot_be_learned_are_refused(kind, form):
    network, buffer = started(kind, form)
    data = copy.deepcopy(STRANGE[form])
    with pytest.raises(TooLarge, match="WEIGHTD_MAX_LABELS"):
        network.plan(LearnBatch(data, buffer, Limits(max_labels=3)))
    if form == "texts":
        data.texts[0][1] = " "
    else:
        data.numbers[1] = np.nan
    if form == "numbers" and kind != "som":
        with pytest.raises(Invalid, match=r"input\.scale"):
            KINDS[kind].blank(job_of(kind, data.take(slice(0, 1))))
    with pytest.raises(Invalid, match="Row 2 has nothing to learn"):
        network.plan(LearnBatch(data, buffer))
