"""The order in which rows are presented, on which an ART network depends."""

import numpy as np
import scipy.cluster.hierarchy

from weightd.core.arrays import Array, Longs
from weightd.core.kinds.art.engine import filled, judge, units_of
from weightd.core.kinds.art.kernels import FUZZY, Rows, Rule
from weightd.core.kinds.art.novelty import late_rows
from weightd.core.kinds.art.settings import TrainingParams

_LANDMARKS = 512


def presentation(rows: Rows, known: Longs, params: TrainingParams, means: Array) -> Longs:
    """The places in `known`, in the order for every pass."""
    order = known
    if params.shuffle:
        order = np.random.default_rng(params.seed).permutation(known)
    if params.grouped and len(order) > 3:
        # The late rows stay in a random order, as they calibrate `novel`.
        early, late = np.split(order, [len(order) - late_rows(len(order))])
        order = np.concatenate([_grouped(rows, early, means), late])
    # Labelled rows go first, or the others would stretch units across the labels' borders.
    return order[np.argsort(rows.codes[order] < 0, kind="stable")]


def _grouped(rows: Rows, order: Longs, means: Array) -> Longs:
    """Similar rows together: each goes with its nearest landmark, in their dendrogram's order.

    In a random order, a young box takes rows of several groups and spans them for good. In this
    one it fills up with one group before it meets the next.
    """
    landmarks = filled(rows.dense[order[:_LANDMARKS]], means)
    leaves = scipy.cluster.hierarchy.leaves_list(scipy.cluster.hierarchy.ward(landmarks))
    points = np.ascontiguousarray(landmarks[leaves].T, np.float32)
    boxes = units_of(points, points, FUZZY, np.zeros((len(leaves), 0)))
    nearest = judge(rows, order, boxes, Rule(FUZZY, 0.0, 1.0, 0.0)).nearest[order]
    return order[np.argsort(nearest, kind="stable")]
