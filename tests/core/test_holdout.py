from dataclasses import replace

import numpy as np

from tests.datasets import numeric_data, text_data
from weightd.core.holdout import held_out


def test_each_stratum_gives_its_share_and_keeps_a_row():
    strata = np.repeat([0, 1, 2, 3], [100, 50, 1, 1])
    data = numeric_data(np.arange(152.0)[:, None])
    held = held_out(data, 0.5, 0, strata)
    assert np.bincount(strata, held).tolist() == [50, 25, 0, 0]
    assert (held == held_out(data, 0.5, 0, strata)).all()
    assert (held != held_out(data, 0.5, 1, strata)).any()


def test_equal_inputs_stay_on_one_side():
    copies = np.arange(200) % 50
    for data in text_data([f"text {n}" for n in copies]), numeric_data(copies[:, None]):
        held = held_out(data, 0.2, 0)
        assert held.sum() == 40
        assert not set(copies[held]) & set(copies[~held])


def test_groups_and_equal_inputs_chain():
    texts = [f"{row // 4} {'abbc'[row % 4]}" for row in range(80)]
    data = replace(text_data(texts), groups=[f"g{row // 2}" for row in range(80)])
    chains = held_out(data, 0.25, 0).reshape(20, 4)
    assert sorted(chains.sum(axis=1)) == [0] * 15 + [4] * 5
