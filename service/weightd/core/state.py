"""Dataclasses to named arrays and JSON, and back. Nothing is ever pickled.

Field names are the stored format: a renamed field needs `stored_as`, and a new one a default.
"""

from collections.abc import Callable
from dataclasses import Field, dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np
import orjson

from weightd.core.arrays import Array, Layout
from weightd.core.settings import Settings
from weightd.errors import Invalid
from weightd.schema import Json

#: Goes up when older releases could not read a state rightly.
FORMAT = 2


@dataclass(frozen=True, eq=False)
class State:
    """`arrays` are named by their dotted path; `meta` is a tree of all other fields."""

    meta: Json
    arrays: dict[str, Array]


class _Field(NamedTuple):
    name: str
    stored_name: str
    #: The dataclass that the field holds, or the array that it must hold, if either.
    inner: Any
    layout: Layout | None


def stored_as(name: str) -> dict[str, str]:
    """The `metadata` of a field that is stored under another name than its own."""
    return {"stored_as": name}


def pack(stored: Any, prefix: str = "") -> State:
    """The state of a dataclass whose fields are arrays, JSON, settings or such dataclasses."""
    arrays: dict[str, Array] = {}
    return State(_meta_of(stored, prefix, arrays), arrays)


def _meta_of(stored: Any, prefix: str, arrays: dict[str, Array]) -> Json:
    meta = {}
    for attribute, name, inner, _ in _stored_fields(stored.__class__):
        value = getattr(stored, attribute)
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = np.ascontiguousarray(value)
        elif isinstance(value, Settings):
            meta[name] = value.to_json()
        elif inner and value is not None:
            meta[name] = _meta_of(value, f"{prefix}{name}.", arrays)
        else:
            meta[name] = value
    return meta


def unpack[T](cls: Callable[..., T], state: State, prefix: str = "") -> T:
    """The dataclass that `pack` took apart, with its settings and its arrays' types checked."""
    values: Json = {}
    for attribute, name, inner, layout in _stored_fields(cls):
        path = prefix + name
        if path in state.arrays:
            values[attribute] = _checked(path, state.arrays[path], layout)
        elif inner and issubclass(inner, Settings):
            values[attribute] = inner.load(state.meta[name])
        elif inner and state.meta.get(name) is not None:
            values[attribute] = unpack(inner, State(state.meta[name], state.arrays), f"{path}.")
        elif name in state.meta:
            values[attribute] = state.meta[name]
    return cls(**values)


def cloned[T](stored: T) -> T:
    """A copy that shares nothing with `stored`, and has none of what that has derived."""
    state = pack(stored)
    meta = orjson.loads(orjson.dumps(state.meta, option=orjson.OPT_SERIALIZE_NUMPY))
    return unpack(type(stored), State(meta, {name: a.copy() for name, a in state.arrays.items()}))


@cache
def _stored_fields(cls: Any) -> list[_Field]:
    hints = get_type_hints(cls, include_extras=True)
    return [_field(field, _without_none(hints[field.name])) for field in fields(cls)]


def _field(field: Field[Any], hint: Any) -> _Field:
    layout = get_args(hint)[1] if get_origin(hint) is Annotated else None
    stored_name = field.metadata.get("stored_as", field.name)
    return _Field(field.name, stored_name, hint if is_dataclass(hint) else None, layout)


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        return next(option for option in get_args(hint) if option is not NoneType)
    return hint


def _checked(path: str, array: Array, layout: Layout | None) -> Array:
    if layout and (array.dtype != layout.dtype or array.ndim != layout.ndim):
        raise Invalid(f"The array {path!r} must be {layout.dtype} with {layout.ndim} axes.")
    # Kernels need it contiguous, aligned and writable.
    return array if array.flags.carray else array.copy()
