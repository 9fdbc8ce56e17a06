"""The registry. Each package in this folder is the kind of its name, and sets `KIND`."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pkgutil import iter_modules

from weightd.core.network import Network


class _Kinds(Mapping[str, type[Network]]):
    """Imports a kind on its first look-up, because importing it compiles its kernels.

    Listing names imports nothing.
    """

    def __init__(self) -> None:
        names = (module.name for module in iter_modules(__path__) if module.ispkg)
        self._kinds: dict[str, type[Network] | None] = dict.fromkeys(names)

    def __getitem__(self, name: str) -> type[Network]:
        if (kind := self._kinds[name]) is None:
            kind = self._kinds[name] = import_module(f"{__name__}.{name}").KIND
        return kind

    def load_all(self) -> None:
        """Before a fork, so that children share the kernels and no request waits for them."""
        for name in self:
            self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._kinds

    def __iter__(self) -> Iterator[str]:
        return iter(self._kinds)

    def __len__(self) -> int:
        return len(self._kinds)


KINDS = _Kinds()
