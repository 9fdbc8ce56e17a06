"""Counting the terms of a batch of texts, none of which becomes a Python string.

A term is a word (`egg`), a sequence of words (`green egg`) or a piece of a word (`[_eg]`, where
`_` is the word's edge). Its key is a 64-bit hash of that name.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import CodePoints, Hashes, Ints, Ints2D, Longs
from weightd.core.compiled import kernel, step
from weightd.core.features.tokens import PIECE_LETTERS, Tokens, code_points, prepared, tokenize

#: Columns of `Counts.facts`. A term first occurs at a TOKEN and is LENGTH tokens long, or if it is
#: a piece, LENGTH characters from OFFSET (-1 for all other terms). It occurs in TEXTS texts.
#: A word's pieces are `Counts.pieces[FIRST_PIECE:END_PIECE]`.
TOKEN, OFFSET, LENGTH, TEXTS, FIRST_PIECE, END_PIECE = range(6)

_BLANK, _EDGE, _OPEN, _CLOSE = map(ord, " _[]")
_SEED, _MULTIPLIER = np.uint64(0x243F6A8885A308D3), np.uint64(0x9E3779B97F4A7C15)


class Counts(NamedTuple):
    """Terms are numbered within the batch, in the order in which they first occur.

    Text `i` has `terms[starts[i]:starts[i + 1]]`, each `counts` times. `words` has each
    token's term.
    """

    tokens: Tokens
    starts: Longs
    terms: Ints
    counts: Ints
    keys: Hashes
    facts: Ints2D
    words: Ints
    pieces: Ints
    #: One of `PIECE_LETTERS`.
    letters: CodePoints


def count_terms(
    texts: Sequence[str],
    word_ngrams: Sequence[int] | None,
    char_ngrams: Sequence[int] | None,
    tokenizer: int,
) -> Counts:
    tokens, letters = tokenize(prepared(texts, tokenizer)), PIECE_LETTERS[tokenizer]
    lengths = (*(word_ngrams or (1, 0)), *(char_ngrams or (1, 0)))
    return Counts(tokens, *_count(*tokens, letters, *lengths), letters)


def keys_of(names: Sequence[str]) -> Hashes:
    return _hash_each(*code_points(names))


def spell(counts: Counts, terms: Longs) -> tuple[CodePoints, Longs]:
    """The names of some of a batch's terms in one array, and the length of each in UTF-8."""
    return _spell(counts.tokens.codes, counts.tokens.spans, counts.letters, counts.facts[terms])


def empty_table(keys: int) -> Ints:
    """An open-addressing table of places in an array of keys, at most half full with `keys`."""
    return np.full(2 << keys.bit_length(), -1, np.int32)


@step
def _mixed(key: np.uint64, code: int) -> np.uint64:
    key = (key ^ np.uint64(code)) * _MULTIPLIER
    return key ^ (key >> np.uint64(32))


@step
def _extended(key: np.uint64, codes: CodePoints, start: int, end: int) -> np.uint64:
    for place in range(start, end):
        key = _mixed(key, codes[np.uint64(place)])
    return key


@step
def _padded(codes: CodePoints, letters: CodePoints, start: int, end: int, offset: int) -> int:
    """A character of a word that has an edge on either side."""
    code = int(codes[start + offset - 1]) if 0 < offset <= end - start else _EDGE
    return int(letters[code]) if code < len(letters) else code


