import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.recurrent import order_task
from tests import samples
from tests.datasets import numeric_data, read_texts, text_data
from tests.faults import slow
from tests.networks import fitted
from weightd.core.dataset import Columns
from weightd.core.jobs import make_job
from weightd.core.kinds.rnn import KIND
from weightd.core.state import State, pack, unpack
from weightd.core.training import train
from weightd.errors import Invalid, TooLarge

TOPICS = text_data(*samples.texts(300).values())


@pytest.fixture(scope="module")
def network():
    return fitted("rnn", TOPICS, epochs=10)


def job_of(data, input=None, limits=None, **params):
    return make_job("rnn", data, params, input, limits)


def predict(network, texts, **options):
    return network.predict(text_data(texts), network.Options.load(options))


@slow
def test_it_learns_the_order_of_distant_words_which_a_perceptron_cannot():
    seen, unseen = text_data(*order_task(600, 0)), text_data(*order_task(1000, 1))
    assert fitted("rnn", seen, epochs=25).evaluate(unseen)["accuracy"] >= 0.99
    assert fitted("perceptron", seen).evaluate(unseen)["accuracy"] < 0.56


def test_the_default_seed_reaches_88_percent_on_trec(data_folder):
    seen, unseen = (text_data(*read_texts(data_folder, f"trec.{p}")) for p in ("train", "test"))
    assert fitted("rnn", seen).evaluate(unseen)["accuracy"] >= 0.88


def test_a_plain_cell_learns_the_order_of_neighbours():
    data = text_data(["dog bites man", "man bites dog"], ["dull", "news"])
    assert fitted("rnn", data, cell="plain").evaluate(data)["accuracy"] == 1


def test_held_out_rows_are_measured_unseen_and_still_learned():
    labels = np.random.default_rng(0).integers(2, size=300).tolist()
    data = text_data([f"word{row} here" for row in range(300)], labels)
    network = fitted("rnn", data, epochs=20)
    assert network.metrics["validation_error"] > 0.3
    assert network.metrics["accuracy"] == pytest.approx(1 - network.metrics["validation_error"])
    assert network.evaluate(data)["accuracy"] == 1


def test_results_are_those_of_a_perceptron(network):
    sure, mixed, strange, unknown = predict(
        network,
        ["Soup\nwith BREAD and cheese " * 50, "the very new", "soup zq zr zs zt zu", "zzqx"],
    )
    assert sure.keys() == {"label", "probability", "score", "top", "novelty", "novel"}
    assert sure["label"] == "food"
    assert sum(entry["probability"] for entry in sure["top"]) == pytest.approx(1)
    assert mixed["probability"] < sure["probability"]
    assert strange["novel"]
    assert (unknown["label"], unknown["novel"]) == (None, True)
    assert predict(network, ["the very new"], min_probability=0.99)[0]["label"] is None
    assert network.evaluate(text_data(*samples.texts(300, seed=1).values()))["novel_share"] < 0.2


def test_a_text_gets_the_same_answer_in_any_batch(network):
    texts = samples.texts(2500, seed=2)["texts"]
    assert predict(network, texts)[::97] == [predict(network, [text])[0] for text in texts[::97]]


def test_another_seed_gives_other_weights(network):
    other = fitted("rnn", TOPICS, epochs=10, seed=1)
    assert not np.allclose(other.layers.recurrent, network.layers.recurrent)


def test_units_name_the_words_that_drive_them(network):
    units = network.describe(range(network.unit_count), 1)
    fitting = [unit["terms"][0]["term"] in samples.TOPICS[unit["label"]] for unit in units]
    assert np.mean(fitting) > 0.7


def test_text_columns_are_read_one_after_another():
    columns = Columns(["subject", "body"], label="label")
    data = replace(text_data(["a", "b"], [0, 1]), columns=columns, texts=[["a", "b"], ["b", "a"]])
    assert fitted("rnn", data).evaluate(data)["accuracy"] == 1


def test_long_texts_are_cut_and_the_run_and_the_result_say_so():
    job = job_of(text_data(["a b c", "É d ½ unread", "c b a"], [0, 1, 2]), max_tokens=3)
    network = train(KIND, job)
    assert "1 of 3 rows, first row 2" in job.warnings[-1]
    assert "unread" not in network.features.names
    whole, cut = predict(network, ["a b c", "a b c c b a"])
    assert cut == whole | {"cut": True}
    assert "cut" not in whole


def test_memory_does_not_follow_the_length_of_texts():
    data = text_data([f"w{row} " * 100_000 for row in range(20)], [0, 1] * 10)
    tracemalloc.start()
    fitted("rnn", data, epochs=1).evaluate(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_input_settings_cut_the_vocabulary_or_are_named_as_unused():
    job = job_of(TOPICS, {"max_features": 5, "char_ngrams": [2, 3], "type": "text"}, epochs=1)
    assert train(KIND, job).features.width == 5
    assert job.warnings == ["An rnn reads single words, and does not use `input.char_ngrams`."]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (numeric_data([[0], [1]], [0, 1]), "texts only, and the column 'x0'"),
        (text_data(["a", "b"]), "needs a label"),
        (text_data(["a", "b"], [[0], [1]]), "one label"),
        (replace(text_data(["a", "b"]), targets=np.ones((2, 1))), "one label"),
        (text_data(["a", "b"], [0, None]), "Row 2 has no label"),
        (text_data(["a", "b"], ["x", "x"]), "two labels"),
        (text_data(["", " "], [0, 1]), "empty"),
    ],
)
def test_rows_that_cannot_train_are_refused_up_front(data, cause):
    with pytest.raises(Invalid, match=cause):
        KIND.check(job_of(data))


def test_a_step_too_large_for_memory_is_refused():
    data = text_data(["a " * 100_000] * 8, [0, 1] * 4)
    KIND.check(job_of(data))
    with pytest.raises(TooLarge, match="`batch_size`, `max_tokens`"):
        KIND.check(job_of(data, max_tokens=100_000))


def test_a_stored_network_with_any_matrix_misshapen_is_refused(network):
    state = pack(network)
    for name in [name for name in state.arrays if name.startswith("layers.")]:
        for short in (state.arrays[name][:-1], state.arrays[name][:, :-1]):
            with pytest.raises(Invalid):
                unpack(KIND, State(state.meta, state.arrays | {name: short}))
