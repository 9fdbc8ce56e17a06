"""From a table to a network's results and metrics, a block of rows at a time."""

from collections.abc import Callable, Iterator
from typing import Literal

from weightd.core.dataset import Dataset
from weightd.core.features.spectra import filtered
from weightd.core.labels import Label, new_labels, spelling
from weightd.core.network import Network
from weightd.core.settings import KindOptions
from weightd.core.totals import Totals
from weightd.engine.faults import Faults
from weightd.engine.reading import left_out_warnings, respelled, unused_columns
from weightd.engine.training_set import labels_of
from weightd.errors import listed
from weightd.formats.header import confirm_header
from weightd.formats.matching import match_columns, written_numbers
from weightd.formats.numbers import settle_decimal
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json

Call = Literal["predict", "winner"]

#: A block has at most so many rows. Other requests wait for the GIL while its results are built.
SERVED_ROWS = 1024
LOCAL_ROWS = 32_768
# Rows become a `Dataset` in chunks of several blocks, because each column costs time in each.
_CHUNK_ROWS, _CHUNK_CELLS = 8192, 8_000_000
# What else bounds a block: characters for each row that it may have, and values in its results.
_CHARACTERS_A_ROW, _VALUES_A_ROW = 1000, 8
# Labels of more characters shrink a block in proportion, unless the rows are few anyway.
_LONG_LABEL, _FEW_ROWS = 500, 16


def result_blocks(
    network: Network,
    call: Call,
    table: Table,
    options: Json,
    own: KindOptions,
    limits: Limits,
    rows: int = LOCAL_ROWS,
    observe: Callable[[Dataset, list[Json]], object] | None = None,
) -> Iterator[list[Json]]:
    """One result for each row, in order. A bad row raises before the first block."""
    network.require_answerable(table.size, own)
    answer = network.predict if call == "predict" else network.winner
    most = max(1, rows * _VALUES_A_ROW // max(_VALUES_A_ROW, own.result_size(network.unit_count)))
    if table.size > _FEW_ROWS:
        most = -(-most // (1 + max(map(len, map(str, network.labels)), default=0) // _LONG_LABEL))
    _settle(network, table, options, rows, answers=False)
    if table.size > _chunk_rows(table, rows):
        for _ in _chunks(network, table, options, limits, rows, answers=False):
            pass
    for chunk in _chunks(network, table, options, limits, rows, answers=False):
        for data in _blocks(chunk, most, rows * _CHARACTERS_A_ROW):
            results = annotated(network, data, answer(data, own))
            if observe:
                observe(data, results)
            yield results


def stored_blocks(data: Dataset) -> Iterator[Dataset]:
    return _blocks(data, SERVED_ROWS, SERVED_ROWS * _CHARACTERS_A_ROW)


def stored_results(
    network: Network, data: Dataset, own: KindOptions | None = None
) -> Iterator[Json]:
    """The result of each stored row."""
    for block in stored_blocks(data):
        yield from annotated(network, block, network.results(block, own))


def evaluation(
    network: Network,
    table: Table,
    options: Json,
    own: KindOptions,
    limits: Limits,
    rows: int = LOCAL_ROWS,
) -> Json:
    totals, unknown = Totals(), dict[str, Label]()
    if faults := Faults.wanted(network, options):
        options = faults.with_column(table, network, options)
    _settle(network, table, options, rows, answers=True)
    for chunk in _chunks(network, table, options, limits, rows, answers=True):
        chunk = respelled(chunk, network.labels)
        unknown |= {spelling(it): it for it in new_labels(labels_of([chunk]), network.labels)}
        limits.require("max_labels", len(unknown), "The number of labels")
        for data in _blocks(chunk, 4 * rows, rows * _CHARACTERS_A_ROW):
            network.measure(data, totals, own.deciding())
            totals.rows += len(data)
            if faults and data.labels:
                faults.add(data, annotated(network, data, network.predict(data, own.deciding())))
    warnings = list(table.warnings)
    if network.labels and unknown:
        warnings.append(f"The model does not know the labels {listed(unknown.values())}.")
    if faults and not (network.labels or chunk.labels):
        warnings += left_out_warnings(unused_columns(table, network.features.columns, options))
    metrics = totals.metrics() | (faults.metrics(warnings) if faults else {})
    return {"rows": table.size} | metrics | ({"warnings": warnings} if warnings else {})


def annotated(network: Network, data: Dataset, results: list[Json]) -> list[Json]:
    """The results with their rows' ids, and with the categories that the network does not know."""
    features = network.features
    for row, column in features.unknown_cells(data) if data.categories else ():
        result, name = results[row], features.columns.categories[column]
        result.setdefault("unknown_values", {})[name] = data.categories[column][row]
        if not result.get("taught"):
            result |= {
                "novelty": max(result["novelty"], network.novelty_scale.beyond),
                "novel": True,
            }
    if data.ids is None:
        return results
    return [{"id": id, **result} for id, result in zip(data.ids, results, strict=True)]


def occasional_fields(network: Network, own: KindOptions) -> list[str]:
    """Those that only some results have, so that the first rows may not show them."""
    possible = {
        "explanation": vars(own).get("explain"),
        "cut": network.gives("cut"),
        "reason": True,
        "unknown_values": bool(network.features.columns.categories),
    }
    return [name for name, flag in possible.items() if flag]


def _chunk_rows(table: Table, rows: int) -> int:
    width = len(table.cells) + (0 if table.block is None else table.block.shape[1])
    return max(1, min(max(rows, _CHUNK_ROWS), _CHUNK_CELLS // max(1, width)))


def _settle(network: Network, table: Table, options: Json, rows: int, answers: bool) -> None:
    """Decide on the whole table what no chunk can decide alone."""
    columns, size = network.features.columns, _chunk_rows(table, rows)
    confirm_header(table, options, columns.inputs)
    if table.size > size and (names := written_numbers(table, columns, options, answers)):
        settle_decimal(table, names, size)


def _chunks(
    network: Network, table: Table, options: Json, limits: Limits, rows: int, answers: bool
) -> Iterator[Dataset]:
    features, size = network.features, _chunk_rows(table, rows)
    for start in range(0, table.size or 1, size):
        part = table if table.size <= size else table.slice(start, start + size)
        data = match_columns(part, features.columns, options, limits, answers=answers)
        # Scaling would find such a number too, but could not say in which row of the table.
        if data.numbers.shape[1] and (table.size > SERVED_ROWS or table.origins is not None):
            features.scaling.require_computable(filtered(data, features.settings), part.row_number)
        yield data


def _blocks(data: Dataset, rows: int, characters: int) -> Iterator[Dataset]:
    for start in range(0, len(data), rows):
        block = data if len(data) <= rows else data.take(slice(start, start + rows))
        if len(block) > 1 and sum(sum(map(len, column)) for column in block.texts) > characters:
            yield from _blocks(block, -(-len(block) // 2), characters)
        else:
            yield block
