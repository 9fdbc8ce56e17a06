"""Texts as their words' places in the vocabulary, in order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from weightd.core.arrays import Array, Flags, Ints, Longs
from weightd.core.dataset import Dataset
from weightd.core.features.idle_terms import informative
from weightd.core.features.matrix import gathered
from weightd.core.features.settings import TermSettings
from weightd.core.features.tokens import decoded, tokenize
from weightd.core.features.vocabulary import Vocabulary, count

#: The input settings under which every term is one token.
SINGLE_WORDS = TermSettings("counts", word_ngrams=[1, 1], char_ngrams=None)
UNKNOWN = -1
# As in "what is … ?".
_PATTERN_WORDS = 3
_BLOCK_TEXTS, _BLOCK_TOKENS = 2048, 4096


@dataclass(frozen=True, eq=False)
class Sequences:
    """Text `i` is `words[starts[i]:starts[i + 1]]`."""

    words: Ints
    starts: Longs

    @classmethod
    def of(cls, texts: list[str], vocabulary: Vocabulary) -> Sequences:
        words, lengths = [np.empty(0, np.int32)], [np.zeros(1, np.int64)]
        for start in range(0, len(texts), _BLOCK_TEXTS):
            counts = count(texts[start : start + _BLOCK_TEXTS], SINGLE_WORDS, vocabulary.tokenizer)
            bounds, inside = counts.tokens.starts, np.ones(len(counts.words), np.bool_)
            inside[bounds[:-1]] = inside[bounds[1:] - 1] = False
            words.append(vocabulary.find(counts.keys)[counts.words[inside]])
            lengths.append(bounds[1:] - bounds[:-1] - 2)
        return cls(np.concatenate(words), np.concatenate(lengths).cumsum())

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, texts: Longs) -> Sequences:
        starts, places = gathered(self.starts, texts)
        return Sequences(self.words[places], starts)

    def blocks(self) -> Iterator[Sequences]:
        """Runs of whole texts, each small enough to be read in little memory."""
        if len(self.words) <= _BLOCK_TOKENS:
            yield self
            return
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // _BLOCK_TOKENS)) + 1
        for first, end in pairwise([0, *cuts.tolist(), len(self)]):
            yield self.take(np.arange(first, end))

    def without(self, forgotten: Flags) -> Sequences:
        """With the flagged tokens unknown."""
        return Sequences(np.where(forgotten, np.int32(UNKNOWN), self.words), self.starts)

    def informative(self, vocabulary: Vocabulary) -> Flags:
        """Which texts have a word besides punctuation and stop words, or a pattern of those."""
        found = informative(self.starts, self.words, vocabulary.idle)
        for text in np.flatnonzero(~found).tolist():
            words = set(self.words[self.starts[text] : self.starts[text + 1]].tolist())
            found[text] = len(words - {UNKNOWN}) >= _PATTERN_WORDS
        return found

    def known_shares(self) -> Array:
        known = np.concatenate([[0], (self.words != UNKNOWN).cumsum()])[self.starts]
        lengths = np.maximum(self.starts[1:] - self.starts[:-1], 1)
        return np.asarray((known[1:] - known[:-1]) / lengths)


def as_read(data: Dataset, most: int) -> tuple[Dataset, list[int]]:
    """Each row as one text of at most `most` tokens, and the rows that had more."""
    texts, cut = list(map(" ".join, zip(*data.texts, strict=True))), []
    for row, text in enumerate(texts):
        # Outside ASCII, one character can become several tokens.
        if len(text) > most or not text.isascii():
            codes, spans, _ = tokenize([text])
            if len(spans) - 2 > most:
                texts[row] = decoded(codes[spans[1, 0] : spans[most, 1]])
                cut.append(row)
    return replace(data, texts=[texts]), cut
