"""From a table to a network's results and metrics."""

from collections.abc import Iterator
from typing import Literal

from weightd.core.dataset import Dataset
from weightd.core.features.spectra import filtered
from weightd.core.labels import new_labels
from weightd.core.network import Network
from weightd.core.settings import KindOptions
from weightd.engine.reading import respelled
from weightd.engine.training_set import labels_of
from weightd.errors import listed
from weightd.formats.matching import match_columns
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json

Call = Literal["predict", "winner"]
# Making millions of results at once would hold the GIL for seconds.
_BLOCK_ROWS = 32_768


def result_blocks(
    network: Network, call: Call, table: Table, options: Json, own: KindOptions, limits: Limits
) -> Iterator[list[Json]]:
    """One result for each row, in order. A bad row raises before the first block."""
    network.require_answerable(table.size, own)
    data = match_columns(table, network.features.columns, options, limits, answers=False)
    if len(data) > _BLOCK_ROWS:
        network.features.scaling.require_computable(filtered(data, network.features.settings))
    answer = network.predict if call == "predict" else network.winner
    for start in range(0, len(data), _BLOCK_ROWS):
        rows = data if len(data) <= _BLOCK_ROWS else data.take(slice(start, start + _BLOCK_ROWS))
        yield annotated(network, rows, answer(rows, own))


def evaluation(network: Network, table: Table, options: Json, limits: Limits) -> Json:
    data = respelled(
        match_columns(table, network.features.columns, options, limits), network.labels
    )
    if data.labels is not None and not data.columns.multi_label:
        limits.require("max_labels", len(set(data.labels)), "The number of labels")
    metrics = {"rows": len(data)} | network.evaluate(data)
    warnings = list(table.warnings)
    if network.labels and (unknown := new_labels(labels_of([data]), network.labels)):
        warnings.append(f"The model does not know the labels {listed(unknown)}.")
    return metrics | ({"warnings": warnings} if warnings else {})


def annotated(network: Network, data: Dataset, results: list[Json]) -> list[Json]:
    """The results with their rows' ids, and with the categories that the network does not know."""
    features = network.features
    for row, column in features.scaling.unknown_cells(data) if data.categories else ():
        result, name = results[row], features.columns.categories[column]
        result.setdefault("unknown_values", {})[name] = data.categories[column][row]
        if "novel" in result and not result.get("taught"):
            result["novel"] = True
    if data.ids is None:
        return results
    return [{"id": id, **result} for id, result in zip(data.ids, results, strict=True)]
