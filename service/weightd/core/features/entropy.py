"""How much a term says about the label: the less evenly it is spread over labels, the more."""

import math
from collections.abc import Sequence

import numpy as np

from weightd.core.arrays import Floats, Floats2D, Ints, Longs
from weightd.core.compiled import kernel
from weightd.core.features.terms import Counts

# What a term keeps that every label has equally often.
_FLOOR = 0.1


def emphasis(
    batches: Sequence[tuple[Counts, Ints]], classes: Ints, width: int
) -> tuple[Floats, float]:
    """A factor for each of `width` terms, and the factor of a term that was seen once.

    Each batch comes with its terms' places in the vocabulary. `classes` has each text's label, or
    -1 for a text that must not be looked at.
    """
    tally = np.zeros((width + 1, classes.max() + 1), np.float32)
    masses = np.zeros(tally.shape[1], np.float32)
    for counts, places in batches:
        own, classes = np.split(classes, [len(counts.starts) - 1])
        _tally(counts.starts, counts.terms, places, own, tally[:width], masses)
    # Labels count alike however much text they have; one with hardly any cannot shout.
    scales = (masses.mean() + 1) / (masses + 0.02 * masses.mean() + 1)
    factors = _factors(tally, scales)
    return factors[:width], float(factors[width])


@kernel
def _tally(
    starts: Longs, terms: Ints, places: Ints, classes: Ints, tally: Floats2D, masses: Floats
) -> None:
    for text in range(len(classes)):
        label = classes[text]
        if label >= 0:
            masses[label] += starts[text + 1] - starts[text]
            for term in terms[starts[text] : starts[text + 1]]:
                place = places[np.uint32(term)]
                if place >= 0:
                    tally[np.uint32(place), np.uint32(label)] += 1


@kernel
def _factors(tally: Floats2D, scales: Floats) -> Floats:
    """One made-up text, shared among the labels, tempers rare terms. No text counts as one."""
    labels = len(scales)
    prior = 1 / labels
    empty, most = prior * math.log(prior), math.log(max(labels, 2))
    factors = np.empty(len(tally), np.float32)
    for term in range(len(tally)):
        total, weighted = 1.0, labels * empty
        for label in range(labels):
            if tally[term, label]:
                mass = tally[term, label] * scales[label]
                total += mass
                weighted += (mass + prior) * math.log(mass + prior) - empty
        if total == 1:
            total, weighted = 2.0, weighted + (1 + prior) * math.log(1 + prior) - empty
        entropy = math.log(total) - weighted / total
        factors[term] = math.sqrt(_FLOOR + max(0.0, 1 - entropy / most))
    return factors
