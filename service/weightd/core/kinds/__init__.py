"""The registry. A module or package in this folder is a kind if it sets `KIND`."""

from importlib import import_module
from pkgutil import iter_modules

from weightd.core.network import Network

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]

KINDS: dict[str, type[Network]] = {
    module.KIND.name: module.KIND for module in _MODULES if hasattr(module, "KIND")
}
