"""Numba kernels, compiled on import for exactly the types that they are annotated with.

A kernel never compiles again for another type, so no request can wait for the compiler. Numba's
cache notices changes to a kernel's own file only: keep a kernel and its steps together.
"""

from collections.abc import Callable
from typing import Any, cast, get_args, get_type_hints

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if hasattr(annotation, "_fields"):
        members = get_type_hints(annotation, include_extras=True).values()
        return numba.types.BaseTuple.from_types(list(map(_numba_type, members)), annotation)
    layout = get_args(annotation)[1]
    return numba.types.Array(numba.from_dtype(np.dtype(layout.dtype)), layout.ndim, "C")


def _compile[F: Callable[..., Any]](function: F, fastmath: set[str] | bool) -> F:
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    jit = numba.njit(signature, cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(F, jit(function))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function of scalars, `arrays` types (writable) and named tuples of those."""
    return _compile(function, fastmath=False)


def reordering_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel whose sums may be reordered and fused, so that they run in vector registers."""
    return _compile(function, fastmath={"reassoc", "contract"})


def step[F: Callable[..., Any]](function: F) -> F:
    """A piece of a kernel, inlined where it is called."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _prefetch(context: Any, array: Any, cell: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        for_reading, into_every_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
        hint = [address, for_reading, into_every_cache, as_data]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in hint])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), hint)

    return numba.void(array, numba.int64), generate


#: In a kernel, starts to load an array's cell, counted flat. A place outside it does no harm.
prefetch: Callable[[Any, int], None] = _prefetch


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _borrowed(context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def strip(kind: Any, own: Any) -> Any:
            if isinstance(kind, numba.types.Array):
                array = context.make_array(kind)(context, builder, own)
                array.meminfo = cgutils.get_null_value(array.meminfo.type)
                return array._getvalue()
            if isinstance(kind, numba.types.BaseTuple):
                parts = cgutils.unpack_tuple(builder, own)
                return context.make_tuple(builder, kind, list(map(strip, kind, parts, strict=True)))
            return own

        return strip(value, arguments[0])

    return value(value), generate


#: In a kernel, its own arguments without reference counts, which each slice of an array would
#: update. Never borrow an array that the kernel made, and never return a borrowed one.
borrowed: Callable[[Any], Any] = _borrowed
