from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.datasets import numeric_data, text_data, with_targets
from tests.networks import buffer_of
from weightd.core.growing import appended
from weightd.core.online.corrections import overruled
from weightd.core.online.replay_buffer import ReplayBuffer, Stored


def stale(data, taught):
    return overruled(data, np.array(taught, bool)).tolist()


def test_a_correction_overrules_earlier_and_later_rows_with_another_answer():
    data = text_data(["a", "a", "a ", "a", "b"], [1, 2, 1, "2", 1])
    assert stale(data, [0, 1, 0, 0, 0]) == [True, False, True, False, False]
    assert not any(stale(data, [0] * 5))


def test_of_rows_with_one_id_the_last_counts_unless_it_repeats_a_corrected_mistake():
    data = replace(text_data(["a", "b", "c", "c", "d"], [1, 1, 2, 1, 1]), ids=[7, "7", 8, 8, None])
    assert stale(data, [0, 0, 1, 0, 0]) == [True, False, False, True, False]


def test_a_missing_answer_corrects_nothing():
    data = replace(
        with_targets(numeric_data([[1], [1], [2], [2]]), [5, np.nan] * 2), ids=[None, None, 7, 7]
    )
    assert not any(stale(data, [0, 1, 0, 1]))


def test_equal_rows_without_answers_all_count():
    assert not any(stale(numeric_data([[1, 2]] * 3), [0, 1, 1]))


def test_overruled_rows_are_named_once_and_never_sampled_again():
    buffer = buffer_of(text_data(["a", "b", "c"], [1, 1, 1]))
    correction = text_data(["b"], [2])
    assert buffer.overruled_by(correction).tolist() == [1]
    buffer.extend(np.array([3]), correction)
    assert buffer.overruled_by(correction).tolist() == []
    assert set(buffer.sample(200, np.random.default_rng(0))) == {0, 2, 3}
    assert buffer.rows(np.array([2, 3, 0])).labels == [1, 2, 1]


def test_rows_that_are_not_stored_keep_their_places():
    buffer = buffer_of(text_data(["a", "b"], [1, 2]), stored=False)
    assert buffer.sample(4, np.random.default_rng(0)).tolist() == []
    buffer.extend(np.array([2]), text_data(["c"], [1]))
    assert buffer.sample(4, np.random.default_rng(0)).tolist() == [2]


def test_appending_reuses_its_room_but_never_another_arrays_memory():
    whole = np.arange(10)
    once = appended(whole[:4], np.array([-1]))
    twice = appended(once, np.array([-2]))
    assert (twice.tolist(), whole.tolist()) == ([0, 1, 2, 3, -1, -2], list(range(10)))
    assert np.shares_memory(once, twice)
    assert type(twice) is np.ndarray


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"), st.sampled_from([1, 2, 3, None]), st.sampled_from([None, 1, 2])
        )
    )
)
def test_the_same_rows_count_whether_lessons_arrive_singly_or_are_fetched_together(lessons):
    trained = replace(text_data(["a", "b", "c", "a"], [1, 1, 2, 2]), ids=[None, 1, None, None])
    parts = [Stored(trained, np.arange(4), taught=False)]
    singly = buffer_of(trained)
    for number, (text, label, id) in enumerate(lessons, 4):
        data = replace(text_data([text], [label]), ids=id and [id])
        before, named = singly.counting(), singly.overruled_by(data)
        singly.extend(np.array([number]), data)
        assert {*before} - {*singly.counting()} == {*named}
        parts.append(Stored(data, np.array([number]), taught=True))
    together, places = ReplayBuffer(singly.examples.copy()), np.arange(len(singly))
    together.fetch = lambda start, end: parts
    assert together.counting().tolist() == singly.counting().tolist()
    for buffer in (together, singly):
        rows = buffer.rows(places[4:])
        assert list(zip(rows.texts[0], rows.labels, rows.ids, strict=True)) == lessons
    assert len(trained) == len(trained.labels) == 4

    # Taking lessons back brings back the rows that they overruled.
    kept = places[: 4 + len(lessons) // 2]
    singly.align(kept)
    assert singly.counting().tolist() == ReplayBuffer(kept, together.fetch).counting().tolist()


def test_rows_keep_their_digits_and_gaps_beside_narrower_or_fuller_ones():
    first = replace(numeric_data([[1, 2]]), numbers=np.ones((1, 2), np.float32))
    buffer = buffer_of(first)
    assert buffer.missing() == 0
    precise = replace(first, numbers=np.array([[0.1, 1e9 + 1]]), targets=np.array([[5.0]]))
    for number, data in enumerate([precise, first], 1):
        buffer.extend(np.array([number]), data)
    rows = buffer.rows(np.arange(3))
    assert rows.numbers.tolist() == [[1, 1], [0.1, 1e9 + 1], [1, 1]]
    np.testing.assert_equal(rows.targets, [[np.nan], [5], [np.nan]])
