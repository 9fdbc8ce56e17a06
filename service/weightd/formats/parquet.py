"""Parquet. A few bytes of it can stand for gigabytes, so sizes are checked before each step."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from weightd.errors import Unreadable
from weightd.formats.table import Column, Table, require_shape, unique_names
from weightd.limits import Limits
from weightd.memory import reserve

_UNPACKED = "The Parquet file's size in bytes when unpacked"


def read_parquet(content: bytes, limits: Limits) -> Table:
    try:
        packed = _checked_dictionaries(pq.ParquetFile(pa.BufferReader(content)), limits)
        file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=packed)
        batches, size = [], 0
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(row_groups=[group], use_threads=False):
                batch.validate(full=True)
                before, size = size, size + sum(map(_expanded_size, batch.columns))
                limits.require("max_body_bytes", size, _UNPACKED)
                reserve(size - before + 4 * batch.num_rows * batch.num_columns)
                batches.append(_unpacked(batch))
        table = table_of_arrow(
            pa.Table.from_batches(
                batches or [_unpacked(pa.RecordBatch.from_pylist([], file.schema_arrow))]
            )
        )
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unreadable(f"The Parquet file is not readable: {error}") from None
    table.notes.append("Read as Parquet.")
    return table


def _unpacked(batch: pa.RecordBatch) -> pa.RecordBatch:
    """At once, so that the codes of all batches are never held beside their values."""
    columns = [
        it.dictionary_decode() if pa.types.is_dictionary(it.type) else it for it in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def table_of_arrow(rows: pa.Table) -> Table:
    cells = dict(zip(unique_names(rows.column_names), map(_column, rows.columns), strict=True))
    return Table(rows.num_rows, cells, from_file=True)


def _checked_dictionaries(file: pq.ParquetFile, limits: Limits) -> list[str]:
    """Check the footer's sizes. Returns the columns of strings to keep packed until measured."""
    metadata = file.metadata
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    require_shape(sum(group.num_rows for group in groups), metadata.num_columns, limits)
    limits.require("max_body_bytes", sum(group.total_byte_size for group in groups), _UNPACKED)
    # This streams, and raises on a damaged footer, where `group.column` would end the process.
    file.scan_contents(batch_size=4096)
    cells, size, packed = 0, 0, []
    for place in range(metadata.num_columns):
        column = metadata.schema.column(place)
        chunks = [group.column(place) for group in groups]
        values = sum(chunk.num_values for chunk in chunks)
        cells += values
        size += max(sum(c.total_uncompressed_size for c in chunks), values * (column.length or 0))
        if column.physical_type == "BYTE_ARRAY" and any(c.has_dictionary_page for c in chunks):
            packed.append(column.path)
    limits.require("max_cells", cells, "The number of cells")
    limits.require("max_body_bytes", size, _UNPACKED)
    return packed


def _expanded_size(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type) and not pa.types.is_primitive(array.type.value_type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    return _expanded_size(array.flatten()) if _is_list(array.type) else int(array.nbytes)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not (
        pa.types.is_map(kind)
    )


def _is_plain(kind: pa.DataType) -> bool:
    """Whether Python's values for it are JSON values."""
    if pa.types.is_dictionary(kind):
        return _is_plain(kind.value_type)
    whole = pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind)
    return bool(whole or pa.types.is_floating(kind) or kind in (pa.string(), pa.large_string()))


def _column(column: pa.ChunkedArray) -> Column:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_floating(kind):
        return column.cast(pa.float64()).to_numpy()
    if pa.types.is_duration(kind):
        ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return column.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy() / ticks
    if pa.types.is_decimal(kind) and kind.scale > 0:
        # By way of the digits, which gives the same number as a CSV file does.
        return column.cast(pa.string()).cast(pa.float64()).to_numpy()
    if kind != pa.large_string() and _is_plain(kind.value_type if _is_list(kind) else kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        # Images, structs and the like: objects, which no role takes.
        return [{"type": str(kind)}] * len(column)
