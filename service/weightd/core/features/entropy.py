"""How much a term says about the label: the less evenly it is spread over labels, the more."""

import math
from collections.abc import Sequence

import numpy as np

from weightd.core.arrays import Array, Floats, Ints, Longs
from weightd.core.compiled import kernel
from weightd.core.features.terms import Counts

# What a term keeps that every label has equally often.
_FLOOR = 0.1


def emphasis(
    batches: Sequence[tuple[Counts, Ints]], terms: Ints, classes: Ints, width: int
) -> tuple[Floats, float]:
    """A factor for each of `width` terms, and the factor of a term that was seen once.

    Each batch comes with its terms' places in the vocabulary, and `terms` has all batches' terms.
    `classes` has each text's label, or -1 for a text that must not be looked at.
    """
    lengths = [np.diff(counts.starts) for counts, _ in batches]
    places = [own for _, own in batches]
    offsets = np.repeat(np.cumsum([0, *map(len, places[:-1])]), list(map(len, lengths)))
    starts = np.concatenate([[0], *lengths]).cumsum()
    masses = np.bincount(classes + 1, np.diff(starts))[1:].astype(np.float32)
    # Labels count alike however much text they have; one with hardly any cannot shout.
    scales: Array = (masses.mean() + 1) / (masses + 0.02 * masses.mean() + 1)
    order, ends = np.argsort(classes, kind="stable"), np.bincount(classes + 1).cumsum()
    factors = _factors(starts, terms, offsets, np.concatenate(places), order, ends, scales, width)
    return factors[:width], float(factors[width])


@kernel
def _factors(
    starts: Longs,
    terms: Ints,
    offsets: Longs,
    places: Ints,
    order: Longs,
    ends: Longs,
    scales: Floats,
    width: int,
) -> Floats:
    """One made-up text, shared among the labels, tempers rare terms. No text counts as one.

    Label `i` has the texts `order[ends[i]:ends[i + 1]]`. Terms that were not kept tally at `width`.
    """
    labels = len(scales)
    prior = 1 / labels
    empty, most = prior * math.log(prior), math.log(max(labels, 2))
    sums = np.zeros((width + 1, 2))
    tally, met = np.zeros(width + 1, np.int32), np.empty(width + 2, np.uint32)
    for label in range(labels):
        distinct = 0
        for text in order[ends[label] : ends[label + 1]]:
            offset = offsets[text]
            for term in terms[starts[text] : starts[text + 1]]:
                place = min(np.uint32(places[np.uint64(offset + term)]), np.uint32(width))
                met[np.uint64(distinct)] = place
                distinct += tally[place] == 0
                tally[place] += 1
        for place in met[:distinct]:
            mass, tally[place] = np.float32(tally[place]) * scales[label], 0
            sums[place, 0] += mass
            sums[place, 1] += (mass + prior) * math.log(mass + prior) - empty
    sums[width] = 0
    factors = np.empty(width + 1, np.float32)
    for term in range(width + 1):
        total, weighted = 1 + sums[term, 0], labels * empty + sums[term, 1]
        if total == 1:
            total, weighted = 2.0, weighted + (1 + prior) * math.log(1 + prior) - empty
        entropy = math.log(total) - weighted / total
        factors[term] = math.sqrt(_FLOOR + max(0.0, 1 - entropy / most))
    return factors
