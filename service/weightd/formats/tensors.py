"""The tensors of the Open Inference Protocol: inputs to a table, and results to outputs."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
from marshmallow import fields

from weightd.core.arrays import Array
from weightd.core.dataset import Columns
from weightd.core.labels import written
from weightd.errors import Invalid, Unreadable, listed, quoted
from weightd.formats.table import Table, name_key, require_distinct, require_shape, unique_names
from weightd.limits import Limits
from weightd.schema import Json

NUMBER_TYPES = {
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_GAPS = {"BOOL": False, "INT64": -1}


def read_tensors(inputs: list[Json], binary: bytes, columns: Columns, limits: Limits) -> Table:
    """Each tensor is the column of its name. One alone may instead hold texts or whole rows."""
    arrays, start = [], 0
    for tensor in inputs:
        limits.require("max_cells", math.prod(tensor["shape"]), "The number of cells")
        if (size := (tensor["parameters"] or {}).get("binary_data_size")) is None:
            values = _from_json(tensor)
        else:
            values = _from_binary(tensor, binary[start : start + size])
            start += size
        if values.size != math.prod(tensor["shape"]):
            raise _refusal(tensor, f"has {values.size:,} values, but the shape {tensor['shape']}")
        arrays.append(values.reshape(tensor["shape"]))
    if start != len(binary):
        raise Unreadable(f"The tensors declare {start:,} binary bytes; {len(binary):,} came.")
    require_distinct(given := [tensor["name"] for tensor in inputs])
    names = unique_names(given)
    first = arrays[0]
    is_column = first.size == len(first) and name_key(names[0]) in map(name_key, columns.inputs)
    if len(arrays) == 1 and not is_column:
        if first.dtype == object:
            return Table(len(first), {"text": _column(inputs[0], first)}, bare_text=True)
        rows = first.reshape(-1, 1 if first.ndim == len(columns.inputs) == 1 else first.shape[-1])
        require_shape(*rows.shape, limits)
        return Table(len(rows), block=rows.astype(np.promote_types(rows.dtype, np.float32)))
    if len(set(map(len, arrays))) > 1:
        raise Invalid(f"The inputs {listed(names)} have {listed(map(len, arrays))} rows.")
    require_shape(len(first), len(names), limits)
    return Table(
        len(first), dict(zip(names, map(_column, inputs, arrays, strict=True), strict=True))
    )


def _refusal(tensor: Json, fault: str) -> Invalid:
    return Invalid(f"The input {quoted(tensor['name'])} {fault}.")


def _column(tensor: Json, values: Array) -> list[Any]:
    if values.size != len(values):
        raise _refusal(tensor, f"must have the shape [N] or [N, 1], not {tensor['shape']}")
    return [None if value != value else value for value in values.ravel().tolist()]


def _from_json(tensor: Json) -> Array:
    datatype = tensor["datatype"]
    kinds: dict[str, set[type]] = {"BY": {str}, "BO": {bool}, "FP": {int, float, type(None)}}
    with suppress(ValueError, OverflowError):
        values = np.array(tensor.get("data"), object)
        if values.ndim and kinds.get(datatype[:2], {int}).issuperset(map(type, values.flat)):
            # JSON's decimals are kept whole, as `predict` keeps them.
            exact = "f8" if datatype.startswith("FP") else NUMBER_TYPES.get(datatype, "O")
            return values.astype(exact)
    raise _refusal(tensor, f"needs `data`: a list of {datatype} values")


def _from_binary(tensor: Json, content: bytes) -> Array:
    if dtype := NUMBER_TYPES.get(tensor["datatype"]):
        if len(content) % np.dtype(dtype).itemsize:
            raise _refusal(tensor, f"has {len(content):,} bytes, which is not whole values")
        return np.frombuffer(content, dtype)
    texts: list[str] = []
    end, most = 0, math.prod(tensor["shape"])
    while end < len(content) and len(texts) < most:
        start = end + 4
        end = start + int.from_bytes(content[end:start], "little")
        try:
            texts.append(content[start:end].decode())
        except UnicodeDecodeError:
            raise _refusal(tensor, f"is not UTF-8 in row {len(texts) + 1}") from None
    if end != len(content):
        raise _refusal(tensor, "has texts whose lengths do not add up to its binary_data_size")
    return np.array(texts, object)


def describe_inputs(columns: Columns) -> list[Json]:
    return [
        {"name": name, "datatype": "FP64" if place < len(columns.numbers) else "BYTES"}
        | {"shape": [-1]}
        for place, name in enumerate(columns.inputs)
    ]


class TensorWriter:
    """One field of all results. The declared `field` gives the type, so it never varies."""

    def __init__(self, name: str, field: Any) -> None:
        self._name, self._datatype = name, _datatype(field)
        self._rows, self._row_shape = 0, list[int]()
        #: Each block's values as JSON, or its number of rows while none has shown their shape.
        self._pieces: list[bytes | int] = []

    def add(self, results: list[Json]) -> int:
        """Returns how many bytes the results take."""
        values: Any = [result.get(self._name) for result in results]
        self._rows += len(values)
        if self._datatype == "BYTES":
            values = list(map(_text, values))
        elif self._datatype != "FP64":
            values = [_GAPS[self._datatype] if value is None else value for value in values]
        elif (first := next((value for value in values if value is not None), None)) is None:
            self._pieces.append(len(values))
            return 0
        else:
            self._row_shape = list(np.shape(first))
            gap = np.full(self._row_shape, np.nan).tolist()
            values = np.array([gap if value is None else value for value in values], float).ravel()
        self._pieces.append(piece := orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1])
        return len(piece)

    def tensor(self) -> Json:
        width = math.prod(self._row_shape)
        pieces = (
            b",".join([b"null"] * (p * width)) if isinstance(p, int) else p for p in self._pieces
        )
        data = orjson.Fragment(b"[%s]" % b",".join(pieces))
        shape = [self._rows, *self._row_shape]
        return {"name": self._name, "datatype": self._datatype, "shape": shape, "data": data}


def _datatype(field: Any) -> str:
    if isinstance(field, fields.List):
        return "FP64" if _datatype(field.inner) == "FP64" else "BYTES"
    kinds = {fields.Boolean: "BOOL", fields.Integer: "INT64", fields.Float: "FP64"}
    return next((name for kind, name in kinds.items() if isinstance(field, kind)), "BYTES")


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return "" if value is None else written(value)
