"""The shape of the source tree: imports point one way, and every kind has the same files."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import weightd
from weightd.core.kinds import KINDS
from weightd.core.network import Network

ROOT = Path(weightd.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in sorted(ROOT.rglob("*.py"))}


def imported_by(path):
    """The package's modules that a file imports, also in functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            source = node.module or ""
            if node.level:
                package = module_name(path.parents[node.level - 1] / "__init__.py")
                source = f"{package}.{source}".rstrip(".")
            for alias in node.names:
                if (submodule := f"{source}.{alias.name}") in MODULES:
                    yield submodule
                elif source in MODULES:
                    yield source


IMPORTS = {name: set(imported_by(path)) - {name} for name, path in MODULES.items()}


def cycle_in(imports):
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


def test_a_cycle_is_noticed(tmp_path):
    source = tmp_path / "module.py"
    source.write_text("if TYPE_CHECKING:\n    from weightd.core import network, Missing\n")
    assert set(imported_by(source)) == {"weightd.core.network", "weightd.core"}
    assert cycle_in({"a": {"b"}, "b": {"a"}})


def test_no_modules_import_each_other():
    assert cycle_in(IMPORTS) is None


@pytest.mark.parametrize("package", ["weightd.core", "weightd.core.common"])
def test_no_sub_packages_of_the_core_import_each_other(package):
    def child(name):
        return name.removeprefix(f"{package}.").split(".")[0]

    inside, imports = {name for name in MODULES if name.startswith(f"{package}.")}, defaultdict(set)
    for name in inside:
        imports[child(name)] |= {child(other) for other in IMPORTS[name] & inside} - {child(name)}
    assert cycle_in(imports) is None


def test_the_folder_of_kinds_holds_only_kinds():
    folder = ROOT / "core" / "kinds"
    entries = {path.relative_to(folder).parts[0] for path in folder.rglob("*.py")}
    assert entries == {"__init__.py", *KINDS}


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_has_the_same_file_for_each_role(name):
    kind, package = KINDS[name], f"weightd.core.kinds.{name}"
    assert kind.__module__ == f"{package}.network"
    assert kind.Params.__module__ == f"{package}.settings"
    has_role = {
        "training": True,
        "learning": "learn" in kind.optional_calls(),
        "given_weights": kind.from_weights.__func__ is not Network.from_weights.__func__,
    }
    assert {role: f"{package}.{role}" in MODULES for role in has_role} == has_role
