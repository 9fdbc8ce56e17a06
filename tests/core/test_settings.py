from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

from tests import samples
from tests.datasets import numeric_data
from tests.networks import fitted
from weightd.core.features import Features
from weightd.core.features.settings import InputSettings
from weightd.core.jobs import checked_input, checked_params, relabelled_params, resolved_params
from weightd.core.kinds import KINDS
from weightd.core.settings import Settings, setting
from weightd.core.state import cloned
from weightd.errors import Invalid
from weightd.limits import Limits
from weightd.schema import number, whole


class Given(Settings):
    epochs: int | None = setting(whole(None, "Passes.", low=1))
    rate: float = setting(number(0.5, "The step size.", high=1))


class Chosen(Given):
    epochs: int


def test_one_declaration_gives_the_default_the_rule_and_the_schema():
    assert Given.load({"rate": "1"}) == Given(epochs=None, rate=1.0)
    assert list(Given.schema().fields) == list(Chosen.schema().fields) == ["epochs", "rate"]
    with pytest.raises(Invalid, match="The setting 'rate' cannot be 2"):
        Given.load({"rate": 2})
    with pytest.raises(FrozenInstanceError):
        Given.defaults().rate = 1


def test_a_narrowed_setting_needs_a_value():
    assert Chosen.of(replace(Given(), epochs=3)).to_json() == {"epochs": 3, "rate": 0.5}
    with pytest.raises(Invalid, match="'epochs' needs a value"):
        Chosen.of(Given())


@pytest.mark.parametrize("kind", KINDS)
def test_every_default_passes_its_own_rule(kind):
    for declared in KINDS[kind].Params, KINDS[kind].Options:
        assert declared.load(declared().to_json()) == declared()


@pytest.mark.parametrize(
    ("given", "kept", "in_force"),
    [
        ({}, {}, [1, 2]),
        ({"word_ngrams": "auto", "scale": None}, {}, [1, 2]),
        ({"word_ngrams": None}, {"word_ngrams": None}, None),
        ({"word_ngrams": [2, 3], "snv": False}, {"word_ngrams": [2, 3], "snv": False}, [2, 3]),
    ],
)
def test_ngrams_are_absent_off_or_a_range(given, kept, in_force):
    assert checked_input(given) == kept
    assert InputSettings.load(kept).terms.word_ngrams == in_force


def test_raw_numbers_show_no_settings_for_texts():
    features = cloned(Features.raw(["x"], "numeric"))
    assert features.settings.to_json() == {"type": "numeric", "scale": "none"}


def test_a_model_keeps_only_the_params_that_were_chosen():
    given = {"epochs": "3", "rule": None}
    assert checked_params("perceptron", given, Limits()) == {"epochs": 3}
    assert resolved_params("perceptron", given).rule == "margin"
    weighted = {"seed": 1, "class_weight": {"a": 2, "b": 3}}
    renamed = relabelled_params("perceptron", weighted, {"a": "c"}.get)
    assert renamed == {"seed": 1, "class_weight": {"c": 2}}


def test_a_chosen_value_past_what_a_user_may_give_can_be_loaded():
    vectors, labels = samples.blobs().values()
    network = fitted(
        "perceptron", numeric_data(np.array(vectors) * 1e-9, labels), {"scale": "none"}
    )
    with pytest.raises(Invalid, match="cost"):
        network.Params.load({"cost": network.params.cost})
    assert cloned(network).params == network.params
