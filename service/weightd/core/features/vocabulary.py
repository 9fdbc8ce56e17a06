"""The terms that a model knows, and texts as sparse rows over them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from weightd.core.arrays import (
    Array,
    Bytes,
    CodePoints,
    Flags,
    Floats,
    Hashes,
    Ints,
    Longs,
    require_shape,
)
from weightd.core.features import terms
from weightd.core.features.entropy import emphasis
from weightd.core.features.idle_terms import informative, signs_among, stop_terms, telling_alone
from weightd.core.features.matrix import Sparse
from weightd.core.features.settings import LONGEST_PHRASE, LONGEST_PIECE, TermSettings
from weightd.core.features.terms import Counts
from weightd.core.features.tokens import (
    CLOSING,
    OPENING,
    PIECE_LETTERS,
    TOKENIZER,
    decoded,
    is_punctuation,
    words_of,
)
from weightd.core.features.weighting import inverse_frequency, weigh
from weightd.core.growing import appended
from weightd.core.threads import CORES, in_parallel, in_waves
from weightd.errors import Invalid, quoted

# Characters in a batch: enough to pay for a thread, few enough for its tables to stay in cache.
_SMALLEST_BATCH, _LARGEST_BATCH = 30_000, 2_000_000
# Past this size, terms that occur in one text cost memory and time and add no accuracy.
ROOM_FOR_RARE_TERMS = 1 << 18
_SAMPLED_TERMS, _INFORMATIVE = 250_000, 0.99
_PIECE = re.compile(r"\[(\S+)\]")


@dataclass(frozen=True, eq=False)
class NewTerms:
    """Terms that join a vocabulary: their keys, their names in UTF-8, and where each name ends."""

    keys: Hashes
    spellings: Bytes
    ends: Longs

    @classmethod
    def of(cls, keys: Hashes, names: CodePoints, sizes: Longs) -> NewTerms:
        spellings, bounds = _packed(decoded(names), [sizes])
        return cls(keys, spellings, bounds[1:])

    @classmethod
    def named(cls, names: list[str]) -> NewTerms:
        sizes = np.array([len(name.encode()) for name in names], np.int64)
        spellings, bounds = _packed("".join(names), [sizes])
        return cls(terms.keys_of(names), spellings, bounds[1:])

    def names(self) -> list[str]:
        return _unpacked(self.spellings, [0, *self.ends.tolist()])


@dataclass(eq=False)
class Vocabulary:
    """Term `i` has the key `keys[i]` and the UTF-8 name `spellings[bounds[i]:bounds[i + 1]]`."""

    keys: Hashes
    #: What an occurrence weighs: the inverse document frequency, under `entropy` with its factor.
    idf: Floats
    spellings: Bytes
    bounds: Longs
    #: What a term weighs that is not listed: as much as one that was seen once.
    unknown_idf: float
    tokenizer: int = TOKENIZER
    #: For the first terms, whether each is punctuation or a stop word.
    idle: Flags = field(default_factory=lambda: np.empty(0, np.bool_))

    def __post_init__(self) -> None:
        require_shape("idf", self.idf, len(self.keys))
        require_shape("bounds", self.bounds, len(self.keys) + 1)
        if (np.diff(self.bounds, prepend=0, append=len(self.spellings)) < 0).any():
            raise Invalid("The terms' names do not lie one after another.")
        if not (self.idf > 0).all():
            raise Invalid("Each term's idf must be above zero.")
        if self.tokenizer not in PIECE_LETTERS:
            raise Invalid(
                f"The model was made with tokenizer {quoted(self.tokenizer)}; this release has "
                f"{TOKENIZER}. Train it again."
            )

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def fit(
        cls,
        texts: list[list[str]],
        settings: TermSettings,
        most: int,
        classes: Ints | None,
        keep_rare: bool,
        least_texts: int = 1,
    ) -> tuple[Vocabulary, Sparse]:
        """The `most` most widespread terms in columns of texts, and the rows over them.

        Unless `keep_rare`, a very large vocabulary loses terms that only one text has.
        """
        batches, indices, tallies = _counted(texts, settings)
        keys = np.concatenate([batch.keys for batch in batches])
        firsts = terms.insert(terms.empty_table(len(keys)), keys, 0)
        in_batch = np.concatenate([batch.facts[:, terms.TEXTS] for batch in batches])
        frequency = np.bincount(firsts, in_batch, len(keys))
        if not keep_rare:
            most = min(most, max(ROOM_FOR_RARE_TERMS, int(np.count_nonzero(frequency > 1))))
        kept = _most_widespread(frequency * (frequency >= least_texts), keys, most)
        places = np.full(len(keys), -1, np.int32)
        places[kept] = np.arange(len(kept))
        edges = np.cumsum([0, *(len(batch.keys) for batch in batches)])
        own = [slice(*edge) for edge in pairwise(edges)]
        placed = [(batch, places[firsts[part]]) for batch, part in zip(batches, own, strict=True)]
        first_here = [np.flatnonzero(places[part] >= 0) for part in own]
        spelled = list(zip(batches, first_here, strict=True))
        single_words = bool(settings.word_ngrams and settings.word_ngrams[0] == 1)
        names, signs = zip(
            *in_parallel(lambda it: (terms.spell(*it), signs_among(*it, single_words)), spelled),
            strict=True,
        )
        total = len(texts) * len(texts[0])
        idf, unknown = inverse_frequency(frequency[kept], total), float(inverse_frequency(1, total))
        if classes is not None and settings.weighting == "entropy":
            factors, rare = emphasis(placed, indices, np.repeat(classes, len(texts)), len(kept))
            idf, unknown = idf * factors, unknown * rare
        spellings = _packed("".join(decoded(codes) for codes, _ in names), [n for _, n in names])
        vocabulary = cls(keys[kept], idf, *spellings, unknown, idle=np.concatenate(signs))
        # A batch has no more entries than counts, so its rows overwrite only counts already read.
        rows = in_waves(lambda batch: vocabulary.rows(*batch, settings, len(texts)), placed)
        return vocabulary, Sparse.written(rows, indices, tallies.view(np.float32), len(vocabulary))

    def add_stop_words(self, rows: Sparse, settings: TermSettings, strata: Array | None) -> None:
        """From the training rows. Where many have nothing else, such terms do count."""
        sample = np.arange(0, len(rows.starts) - 1, 1 + len(rows.values) // _SAMPLED_TERMS)
        whole, rows, idle = rows, rows.take(sample), self.idle.copy()
        words = ~idle & (self.spellings[self.bounds[:-1]] != ord("["))
        stop = stop_terms(rows, words, None if strata is None else strata[sample])
        if single := [name for name in map(self.name, stop) if " " not in name]:
            with_pieces = self.find(count(single, settings).keys)
            idle[with_pieces[with_pieces >= 0]] = True
        if strata is not None:
            telling = telling_alone(whole, idle, strata)
            idle[telling] = self.idle[telling] = False
        filled = np.count_nonzero(np.diff(rows.starts))
        self.idle = next(
            flags
            for flags in (idle, self.idle, idle[:0])
            if informative(rows.starts, rows.indices, flags).sum() >= _INFORMATIVE * filled
        )

    def is_idle(self, text: str) -> bool:
        """Whether it has only punctuation and stop words, in a vocabulary that knows of such."""
        if not len(self.idle):
            return False
        words = [word for word in words_of(text) if not is_punctuation(word)]
        found = self.find(terms.keys_of(words)).tolist()
        return all(0 <= term < len(self.idle) and self.idle[term] for term in found)

    @classmethod
    def empty(cls) -> Vocabulary:
        return cls(np.empty(0, np.uint64), np.empty(0, np.float32), *_packed("", []), 1.0)

    @classmethod
    def of(cls, names: Sequence[str]) -> tuple[Vocabulary, TermSettings]:
        """Exactly the terms that a user names, and the settings under which all can occur."""
        spelled = [_canonical(name) for name in names]
        keys = terms.keys_of(spelled)
        firsts = terms.insert(terms.empty_table(len(keys)), keys, 0)
        for place in np.flatnonzero(firsts != np.arange(len(keys)))[:1]:
            raise Invalid(
                f"The features {quoted(names[firsts[place]])} and {quoted(names[place])} are the "
                f"same term, {quoted(spelled[place])}."
            )
        pieces = [len(name) - 2 for name in spelled if is_piece(name)]
        settings = TermSettings(
            "counts",
            [1, 1 + max((name.count(" ") for name in spelled), default=0)],
            [min(pieces), max(pieces)] if pieces else None,
        )
        sizes = np.array([len(name.encode()) for name in spelled], np.int64)
        idf = np.ones(len(keys), np.float32)
        # Tokenizer 1 takes pieces as they are written.
        return cls(keys, idf, *_packed("".join(spelled), [sizes]), 1.0, tokenizer=1), settings

    @cached_property
    def _table(self) -> Ints:
        table = terms.empty_table(len(self))
        terms.insert(table, self.keys, 0)
        return table

    def extend(self, new: NewTerms) -> None:
        """Add terms. Each weighs what it did while unknown, so no row's other values change."""
        start = len(self)
        self.keys = appended(self.keys, new.keys)
        self.idf = appended(self.idf, np.full(len(new.keys), self.unknown_idf, np.float32))
        self.bounds = appended(self.bounds, self.bounds[-1] + new.ends)
        self.spellings = appended(self.spellings, new.spellings)
        table = vars(self).get("_table")
        if table is not None and 2 * len(self) <= len(table):
            terms.insert(table, self.keys, start)
        else:
            vars(self).pop("_table", None)

    def name(self, term: int) -> str:
        spelling = self.spellings[self.bounds[term] : self.bounds[term + 1]]
        return spelling.tobytes().decode(errors="replace")

    def names(self) -> list[str]:
        return _unpacked(self.spellings, self.bounds.tolist())

    def shares(self, terms: Array | slice = slice(None)) -> Array:
        """About what share of the training texts has each term, by its idf."""
        return np.asarray(np.exp(1 - self.idf[terms]))

    def find(self, keys: Hashes) -> Ints:
        """Each key's term, or -1."""
        return terms.find(self._table, self.keys, keys)

    def rows(
        self, counts: Counts, places: Ints, settings: TermSettings, columns: int = 1
    ) -> Sparse:
        rows = weigh(counts, places, self.idf, self.unknown_idf, settings.weighting, columns)
        return Sparse(*rows, len(self.keys))

    def transform(self, texts: list[list[str]], settings: TermSettings) -> Sparse:
        def rows(batch: list[str]) -> Sparse:
            counts = count(batch, settings, self.tokenizer)
            return self.rows(counts, self.find(counts.keys), settings, len(texts))

        return Sparse.stacked(in_parallel(rows, batches_of(texts)))


