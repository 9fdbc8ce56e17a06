"""Dataclasses to named arrays and JSON, and back. Nothing is ever pickled.

Field names are the stored format: renaming one needs a migration, adding one needs a default.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from service.core.arrays import Array
from service.errors import Invalid
from service.schema import Json

T = TypeVar("T")

#: Goes up when older releases could not read a state rightly.
FORMAT = 1


@dataclass(frozen=True, eq=False)
class State:
    """`arrays` are named by their dotted path; `meta` is a tree of all other fields."""

    meta: Json
    arrays: dict[str, Array]


def pack(stored: Any) -> State:
    """The state of a dataclass whose fields are arrays, JSON values or such dataclasses."""
    state = State({}, {})
    for field in fields(stored):
        value = getattr(stored, field.name)
        if isinstance(value, np.ndarray):
            state.arrays[field.name] = np.ascontiguousarray(value)
        elif is_dataclass(value):
            inner = pack(value)
            state.meta[field.name] = inner.meta
            state.arrays.update({f"{field.name}.{name}": a for name, a in inner.arrays.items()})
        else:
            state.meta[field.name] = value
    return state


def unpack(cls: Callable[..., T], state: State, prefix: str = "") -> T:
    """The dataclass that `pack` took apart, with its arrays' types checked."""
    values: Json = {}
    for name, hint in _stored_fields(cls).items():
        path = prefix + name
        if path in state.arrays:
            values[name] = _checked(path, state.arrays[path], hint)
        elif isinstance(hint, type) and is_dataclass(hint) and state.meta.get(name) is not None:
            values[name] = unpack(hint, State(state.meta[name], state.arrays), f"{path}.")
        elif name in state.meta:
            values[name] = state.meta[name]
    return cls(**values)


@cache
def _stored_fields(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: _without_none(hints[field.name]) for field in fields(cls)}


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        return next(option for option in get_args(hint) if option is not NoneType)
    return hint


def _checked(path: str, array: Array, hint: Any) -> Array:
    if get_origin(hint) is Annotated:
        layout = get_args(hint)[1]
        if (array.dtype, array.ndim) != (layout.dtype, layout.ndim):
            raise Invalid(f"The array {path!r} must be {layout.dtype} with {layout.ndim} axes.")
    return np.require(array, requirements=["C", "W", "A"])
