"""The features that set a row apart from its unit, and a unit from the others."""

import numpy as np

from weightd.core.arrays import Array, Flags, ranks_within, tidy
from weightd.core.dataset import Dataset
from weightd.core.features import Features
from weightd.core.features.matrix import Matrix
from weightd.core.network import results_of
from weightd.schema import Json


def explanations(
    features: Features,
    data: Dataset,
    rows: Matrix,
    expected: Array,
    expected_terms: Array | None,
    top: int,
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
    names, words = features.names, list[str]()
    if (latent := features.latent) is not None:
        # The latent part of a gap is shared among the terms that push the row that way.
        apart = np.nan_to_num(rows.dense - expected)[:, -latent.width :]
        term_rows, words, pushes = latent.contributions(data.texts, features.settings.terms, apart)
        pushes = pushes.clip(0)
        shares = pushes / np.maximum(np.bincount(term_rows, pushes, len(rows)), 1e-30)[term_rows]
        owners = np.concatenate([owners, term_rows])
        sizes = np.concatenate([sizes, shares * np.vecdot(apart, apart)[term_rows]])
        places = np.concatenate([places, -1 - np.arange(len(words))])
    order = np.lexsort((-sizes, owners))
    ranks = ranks_within(owners[order])
    kept = order[(ranks < top) & (sizes[order] > 0)]
    entries = results_of(
        feature=[
            names[place] if place >= 0 else words[-1 - place] for place in places[kept].tolist()
        ],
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


def distinctive_terms(features: Features, naming: Flags, excess: Array, count: int) -> list[Json]:
    """The top terms among the `naming` ones. `excess` is weights less the mean unit's."""
    return features.top_terms(
        excess * np.concatenate([np.zeros(features.dense_width), naming]), count
    )


def profile(features: Features, mean: Array, count: int) -> list[Json]:
    """The columns in which a cluster's scaled `mean` lies furthest from that of all rows."""
    scaling, width = features.scaling, features.column_width
    differences = mean[:width] - scaling.mean[:width]
    top = np.argsort(-np.abs(differences), kind="stable")[:count]
    own, overall = (
        it[top] * scaling.spread[top] + scaling.offset[top] for it in (mean, scaling.mean)
    )
    return results_of(
        feature=[features.names[place] for place in top.tolist()],
        mean=tidy(own, scaling.offset[top]),
        overall=tidy(overall, scaling.offset[top]),
        difference=tidy(differences[top]),
    )