def count(texts: Sequence[str], settings: TermSettings, tokenizer: int = TOKENIZER) -> Counts:
    return terms.count_terms(texts, settings.word_ngrams, settings.char_ngrams, tokenizer)


def _counted(texts: list[list[str]], settings: TermSettings) -> tuple[list[Counts], Ints, Ints]:
    """Counted batches, all their `terms` in one array, and another array as long.

    Where that saves memory, the batches' `terms` and `counts` are views of those arrays.
    """
    if len(parts := batches_of(texts)) <= CORES:
        batches = in_parallel(lambda batch: count(batch, settings), parts)
        indices = np.concatenate([batch.terms for batch in batches])
        return batches, indices, np.empty_like(indices)
    indices, tallies, none = (np.empty(0, np.int32) for _ in range(3))
    batches, edges = [], [0]
    for batch in in_waves(lambda batch: count(batch, settings), parts):
        edges.append(edges[-1] + len(batch.terms))
        for whole, part in ((indices, batch.terms), (tallies, batch.counts)):
            whole.resize(edges[-1], refcheck=False)
            whole[edges[-2] :] = part
        # Copies, so that the next batch can have the kernel's oversized arrays.
        keys, facts = batch.keys.copy(), batch.facts.copy()
        tokens = batch.tokens._replace(spans=batch.tokens.spans.copy())
        batches.append(
            Counts(tokens, batch.starts, none, none, keys, facts, none, none, batch.letters)
        )
    placed = zip(batches, pairwise(edges), strict=True)
    views = [batch._replace(terms=indices[a:b], counts=tallies[a:b]) for batch, (a, b) in placed]
    return views, indices, tallies


