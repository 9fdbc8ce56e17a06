"""The words that set the texts of a unit or a cluster apart from all others."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from weightd.core.arrays import Array, ranks_within, tidy
from weightd.core.common.prototypes.neighbours import members_of
from weightd.core.features.settings import TermSettings
from weightd.core.features.terms import keys_of
from weightd.core.features.tokens import is_unspaced
from weightd.core.features.vocabulary import Vocabulary
from weightd.core.features.words import mostly_unspaced, naming_terms, without_markup
from weightd.schema import Json

#: The terms that are kept for each unit and cluster.
MOST_NAMES = 20
_LONGEST_TEXT, _MOST_WORDS = 2000, 30_000
_COMMON = 0.02


@dataclass(frozen=True, eq=False)
class WordPresence:
    """Which texts have which words. It reads the texts anew, whatever features a model has."""

    words: list[str]
    #: Texts × words, with a 1 where the text has the word.
    presence: Any

    @classmethod
    def of(cls, texts: list[list[str]]) -> Self:
        joined = [without_markup(" ".join(row)[:_LONGEST_TEXT]) for row in zip(*texts, strict=True)]
        unspaced = mostly_unspaced(texts)
        settings = TermSettings("binary", [1, 1 + unspaced], None)
        vocabulary, rows = Vocabulary.fit([joined], settings, _MOST_WORDS, None, True)
        terms = vocabulary.names()
        usable = naming_terms(terms, np.bincount(rows.indices, minlength=rows.width) / len(joined))
        if unspaced:
            # Most words have two characters, and words in Latin letters stand alone.
            usable &= [(" " in t) == is_unspaced(t[0]) == is_unspaced(t[-1]) for t in terms]
        kept = np.flatnonzero(usable)
        return cls([terms[term].replace(" ", "") for term in kept.tolist()], rows.scipy()[:, kept])

    def without_common(self, vocabulary: Vocabulary) -> WordPresence:
        """A few texts cannot tell their language, so a run's vocabulary shows the stop words."""
        found = vocabulary.find(keys_of(self.words))
        kept = np.flatnonzero((found < 0) | (vocabulary.shares(found) < _COMMON))
        return WordPresence([self.words[word] for word in kept.tolist()], self.presence[:, kept])

    def names(self, codes: Array, count: int) -> list[list[Json]]:
        """For each group. A word's weight is its share there times the log of its lift."""
        sizes, texts = (
            np.bincount(codes, minlength=count),
            (members_of(codes, count) @ self.presence).tocoo(),
        )
        groups, words = texts.coords
        shares = texts.data / sizes[groups]
        # One more text without the word, so that words also have a lift in a group of all texts.
        weights = shares * np.log(shares * (len(codes) + 1) / self.presence.sum(axis=0)[words])
        weights *= np.where(texts.data > 1, 1, 0.1)
        order = np.lexsort((words, -weights, groups))
        ranks = ranks_within(groups[order])
        kept = order[(ranks < MOST_NAMES) & (weights[order] > 0)]
        names: list[list[Json]] = [[] for _ in range(count)]
        for group, word, weight in zip(
            groups[kept].tolist(), words[kept].tolist(), tidy(weights[kept]), strict=True
        ):
            names[group].append({"term": self.words[word], "weight": weight})
        return names
