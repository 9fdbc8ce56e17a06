"""Texts as people read them: without markup, and with stop words told from the others."""

import html
import re
from functools import cache

import numpy as np
import stop_words

from weightd.core.arrays import Array, Flags
from weightd.core.features.tokens import is_unspaced, words_of

# Feeds often lose the `&` of an entity, or escape it twice.
_BROKEN_ENTITY = re.compile(r"&?(#\d{2,6}|quot|amp|lt|gt|nbsp|apos);")
_HTML_TAGS = (
    "a|b|big|blockquote|body|br|center|code|div|em|font|h[1-6]|head|hr|html|i|img|li|meta|ol|p|pre|"
    "small|span|strong|sub|sup|table|tbody|td|th|thead|tr|u|ul"
)
_TAG = re.compile(rf"</?(?:{_HTML_TAGS})(?:\s[^<>]{{0,500}})?/?>", re.IGNORECASE)
# No character has such a number, and Python refuses to read a very long one.
_OVERLONG_ENTITY = re.compile(r"&#\d{8,}")
_ADDRESS = re.compile(r"https?://\S+")
# A language is spoken in the texts if its stop words alone make up this share of their words.
_SPOKEN, _EVERYWHERE = 0.03, 0.15
_MARKUP = frozenset(
    ["amp", "apos", "br", "gt", "href", "http", "https", "lt", "nbsp", "quot", "www"]
)


def without_markup(text: str) -> str:
    """Without HTML's tags and entities, and without web addresses unless it has only those.

    >>> without_markup("<b>Tom #39;s</b> caf&eacute; http://example.com").split()
    ['Tom', "'s", 'café']
    """
    if ";" in text:
        text = _BROKEN_ENTITY.sub(_mended, html.unescape(_OVERLONG_ENTITY.sub(" ", text)))
    if "<" in text:
        text = _TAG.sub(" ", text)
    if "://" in text and (rest := _ADDRESS.sub(" ", text)).strip():
        return rest
    return text


def _mended(entity: re.Match[str]) -> str:
    before = entity.string[entity.start() - 1 : entity.start()]
    return (
        entity[0]
        if entity[0][0].isalpha() and before.isalpha()
        else html.unescape(f"&{entity[1]};")
    )


def plain(texts: list[list[str]]) -> list[list[str]]:
    return [list(map(without_markup, column)) for column in texts]


def mostly_unspaced(texts: list[list[str]]) -> bool:
    """Whether words are written without spaces, so that a token is only a part of one."""
    letters = [
        c for column in texts for text in column[:: 1 + len(column) // 200] for c in text[:50]
    ]
    return sum(map(is_unspaced, letters)) > len(letters) / 10


@cache
def _stop_lists() -> list[frozenset[str]]:
    lists = map(stop_words.get_stop_words, stop_words.AVAILABLE_LANGUAGES)
    return [frozenset(_tokens(words)) for words in lists]


def _tokens(words: list[str]) -> list[str]:
    """As terms are spelled: "can't" gives two, and an unspaced word is a sequence of tokens."""
    unspaced = [" ".join(words_of(word)) for word in words if word and is_unspaced(word[0])]
    return unspaced + words_of(
        " ".join(word for word in words if word and not is_unspaced(word[0]))
    )


def _stop_words(terms: list[str], shares: Array) -> set[str]:
    """Those of the languages that the texts are in, so that `die` stays a word in English."""
    left, found = dict(zip(terms, shares.tolist(), strict=True)), set[str]()
    least = _SPOKEN * sum(share for term, share in left.items() if " " not in term)

    def evidence(words: frozenset[str]) -> float:
        # One word of the subject may well be on another language's list.
        return sum(sorted(left[word] for word in (words & left.keys()) - found)[:-1])

    while evidence(best := max(_stop_lists(), key=evidence)) > least:
        found |= best
    return found


def naming_terms(terms: list[str], shares: Array) -> Flags:
    """Which terms can name a topic. `shares` say how many of the texts have each."""
    stop = _stop_words(terms, shares)
    everywhere = {terms[place] for place in np.flatnonzero(shares > _EVERYWHERE)} & stop

    def is_word(token: str) -> bool:
        long_enough = len(token) > 1 or is_unspaced(token)
        return (
            long_enough
            and token[0] != "<"
            and any(map(str.isalpha, token))
            and token not in _MARKUP
        )

    def names(term: str) -> bool:
        tokens = term.split(" ")
        if term in stop or not (is_word(tokens[0]) and is_word(tokens[-1])):
            return False
        if is_unspaced(term[0]):
            # A character that is a stop word alone is also part of many other words.
            return everywhere.isdisjoint(tokens) and not stop.issuperset(tokens)
        return tokens[0] not in stop and tokens[-1] not in stop

    return np.fromiter(map(names, terms), np.bool_, len(terms))
