"""weightd: train, store and serve models that are matrices of weights.

`Model` and `load` work in process, and `Client` calls a running service.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from weightd.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFitted,
    NotFound,
    RunFailed,
    TooLarge,
    Unauthorized,
    Unavailable,
    Unreadable,
    UnsupportedFormat,
    WeightdError,
    WeightdWarning,
)

if TYPE_CHECKING:
    from weightd.client import Client
    from weightd.model import Model, load

__all__ = [
    "Client",
    "Conflict",
    "Forbidden",
    "Invalid",
    "Model",
    "NotFitted",
    "NotFound",
    "RunFailed",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unreadable",
    "UnsupportedFormat",
    "WeightdError",
    "WeightdWarning",
    "load",
]

# Imported on first use, because numpy and Numba take a second to load.
_LAZY = {"Client": "weightd.client", "Model": "weightd.model", "load": "weightd.model"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'weightd' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
