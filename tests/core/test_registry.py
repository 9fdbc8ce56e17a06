"""Using one kind loads, and so compiles, only that kind."""

import subprocess
import sys

import pytest

from tests.faults import HURRIED
from weightd.core.kinds import KINDS

FAMILIES = {"prototypes": {"art", "som"}, "projections": {"lda", "pca", "pls"}}


def modules_after(code):
    script = f"import sys, weightd.core.jobs, weightd.core.validation\n{code}\nprint(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def children(package, modules):
    prefix = f"weightd.core.{package}."
    return {name.removeprefix(prefix).split(".")[0] for name in modules if name.startswith(prefix)}


def test_names_are_known_without_importing_a_kind():
    code = "from weightd.core.kinds import KINDS; assert 'som' in KINDS and list(KINDS)"
    modules = modules_after(code)
    assert not children("kinds", modules)
    assert "sqlalchemy" not in modules


@pytest.mark.parametrize("kind", ["perceptron", "som", "pls"] if HURRIED else KINDS)
def test_a_kind_imports_no_other_kind_or_family(kind):
    assert KINDS[kind].name == kind
    modules = modules_after(f"weightd.core.jobs.kind_named({kind!r})")
    assert children("kinds", modules) == {kind}
    own = {family for family, members in FAMILIES.items() if kind in members}
    assert children("common", modules) & FAMILIES.keys() == own


def test_an_unknown_name_is_a_missing_key():
    assert "network" not in KINDS
    assert KINDS.get("network") is None
