"""Punctuation and stop words: terms that alone are no evidence for any answer."""

import numpy as np

from weightd.core.arrays import Array, CodePoints, Flags, Ints, Ints2D, Longs
from weightd.core.compiled import kernel
from weightd.core.features.matrix import Sparse
from weightd.core.features.terms import LENGTH, OFFSET, TOKEN, Counts
from weightd.core.features.tokens import PUNCTUATION

# A stop word is in this share of the texts, and in so many. Without answers, in half of them.
_COMMON_SHARE, _FEWEST_TEXTS = 0.02, 20
# It takes less than this share of the way from guessing a label to knowing it.
_LITTLE_LIFT = 0.15
_AGREEING = 0.8


def signs_among(counts: Counts, terms: Longs, single_words: bool) -> Flags:
    """Terms that hold only punctuation. With `single_words`, also a word joined to some."""
    return _signs(*counts.tokens[:2], counts.facts[terms], PUNCTUATION, single_words)


def stop_terms(rows: Sparse, candidates: Flags, strata: Array | None) -> Longs:
    """The candidates that are common and say little about `strata`, which number rows' answers."""
    frequency, texts = np.bincount(rows.indices, minlength=rows.width), len(rows.starts) - 1
    least = max(_FEWEST_TEXTS, texts * (0.5 if strata is None else _COMMON_SHARE))
    common = np.flatnonzero(candidates & (frequency >= least))
    if strata is None or not len(common):
        return common
    _, codes, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    places = np.full(rows.width, -1)
    places[common] = np.arange(len(common))
    tally = np.zeros((len(common), len(sizes)), np.int32)
    _tally(rows.starts, rows.indices, places, codes, tally)
    rates, chance = tally / (sizes + 0.1 * sizes.mean()), 1 / max(2, len(sizes))
    top = rates.max(axis=1) / rates.sum(axis=1)
    error = np.sqrt(top * (1 - top) / frequency[common])
    return np.asarray(common[(top - error - chance) / (1 - chance) < _LITTLE_LIFT])


def telling_alone(rows: Sparse, idle: Flags, strata: Array) -> Longs:
    """Idle terms that make up whole texts, such as "no", where these mostly have one answer."""
    lone = np.flatnonzero(~informative(rows.starts, rows.indices, idle))
    own, (_, codes) = rows.take(lone), np.unique(strata[lone], return_inverse=True)
    pairs, counts = np.unique([own.indices, codes[own.owners()]], axis=1, return_counts=True)
    totals = np.bincount(own.indices)[pairs[0]]
    return np.asarray(pairs[0][(counts > 1) & (counts >= _AGREEING * totals)], np.int64)


@kernel
def informative(starts: Longs, indices: Ints, idle: Flags) -> Flags:
    """Which rows have a term that is not idle. Terms past the flags are not, and -1 is no term."""
    found = np.zeros(len(starts) - 1, np.bool_)
    for row in range(len(found)):
        for term in indices[starts[row] : starts[row + 1]]:
            if term >= len(idle) or (term >= 0 and not idle[term]):
                found[row] = True
                break
    return found


@kernel
def _tally(starts: Longs, indices: Ints, places: Longs, codes: Longs, tally: Ints2D) -> None:
    for row in range(len(codes)):
        for term in indices[starts[row] : starts[row + 1]]:
            if places[term] >= 0:
                tally[places[term], codes[row]] += 1


@kernel
def _signs(
    codes: CodePoints, spans: Ints2D, facts: Ints2D, punctuation: Flags, single_words: bool
) -> Flags:
    signs = np.empty(len(facts), np.bool_)
    for term in range(len(facts)):
        words, tokens = 0, facts[term, LENGTH] if facts[term, OFFSET] < 0 else 1
        for token in range(facts[term, TOKEN], facts[term, TOKEN] + tokens):
            code = codes[spans[token, 0]]
            words += code >= len(punctuation) or not punctuation[code]
        signs[term] = words <= (single_words and tokens > 1)
    return signs
