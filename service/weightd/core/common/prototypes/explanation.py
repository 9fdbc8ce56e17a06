"""The features that set a row apart from its unit, and a unit from the others."""

import numpy as np

from weightd.core.arrays import Array, tidy
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix
from weightd.core.network import results_of
from weightd.schema import Json


def explanations(
    features: Features, rows: Matrix, expected: Array, expected_terms: Array | None, top: int
) -> list[list[Json]]:
    """For each row, the features with the largest shares of its squared gap from its unit.

    `expected` is like `rows.dense` and holds what each row's unit has there; `expected_terms` does
    the same for each entry of `rows.terms.values`. Columns come with `value` and `expected` in the
    user's units. Of terms, only those count that the row has more of than its unit.
    """
    gaps = np.nan_to_num(rows.dense.astype(np.float64) - expected) ** 2
    totals = gaps.sum(axis=1)
    columns = np.argsort(-gaps[:, : features.column_width], axis=1, kind="stable")[:, :top]
    owners = np.repeat(np.arange(len(rows)), columns.shape[1])
    places = columns.ravel()
    sizes = gaps[owners, places]
    user_units = features.scaling.in_user_units
    given, wanted = (user_units(block)[owners, places] for block in (rows.dense, expected))
    if rows.terms is not None and expected_terms is not None:
        term_rows = rows.terms.owners()
        excess = np.maximum(rows.terms.values - expected_terms, 0).astype(np.float64) ** 2
        totals += np.bincount(term_rows, excess, len(rows))
        owners, sizes = np.concatenate([owners, term_rows]), np.concatenate([sizes, excess])
        places = np.concatenate([places, rows.terms.indices + features.dense_width])
    order = np.lexsort((-sizes, owners))
    ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    kept = order[(ranks < top) & (sizes[order] > 0)]
    names = features.names
    entries = results_of(
        feature=[names[place] for place in places[kept].tolist()],
        share=tidy(sizes[kept] / totals[owners[kept]]),
    )
    dense = np.flatnonzero(kept < len(given))
    origins = features.scaling.offset[places[kept[dense]]]
    shown = (tidy(block[kept[dense]], origins) for block in (given, wanted))
    cells = zip(dense.tolist(), *shown, strict=True)
    for entry, value, usual in cells:
        entries[entry] |= {"value": value, "expected": usual}
    explained: list[list[Json]] = [[] for _ in range(len(rows))]
    for row, found in zip(owners[kept].tolist(), entries, strict=True):
        explained[row].append(found)
    return explained


def distinctive_terms(features: Features, excess: Array, count: int) -> list[Json]:
    """A unit's top terms, without punctuation.

    `excess` is its weights less the mean unit's, which keeps words such as "the" out.
    """
    top = features.top_terms(excess, 2 * count + 10)
    return [entry for entry in top if any(map(str.isalnum, entry["term"]))][:count]