def is_piece(name: str) -> bool:
    return _PIECE.fullmatch(name) is not None


def row_by_row(columns: list[list[str]]) -> list[str]:
    return columns[0] if len(columns) == 1 else list(chain(*zip(*columns, strict=True)))


def batches_of(columns: list[list[str]]) -> list[list[str]]:
    """The texts row by row, cut between rows into batches of about equal length."""
    texts = row_by_row(columns)
    size = sum(map(len, texts))
    if size < 2 * _SMALLEST_BATCH:
        return [texts]
    parts = min(size // _SMALLEST_BATCH, CORES * -(-size // (CORES * _LARGEST_BATCH)))
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
    cuts = np.searchsorted(ends, np.arange(1, parts) * size // parts) // len(columns) * len(columns)
    return [texts[a:b] for a, b in pairwise(sorted({0, *cuts.tolist(), len(texts)}))]


def _most_widespread(frequency: Array, keys: Hashes, most: int) -> Array:
    found = np.flatnonzero(frequency)
    if len(found) <= most:
        return found
    # Ties go by key: by place, the first labels of a sorted file would get all the rare terms.
    rank = frequency[found] + (keys[found] >> np.uint64(40)) / 2**24
    return np.sort(found[np.argpartition(-rank, most)[:most]])


def _packed(names: str, sizes: list[Longs]) -> tuple[Bytes, Longs]:
    spellings = np.frombuffer(bytearray(names, "utf-8"), np.uint8)
    return spellings, np.cumsum(np.concatenate([np.zeros(1, np.int64), *sizes]))


def _unpacked(spellings: Bytes, bounds: list[int]) -> list[str]:
    whole = spellings.tobytes()
    return [whole[start:end].decode(errors="replace") for start, end in pairwise(bounds)]


def _canonical(name: str) -> str:
    """A user's name for a term, as the tokenizer would spell it."""
    if is_piece(name):
        inner = name[1:-1].removeprefix("_").removesuffix("_")
        if len(name) - 2 <= LONGEST_PIECE and words_of(inner) == ([inner] if inner else []):
            return name
        raise Invalid(f"The feature {quoted(name)} can never match: no word has such a piece.")
    inner = name.removeprefix(f"{OPENING} ")
    opening = [OPENING] * (inner != name)
    closing = [CLOSING] * inner.endswith(f" {CLOSING}")
    words = words_of(inner.removesuffix(f" {CLOSING}"))
    if not words or len(opening + words + closing) > LONGEST_PHRASE:
        raise Invalid(
            f"The feature {quoted(name)} can never match: a term has 1 to {LONGEST_PHRASE} words "
            f"or signs, and this has {len(words)}."
        )
    return " ".join(opening + words + closing)
