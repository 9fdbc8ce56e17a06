"""The Python in docs/recipes.md, and the gradient rule beside PyTorch."""

from contextlib import chdir

import numpy as np
import pytest

from benchmarks.recurrent import sgd_gap
from tests import samples, test_docs
from tests.manual import python_blocks
from tests.server import ROOT, Server

PAGE = ROOT / "docs/recipes.md"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the page's calls left their files and their database."""
    folder = tmp_path_factory.mktemp("recipes")
    with Server(folder / "weightd.db") as server:
        test_docs.test_the_examples_run_and_print_what_is_shown(PAGE, server, folder)
    return folder


def names_after(block, folder):
    code = python_blocks(PAGE)[block]
    with chdir(folder):
        exec(code, names := {})
    return names


def test_a_linear_layer_with_the_exported_weights_answers_alike(folder):
    pytest.importorskip("torch")
    names = names_after(0, folder)
    with Server(f"sqlite:///{folder}/weightd.db") as server:
        (result,) = server.results("/v1/models/pumps", vector=[78, 1])
    assert names["label"] == result["label"] == "hot"
    assert names["scores"].max().item() == pytest.approx(result["score"], abs=1e-5)


def test_options_are_ranked_by_the_weights_that_were_set(folder):
    assert names_after(1, folder)["ranking"] == ["train", "taxi", "walk"]


@pytest.mark.parametrize("batch_size", [1, 16, 0])
@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize("label_count", [2, 3])
def test_the_gradient_rule_follows_a_linear_layer_under_sgd(label_count, loss, batch_size):
    pytest.importorskip("torch")
    numbers, labels = samples.blobs(45).values()
    labels = [min(label, "abc"[label_count - 1]) for label in labels]
    assert sgd_gap(numbers / np.std(numbers, axis=0), labels, loss, batch_size) < 1e-5
