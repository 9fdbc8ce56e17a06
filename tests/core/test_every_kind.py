"""The contract that every registered kind keeps."""

import copy
from functools import cache
from itertools import product

import numpy as np
import orjson
import pytest
from marshmallow import ValidationError

from tests import samples
from tests.datasets import numeric_data, text_data
from tests.networks import fitted
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.state import State, pack, unpack
from weightd.core.training import train
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits

DATA = {
    "texts": text_data(*samples.texts().values()),
    "numbers": numeric_data(*samples.blobs().values()),
}

REFUSED = {("rnn", "numbers")}

pytestmark = pytest.mark.parametrize(
    ("kind", "form"), [case for case in product(KINDS, DATA) if case not in REFUSED]
)


@cache
def trained(kind, form):
    return fitted(kind, DATA[form])


def predict(network, data):
    return network.predict(data, network.Options.defaults())


def assert_same_state(one, other):
    assert orjson.dumps(one.meta) == orjson.dumps(other.meta)
    np.testing.assert_equal(one.arrays, other.arrays)


def test_the_same_data_and_seed_give_the_same_weights(kind, form):
    assert_same_state(pack(fitted(kind, DATA[form])), pack(trained(kind, form)))


def test_training_and_answering_leave_their_inputs_and_the_model_alone(kind, form):
    data = copy.deepcopy(DATA[form])
    network = fitted(kind, data)
    before = copy.deepcopy(pack(network))
    predict(network, text_data(["zzqx soup"]) if form == "texts" else numeric_data([[1e6] * 4]))
    network.evaluate(data)
    assert_same_state(pack(network), before)
    assert_same_state(pack(data), pack(DATA[form]))


def test_a_stored_network_answers_identically(kind, form):
    state = pack(trained(kind, form))
    stored = State(orjson.loads(orjson.dumps(state.meta)), copy.deepcopy(state.arrays))
    assert predict(unpack(KINDS[kind], stored), DATA[form]) == predict(
        trained(kind, form), DATA[form]
    )


def test_a_state_with_a_short_array_is_refused(kind, form):
    state = pack(trained(kind, form))
    name = max(
        state.arrays, key=lambda name: state.arrays[name].nbytes * (state.arrays[name].ndim > 1)
    )
    with pytest.raises(Invalid):
        unpack(KINDS[kind], State(state.meta, state.arrays | {name: state.arrays[name][:-1, :-1]}))


@pytest.mark.parametrize("damage", [{"seed": "x"}, {"seed": None}, {"unheard_of": 1}])
def test_a_state_with_damaged_params_is_refused(kind, form, damage):
    state = pack(trained(kind, form))
    meta = state.meta | {"params": state.meta["params"] | damage}
    with pytest.raises(Invalid, match=next(iter(damage))):
        unpack(KINDS[kind], State(meta, state.arrays))


def test_epochs_past_the_limit_are_refused(kind, form):
    with pytest.raises(TooLarge, match="WEIGHTD_MAX_EPOCHS"):
        make_job(kind, DATA[form], {"epochs": 11}, limits=Limits(max_epochs=10))


def test_a_batch_is_answered_like_its_rows(kind, form):
    network, data = trained(kind, form), DATA[form]
    for row, together in enumerate(predict(network, data)[:10]):
        (alone,) = predict(network, data.take(slice(row, row + 1)))
        for key, value in together.items():
            assert alone[key] == (pytest.approx(value, abs=1e-5) if type(value) is float else value)


def test_results_hold_only_declared_fields(kind, form):
    network = trained(kind, form)
    try:
        network.Result(many=True).load(predict(network, DATA[form]))
    except ValidationError as error:
        pytest.fail(str(error))


def test_a_row_with_nothing_known_gets_a_reason(kind, form):
    blank = text_data([""]) if form == "texts" else numeric_data([[np.nan] * 4])
    (result,) = predict(trained(kind, form), blank)
    assert result["reason"]
    assert result.get("label") is None


def test_every_epoch_reports_an_error_and_progress(kind, form):
    epochs = []
    train(KINDS[kind], make_job(kind, DATA[form]), epochs.append)
    assert all(epoch.metrics["error"] >= 0 for epoch in epochs if epoch.metrics)
    assert epochs[-1].metrics
    progress = [epoch.progress for epoch in epochs]
    assert progress == sorted(progress)
    assert 0 < progress[-1] <= 1


def test_weights_and_units_agree_in_number(kind, form):
    network = trained(kind, form)
    table = network.weight_table()
    assert table.weights.shape == (network.unit_count, len(table.features))
    assert np.isfinite(table.weights).all()
    units = network.describe(range(network.unit_count), 3)
    assert [unit["unit"] for unit in units] == list(range(network.unit_count))


def test_a_model_past_the_limit_on_weights_is_refused(kind, form):
    job = make_job(kind, DATA[form], limits=Limits(max_weights=2))
    with pytest.raises(TooLarge, match="WEIGHTD_MAX_WEIGHTS"):
        train(KINDS[kind], job)
