"""Counts of terms to the values that kinds see."""

import math

import numpy as np

from weightd.core.arrays import Array, Floats, Ints, Ints2D, Longs
from weightd.core.compiled import kernel
from weightd.core.features.terms import OFFSET, Counts

_COUNTS, _BINARY, _TFIDF = range(3)
_WEIGHTINGS = {"counts": _COUNTS, "binary": _BINARY, "tfidf": _TFIDF, "entropy": _TFIDF}
# The words' share of a text's squared length; its pieces have the rest.
_WORD_SHARE = 2 / 3
_SUBLINEAR = (1 + np.log(np.maximum(np.arange(64), 1))).astype(np.float32)


def inverse_frequency(texts_with_term: Array | int, texts: int) -> Floats:
    return np.asarray(1 + np.log((1 + texts) / (1 + texts_with_term)), np.float32)


def weigh(
    counts: Counts, places: Ints, idf: Floats, unknown_idf: float, weighting: str, columns: int
) -> tuple[Longs, Ints, Floats]:
    """Compressed rows, each the sum of `columns` texts in a row.

    `places` gives each of the batch's terms its place in the vocabulary, or -1. Under `tfidf` a
    text has unit length, shared between its words and its pieces. Unknown terms count in
    that length: a text of mostly unknown words is a short vector, and so scores low.
    """
    batch = counts.starts, counts.terms, counts.counts, counts.facts
    starts, terms, values = _weigh(*batch, places, idf, unknown_idf, _WEIGHTINGS[weighting])
    if columns > 1:
        starts, terms, values = _merge(starts[::columns].copy(), terms, values)
        if weighting == "binary":
            values[:] = 1
    return starts, terms, values


@kernel
def _weigh(
    text_starts: Longs,
    terms: Ints,
    counts: Ints,
    facts: Ints2D,
    places: Ints,
    idf: Floats,
    unknown_idf: float,
    weighting: int,
) -> tuple[Longs, Ints, Floats]:
    # The sign tells pieces from words, which saves a second look-up for each entry.
    signed_idf = np.empty(len(places), np.float32)
    for i in range(len(places)):
        size = idf[places[i]] if places[i] >= 0 else unknown_idf
        signed_idf[i] = size if facts[i, OFFSET] < 0 else -size
    starts = np.zeros(len(text_starts), np.int64)
    kept, values = np.empty(len(terms) + 1, np.int32), np.empty(len(terms) + 1, np.float32)
    filled = 0
    for text in range(len(starts) - 1):
        word_squares = piece_squares = 0.0
        for i in range(text_starts[text], text_starts[text + 1]):
            term, count = np.uint32(terms[np.uint64(i)]), counts[np.uint64(i)]
            if weighting == _TFIDF:
                damped = _SUBLINEAR[count] if count < len(_SUBLINEAR) else 1 + math.log(count)
                value = damped * signed_idf[term]
                of_word = value * value * (value > 0)
                word_squares += of_word
                piece_squares += value * value - of_word
            else:
                value = count if weighting == _COUNTS else 1
            kept[np.uint64(filled)], values[np.uint64(filled)] = places[term], value
            filled += places[term] >= 0
        starts[text + 1] = filled
        if weighting == _TFIDF:
            share = _WORD_SHARE if word_squares and piece_squares else 1.0 * (word_squares > 0)
            word_scale = np.float32(math.sqrt(share / word_squares))
            piece_scale = np.float32(-math.sqrt((1 - share) / piece_squares))
            own = values[starts[text] : filled]
            for i in range(len(own)):
                scale = word_scale if own[i] > 0 else piece_scale
                own[i] *= scale
    return starts, kept[:filled], values[:filled]


@kernel
def _merge(starts: Longs, terms: Ints, values: Floats) -> tuple[Longs, Ints, Floats]:
    """Add up, in place, the entries of a row that have the same term."""
    merged, longest = np.zeros(len(starts), np.int64), 0
    for row in range(len(starts) - 1):
        longest = max(longest, starts[row + 1] - starts[row])
    # A hash table of places in `terms`, in which those of earlier rows count as empty.
    entries = np.full(2 * longest + 1, -1, np.int64)
    filled = 0
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            slot = terms[i] * 40503 % len(entries)
            while entries[slot] >= merged[row] and terms[entries[slot]] != terms[i]:
                slot = (slot + 1) % len(entries)
            if entries[slot] >= merged[row]:
                values[entries[slot]] += values[i]
            else:
                entries[slot], terms[filled], values[filled] = filled, terms[i], values[i]
                filled += 1
        merged[row + 1] = filled
    return merged, terms[:filled], values[:filled]
