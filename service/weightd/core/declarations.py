"""Checking a dataclass that came from a file against the types that its fields declare."""

import math
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from weightd.core.arrays import Layout
from weightd.core.settings import Settings
from weightd.errors import Invalid, quoted

# Far above any trained value, and low enough for products of a few to stay finite.
_LARGEST = {4: 1e30, 8: 1e250}


def require_declared(stored: Any, prefix: str = "") -> None:
    """Kernels check neither types nor bounds, so nothing may reach them before this."""
    hints = get_type_hints(type(stored), include_extras=True)
    for field in fields(stored):
        value, hint = getattr(stored, field.name), hints[field.name]
        if not _fits(value, hint):
            shown = "other values" if isinstance(value, np.ndarray) else quoted(value)
            raise Invalid(f"The stored field {prefix + field.name!r} cannot hold {shown}.")
        # Settings were checked by their schema.
        if is_dataclass(value) and not isinstance(value, Settings):
            require_declared(value, f"{prefix}{field.name}.")


def _fits(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, option) for option in arguments)
    if origin is Annotated:
        return isinstance(value, np.ndarray) and _fits_layout(value, arguments[1])
    if origin is list:
        return type(value) is list and all(_fits(item, arguments[0]) for item in value)
    if origin is dict:
        return type(value) is dict and all(_fits(item, arguments[1]) for item in value.values())
    if hint is float:
        return type(value) in (int, float) and math.isfinite(value) and abs(value) <= _LARGEST[8]
    if hint is int:
        return type(value) is int and abs(value) < 2**64
    return hint is Any or (
        type(value) is hint if hint in (str, bool, NoneType) else isinstance(value, hint)
    )


def _fits_layout(array: Any, layout: Layout) -> bool:
    if array.dtype != layout.dtype or array.ndim != layout.ndim:
        return False
    if array.dtype.kind != "f" or not array.size:
        return True
    return bool(max(-array.min(), array.max()) <= _LARGEST[array.itemsize])
