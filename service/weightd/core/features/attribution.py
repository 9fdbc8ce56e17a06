"""A weighted sum over a text's terms, shared out among the words and phrases that a reader sees."""

from collections import defaultdict

import numpy as np

from weightd.core.arrays import Array
from weightd.core.features.settings import TermSettings
from weightd.core.features.terms import END_PIECE, FIRST_PIECE, LENGTH, OFFSET, TOKEN
from weightd.core.features.tokens import MARKERS_END, decoded, prepared, source_spans
from weightd.core.features.vocabulary import Vocabulary, count
from weightd.schema import Json


def attribute(
    text: str, vocabulary: Vocabulary, settings: TermSettings, weights: Array, most: int
) -> list[Json]:
    """The `most` largest contributions, each with its `feature` and its `spans` in the text.

    A piece counts towards the words that hold it, and `<s> hello` towards `hello`.
    """
    counts = count([text], settings, vocabulary.tokenizer)
    places = vocabulary.find(counts.keys)
    row = vocabulary.rows(counts, places, settings)
    known = places[counts.terms] >= 0
    shares = np.zeros(len(places))
    shares[counts.terms[known]] = row.values * weights[row.indices].astype(np.float64)
    shares[counts.terms] /= counts.counts

    # What one occurrence of each sequence of words adds.
    words: list[int] = counts.words.tolist()
    of_pieces = np.concatenate([[0], np.cumsum(shares[counts.pieces])])
    facts = counts.facts
    shares += of_pieces[facts[:, END_PIECE]] - of_pieces[facts[:, FIRST_PIECE]]
    adds = {
        tuple(words[facts[term, TOKEN] : facts[term, TOKEN] + facts[term, LENGTH]]): shares[term]
        for term in np.flatnonzero((facts[:, OFFSET] < 0) & (shares != 0))
    }

    totals: dict[tuple[int, ...], float] = defaultdict(float)
    starts: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for length in sorted(set(map(len, adds))):
        for start in range(len(words) - length + 1):
            if share := adds.get(tuple(words[start : start + length])):
                first, end = max(start, 1), min(start + length, len(words) - 1)
                phrase = tuple(words[first:end])
                totals[phrase] += share
                starts[phrase].add(first)

    codes, spans, _ = counts.tokens
    source = source_spans(*prepared([text], vocabulary.tokenizer))

    def item(phrase: tuple[int, ...]) -> Json:
        runs = [spans[first : first + len(phrase)] for first in sorted(starts[phrase])]
        edges = [(run[0, 0] - MARKERS_END, run[-1, 1] - MARKERS_END - 1) for run in runs]
        return {
            "feature": " ".join(decoded(codes[start:end]) for start, end in runs[0]),
            "contribution": totals[phrase],
            "spans": [[source[first][0], source[last][1]] for first, last in edges],
        }

    return [item(phrase) for phrase in sorted(totals, key=lambda p: -abs(totals[p]))[:most]]
