from dataclasses import replace

import numpy as np

from benchmarks.datasets import numeric_data, text_data
from benchmarks.measure import memory_of
from service.core.corrections import overruled
from service.core.growing import appended


def stale(data, taught):
    return overruled(data, np.array(taught, bool)).tolist()


def test_a_correction_overrules_earlier_and_later_rows_with_another_answer():
    data = text_data(["a", "a", "a ", "a", "b"], [1, 2, 1, "2", 1])
    assert stale(data, [0, 1, 0, 0, 0]) == [True, False, True, False, False]
    assert not any(stale(data, [0] * 5))


def test_of_rows_with_one_id_the_last_counts_unless_it_repeats_a_corrected_mistake():
    data = replace(text_data(["a", "b", "c", "c", "d"], [1, 1, 2, 1, 1]), ids=[7, "7", 8, 8, None])
    assert stale(data, [0, 0, 1, 0, 0]) == [True, False, False, True, False]


def test_equal_rows_without_answers_all_count():
    assert not any(stale(numeric_data([[1, 2]] * 3), [0, 1, 1]))


def test_overruled_rows_are_named_once_and_never_sampled_again():
    memory = memory_of(text_data(["a", "b", "c"], [1, 1, 1]))
    correction = text_data(["b"], [2])
    assert memory.overruled_by(correction).tolist() == [1]
    memory.extend(np.array([3]), correction)
    assert memory.overruled_by(correction).tolist() == []
    assert set(memory.sample(200, np.random.default_rng(0))) == {0, 2, 3}
    assert memory.rows(np.array([2, 3, 0])).labels == [1, 2, 1]


def test_rows_that_are_not_stored_keep_their_places():
    memory = memory_of(text_data(["a", "b"], [1, 2]), stored=False)
    assert memory.sample(4, np.random.default_rng(0)).tolist() == []
    memory.extend(np.array([2]), text_data(["c"], [1]))
    assert memory.sample(4, np.random.default_rng(0)).tolist() == [2] * 4


def test_appending_reuses_its_room_but_never_another_arrays_memory():
    whole = np.arange(10)
    once = appended(whole[:4], np.array([-1]))
    twice = appended(once, np.array([-2]))
    assert (twice.tolist(), whole.tolist()) == ([0, 1, 2, 3, -1, -2], list(range(10)))
    assert np.shares_memory(once, twice)
    assert type(twice) is np.ndarray
