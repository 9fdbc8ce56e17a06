"""Texts to tokens: runs of letters and digits, and single signs, Han characters and kana."""

import re
import string
import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import Bytes, CodePoints, Flags, Ints2D, Longs
from weightd.core.compiled import kernel
from weightd.core.marks import without_long_marks

#: Stored with each vocabulary. Raise it when a text would give other terms or keys than before.
#: From 2 on, the pieces of words have no accents, so that "si" shares terms with "sí".
TOKENIZER = 2

#: Tokens around each text, so that a word sequence can tell where it stands. No text yields them.
OPENING, CLOSING = "<s>", "</s>"
_MARKERS = OPENING + CLOSING
_OPENING_END, MARKERS_END = len(OPENING), len(_MARKERS)

_SPACE, _SINGLE, _LETTER, _MARK = range(4)
_UNSPACED = [(0x3005, 0x3007), (0x3041, 0x3096), (0x309D, 0x30FF), (0x3400, 0x9FFF)]
_UNSPACED += [(0xF900, 0xFAFF), (0x20000, 0x3FFFF)]
# Soft hyphens, joiners, direction marks and variation selectors change only how a text looks.
_INVISIBLE = re.compile("[\xad\u200c-\u200f\u202a-\u202e\u2060\ufe00-\ufe0f\ufeff]")


def _character_classes(categories: list[str]) -> Bytes:
    by_category = {"L": _LETTER, "N": _LETTER, "M": _MARK, "Z": _SPACE}
    by_category |= dict.fromkeys(["Cc", "Cf", "Cs"], _SPACE)
    classes = np.full(0x110000, _SINGLE, np.uint8)
    meaning = {c: by_category.get(c, by_category.get(c[0], _SINGLE)) for c in set(categories)}
    classes[:0x20000] = [meaning[category] for category in categories]
    for first, last in _UNSPACED:
        classes[first : last + 1] = _SINGLE
    return classes


def _plain_letters() -> CodePoints:
    """For each Latin and Greek letter, the one without its accents."""
    table = np.arange(0x2000, dtype=np.uint32)
    for code in (*range(0xC0, 0x250), *range(0x386, 0x3D0), *range(0x1E00, 0x2000)):
        table[code] = ord(unicodedata.normalize("NFD", chr(code))[0])
    table[list(map(ord, "ıøłđ"))] = list(map(ord, "iold"))
    return table


def _tables() -> tuple[Bytes, Flags]:
    categories = list(map(unicodedata.category, map(chr, range(0x20000))))
    signs = np.array([category[0] == "P" for category in categories[:0x10000]])
    signs[list(map(ord, string.punctuation))] = True
    return _character_classes(categories), signs


#: `PUNCTUATION` flags the first code points. Emoji and other symbols are none, but ASCII's are.
_CLASSES, PUNCTUATION = _tables()
#: By tokenizer, what each of the first code points is in a word's pieces.
PIECE_LETTERS = {1: np.empty(0, np.uint32), 2: _plain_letters()}


class Tokens(NamedTuple):
    """Text `i` has the tokens from `starts[i]` to `starts[i + 1]`, its two markers included.

    `spans` holds each token's start and end in `codes`: the markers, then the normalised texts.
    """

    codes: CodePoints
    spans: Ints2D
    starts: Longs


def prepared(texts: Sequence[str], tokenizer: int) -> Sequence[str]:
    """In lower case, the Turkish İ would be an i and a second dot."""
    return [text.replace("İ", "I") for text in texts] if tokenizer > 1 else texts


def normalised(text: str) -> str:
    if text.isascii():
        return text.lower()
    # NFKC, in two steps: the second is mostly skipped, and in one step it takes ten times as long.
    apart = unicodedata.normalize("NFKD", without_long_marks(_INVISIBLE.sub("", text)))
    return unicodedata.normalize("NFC", apart).casefold()


def code_points(texts: Sequence[str]) -> tuple[CodePoints, Longs]:
    """The texts in one array, and where each ends."""
    encoded = bytearray("".join(texts), "utf-32-le", "surrogatepass")
    return np.frombuffer(encoded, np.uint32), np.array([*accumulate(map(len, texts))], np.int64)


def decoded(codes: CodePoints) -> str:
    return codes.tobytes().decode("utf-32-le")


def tokenize(texts: Sequence[str]) -> Tokens:
    codes, ends = code_points([_MARKERS, *map(normalised, texts)])
    return Tokens(codes, *_split(codes, ends, _CLASSES))


def is_punctuation(token: str) -> bool:
    return ord(token[0]) < len(PUNCTUATION) and bool(PUNCTUATION[ord(token[0])])


def is_unspaced(character: str) -> bool:
    code = ord(character)
    return code >= _UNSPACED[0][0] and any(first <= code <= last for first, last in _UNSPACED)


def words_of(text: str) -> list[str]:
    codes, spans, _ = tokenize([text])
    return [decoded(codes[start:end]) for start, end in spans[1:-1].tolist()]


def source_spans(text: str) -> list[tuple[int, int]]:
    """For each character of the normalised text, the start and end of what it came from."""
    if text.isascii():
        return [(place, place + 1) for place in range(len(text))]
    spans: list[tuple[int, int]] = []
    start = 0
    for end in range(1, len(text) + 1):
        after = normalised(text[end : end + 1])
        if end < len(text) and (not after or unicodedata.combining(after[0])):
            continue
        here = normalised(text[start:end])
        if normalised(text[start : end + 1]) == here + after:
            spans += [(start, end)] * len(here)
            start = end
    return spans


@kernel
def _split(codes: CodePoints, ends: Longs, classes: Bytes) -> tuple[Ints2D, Longs]:
    spans = np.empty((len(codes) + 2 * len(ends), 2), np.int32)
    starts = np.zeros(len(ends), np.int64)
    count = 0
    for text in range(1, len(ends)):
        spans[count, 0], spans[count, 1] = 0, _OPENING_END
        count += 1
        place, end = ends[text - 1], ends[text]
        while place < end:
            start, first = place, classes[codes[place]]
            place += 1
            if first == _SPACE:
                continue
            joins = _MARK if first == _SINGLE else _LETTER
            while place < end and classes[codes[place]] >= joins:
                place += 1
            spans[count, 0], spans[count, 1] = start, place
            count += 1
        spans[count, 0], spans[count, 1] = _OPENING_END, MARKERS_END
        count += 1
        starts[text] = count
    return spans[:count], starts