@step
def _slot(table: Ints, keys: Hashes, key: np.uint64) -> np.uint64:
    """Where the key is, or else where it belongs."""
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    while table[slot] >= 0 and keys[np.uint32(table[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def insert(table: Ints, keys: Hashes, start: int) -> Ints:
    """Enter the keys from `start` on, and give the place where each of them first occurs."""
    firsts = np.empty(len(keys) - start, np.int32)
    for place in range(start, len(keys)):
        slot = _slot(table, keys, keys[place])
        if table[slot] < 0:
            table[slot] = place
        firsts[place - start] = table[slot]
    return firsts


@kernel
def find(table: Ints, keys: Hashes, wanted: Hashes) -> Ints:
    """The place in `keys` of each wanted key, or -1."""
    places = np.empty(len(wanted), np.int32)
    for i in range(len(wanted)):
        places[i] = table[_slot(table, keys, wanted[i])]
    return places


@kernel
def _hash_each(codes: CodePoints, ends: Longs) -> Hashes:
    keys = np.empty(len(ends), np.uint64)
    for i in range(len(ends)):
        keys[i] = _extended(_SEED, codes, ends[i - 1] if i else 0, ends[i])
    return keys


@step
def _enter(
    keys: Hashes, facts: Ints2D, term: int, key: np.uint64, token: int, offset: int, length: int
) -> None:
    keys[term] = key
    facts[term, TOKEN], facts[term, OFFSET], facts[term, LENGTH] = token, offset, length
    facts[term, TEXTS] = facts[term, FIRST_PIECE] = facts[term, END_PIECE] = 0


@kernel
def _count(
    codes: CodePoints,
    spans: Ints2D,
    token_starts: Longs,
    letters: CodePoints,
    word_low: int,
    word_high: int,
    char_low: int,
    char_high: int,
) -> tuple[Longs, Ints, Ints, Hashes, Ints2D, Ints, Ints]:
    # Arrays are as long as they could ever need to be; pages that stay untouched cost nothing.
    per_character = char_high - char_low + 1
    per_token = max(word_high, 1) + 2 * per_character
    most = len(spans) * per_token + len(codes) * per_character + 1
    keys, facts = np.empty(most, np.uint64), np.empty((most, 6), np.int32)
    terms, counts = np.empty(most, np.int32), np.empty(most, np.int32)
    pieces, seen = np.empty(most, np.int32), np.empty(most, np.int32)
    tally, words = np.empty(most, np.int32), np.empty(len(spans), np.int32)
    starts, table = np.zeros(len(token_starts), np.int64), np.empty(0, np.int32)
    known = cached = filled = 0

    for text in range(len(starts) - 1):
        first, last = token_starts[text], token_starts[text + 1] - 1
        characters = spans[last - 1, 1] - spans[first + 1, 0] if last > first + 1 else 0
        room = known + (last - first + 1) * per_token + characters * per_character
        if 2 * room > len(table):
            size = max(256, 4 * len(table))
            while size < 2 * room:
                size *= 2
            table = np.full(size, -1, np.int32)
            insert(table, keys[:known], 0)

        # List every occurrence of a term. A word is cut into pieces only when it is first met.
        listed, known_before = 0, known
        for token in range(first, last + 1):
            start, end, is_word = spans[token, 0], spans[token, 1], first < token < last
            key = _extended(_SEED, codes, start, end)
            slot = _slot(table, keys, key)
            if table[slot] < 0:
                table[slot] = word = known
                _enter(keys, facts, word, key, token, -1, 1)
                known += 1
                facts[word, FIRST_PIECE] = cached
                for length in range(char_low, char_high + 1 if is_word else 0):
                    for offset in range(end - start + 3 - length):
                        piece = _mixed(_SEED, _OPEN)
                        for place in range(offset, offset + length):
                            piece = _mixed(piece, _padded(codes, letters, start, end, place))
                        piece = _mixed(piece, _CLOSE)
                        home = _slot(table, keys, piece)
                        if table[home] < 0:
                            table[home] = known
                            _enter(keys, facts, known, piece, token, offset, length)
                            known += 1
                        pieces[cached] = table[home]
                        cached += 1
                facts[word, END_PIECE] = cached
            words[token] = word = table[slot]
            if is_word and word_low == 1 <= word_high:
                seen[listed] = word
                listed += 1
            for place in range(facts[word, FIRST_PIECE], facts[word, END_PIECE]):
                seen[np.uint64(listed)] = pieces[np.uint64(place)]
                listed += 1
            for length in range(2, min(word_high, last - token + 1) + 1 if characters else 0):
                added = token + length - 1
                key = _extended(_mixed(key, _BLANK), codes, spans[added, 0], spans[added, 1])
                if length >= word_low:
                    slot = _slot(table, keys, key)
                    if table[slot] < 0:
                        table[slot] = known
                        _enter(keys, facts, known, key, token, -1, length)
                        known += 1
                    seen[listed] = table[slot]
                    listed += 1

        # Whether a term repeats is unpredictable, so the tally has no branch.
        tally[known_before:known] = 0
        for place in range(listed):
            term = np.uint32(seen[place])
            terms[np.uint64(filled)] = term
            filled += tally[term] == 0
            tally[term] += 1
        for place in range(starts[text], filled):
            term = np.uint32(terms[np.uint64(place)])
            counts[np.uint64(place)], tally[term] = tally[term], 0
            facts[term, TEXTS] += 1
        starts[text + 1] = filled
    return (
        starts,
        terms[:filled],
        counts[:filled],
        keys[:known],
        facts[:known],
        words,
        pieces[:cached],
    )


@kernel
def _spell(
    codes: CodePoints, spans: Ints2D, letters: CodePoints, facts: Ints2D
) -> tuple[CodePoints, Longs]:
    most = 0
    for term in range(len(facts)):
        most += facts[term, LENGTH] + 2
        if facts[term, OFFSET] < 0:
            for token in range(facts[term, TOKEN], facts[term, TOKEN] + facts[term, LENGTH]):
                most += spans[token, 1] - spans[token, 0]
    names, sizes = np.empty(most, np.uint32), np.zeros(len(facts), np.int64)
    filled = 0
    for term in range(len(facts)):
        first, offset, length = facts[term, TOKEN], facts[term, OFFSET], facts[term, LENGTH]
        begun = filled
        if offset >= 0:
            names[filled], names[filled + length + 1] = _OPEN, _CLOSE
            for i in range(length):
                names[filled + 1 + i] = _padded(
                    codes, letters, spans[first, 0], spans[first, 1], offset + i
                )
            filled += length + 2
        else:
            for token in range(first, first + length):
                names[filled] = _BLANK
                filled += token > first
                for place in range(spans[token, 0], spans[token, 1]):
                    names[filled] = codes[place]
                    filled += 1
        for place in range(begun, filled):
            code = names[place]
            sizes[term] += 1 + (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF)
    return names[:filled], sizes
