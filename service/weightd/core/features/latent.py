"""Texts as short dense vectors, in which those of one topic lie close though they share no word.

Latent semantic analysis points the training texts. A term's *profile* is the mean place of the
texts that have it, and a text's vector is the weighted sum of its terms' profiles, at a fixed
length. A term that occurs everywhere has a profile near zero, so no list of stop words is needed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from weightd.core.arrays import (
    Array,
    Floats2D,
    Hashes,
    Ints,
    Longs,
    require_shape,
    squares,
    unit_rows,
)
from weightd.core.compiled import kernel
from weightd.core.features import terms
from weightd.core.features.idle_terms import informative, signs_among
from weightd.core.features.matrix import Sparse, product
from weightd.core.features.settings import TermSettings
from weightd.core.features.vocabulary import (
    ROOM_FOR_RARE_TERMS,
    NewTerms,
    Vocabulary,
    batches_of,
    count,
    row_by_row,
)
from weightd.core.features.weighting import weigh
from weightd.core.features.words import plain
from weightd.core.threads import in_parallel
from weightd.errors import Invalid

MOST_TERMS = 30_000
_FITTED_ROWS, _LEFT_OUT_ROWS = 50_000, 1000
_SPARE_AXES, _ROUNDS = 10, 2
# How far a text is moved toward the mean of its label, where its own place has length 1.
_LABEL_PULL = 2.0
# How many times its usual length the vector of a text of unknown words has.
_LONGEST = 1.5
_UNKNOWN_LIMITS = 0.8, 0.95


class LatentFit(NamedTuple):
    space: LatentSpace
    vectors: Floats2D
    #: Some rows, and the vectors that they would have if they had been left out of the profiles.
    left_out: Longs
    left_out_vectors: Floats2D


class _Sums(NamedTuple):
    #: Each row's weighted sum of profiles.
    sums: Array
    #: The sum of the squared weights of its terms with random profiles.
    random_weight: Array
    #: Whether it has a term of the vocabulary that is no stop word.
    known: Array


@dataclass(eq=False)
class LatentSpace:
    """A term without a profile gets a fixed random one, so that unfamiliar texts lie far away."""

    vocabulary: Vocabulary
    #: For the vocabulary's first terms. Lessons add others, whose profiles stay random.
    profiles: Floats2D
    #: The length of a random profile, and of a text's vector.
    noise: float
    length: float
    #: The largest ordinary share of a text's squared weights that unknown terms have.
    most_unknown: float = 1.0

    def __post_init__(self) -> None:
        require_shape(
            "profiles", self.profiles, min(len(self.profiles), len(self.vocabulary)), self.width
        )

    @property
    def width(self) -> int:
        return int(self.profiles.shape[1])

    @classmethod
    def fit(
        cls,
        texts: list[list[str]],
        settings: TermSettings,
        *,
        distinct: Longs,
        most_terms: int,
        dimensions: int,
        length: float,
        codes: Ints,
        random: np.random.Generator,
    ) -> LatentFit:
        """`codes` number the rows' labels, with -1 for none. Only `distinct` rows are fitted."""
        sample = random.permutation(distinct)[:_FITTED_ROWS]
        texts = plain(texts)
        own = [[column[row] for row in sample.tolist()] for column in texts]
        for least_texts in (2, 1):
            vocabulary, rows = Vocabulary.fit(own, settings, most_terms, None, False, least_texts)
            if len(rows.values):
                break
        else:
            raise Invalid(
                "The texts give no terms. Leave their column out, or set `dimensions` to 0."
            )
        vocabulary.add_stop_words(rows, settings, None)
        mass = np.bincount(rows.indices, rows.values, rows.width).astype(np.float32)
        by_term = Sparse.of(rows.scipy().T)
        points = _coordinates(rows, by_term, mass, dimensions, random)
        if (labelled := np.flatnonzero(codes[sample] >= 0)).size:
            members = codes[sample][labelled]
            sums = np.zeros((members.max() + 1, points.shape[1]), np.float32)
            np.add.at(sums, members, points[labelled])
            points[labelled] += _LABEL_PULL * unit_rows(sums)[members]
            points = unit_rows(points - points.mean(axis=0))
        totals = product(by_term, points)
        profiles = totals / (mass + 1)[:, None]
        noise = float(np.median(np.linalg.norm(profiles, axis=1))) / 2
        space = cls(vocabulary, profiles, max(noise, 1e-6), length)
        found = space._sums(texts, settings)
        if len(rare := np.flatnonzero(~found.known)):
            # These rows have only words of their own, which would otherwise be unknown.
            vectors, new = space.taught([[c[row] for row in rare] for c in texts], settings)
            found.known[rare] = ~np.isnan(vectors[:, 0])
            if new is not None:
                vocabulary.extend(new)
        some, left_out = rows.take(slice(_LEFT_OUT_ROWS)), sample[:_LEFT_OUT_ROWS]
        own_sums = _Sums._make(part[left_out] for part in found)
        unseen = space._left_out(own_sums, some, points[: len(left_out)], mass, rows, random)
        return LatentFit(space, space._finished(found), left_out, unseen)

    def _left_out(
        self,
        found: _Sums,
        some: Sparse,
        points: Array,
        mass: Array,
        rows: Sparse,
        random: np.random.Generator,
    ) -> Floats2D:
        """The vectors of `some` of the `rows`, if each had had no part in the profiles."""
        terms, owners = some.indices, some.owners()
        # Without the row, a term of two texts would not have been kept.
        lost = np.bincount(rows.indices)[terms] <= 2
        shares = ~lost * some.values / (mass[terms] - some.values + 1)
        changes = (shares * (mass[terms] + 1) - some.values).astype(np.float32)
        selves, random_weight = (
            np.bincount(owners, it, len(points))
            for it in (shares * some.values, lost * some.values**2)
        )
        noise = (
            random.standard_normal(points.shape)
            * self.noise
            * np.sqrt(random_weight / self.width)[:, None]
        )
        sums = found.sums + product(some._replace(values=changes), self.profiles)
        moved = noise - selves[:, None] * points
        unseen = _Sums(sums + moved, found.random_weight + random_weight, found.known)
        whole = np.bincount(owners, some.values**2, len(points)) + found.random_weight
        usual = np.quantile(unseen.random_weight / np.maximum(whole, 1e-30), 0.995)
        self.most_unknown = float(np.clip(usual, *_UNKNOWN_LIMITS))
        return self._finished(unseen)

    def unknown_novelty(
        self, texts: list[list[str]], settings: TermSettings, vectors: Array
    ) -> Array:
        """Above 1 for the texts that have hardly any known term, and 0 for all others."""
        novelty = np.zeros(len(vectors))
        # Only a vector that is too long, or missing, can have many random profiles in it.
        if len(rows := np.flatnonzero(~(squares(vectors) < (1.05 * self.length) ** 2))):
            own = plain([[column[row] for row in rows.tolist()] for column in texts])
            counts = count(row_by_row(own), settings, self.vocabulary.tokenizer)
            found = self.vocabulary.find(counts.keys)
            weights = self._rows(counts, found, settings, len(texts))[0]
            whole, unknown = (
                np.bincount(weights.owners(), weights.values**2 * kept, len(rows))
                for kept in (True, found[weights.indices] < 0)
            )
            shares = unknown / np.maximum(whole, 1e-30)
            lack = (1 - self.most_unknown) / np.maximum(1 - shares, 0.01)
            novelty[rows] = np.where(shares > self.most_unknown, lack, 0)
        return novelty

    def transform(self, texts: list[list[str]], settings: TermSettings) -> Floats2D:
        """A vector for each row, or NaN for one that has no known term but stop words."""
        return self._finished(self._sums(plain(texts), settings))

    def taught(
        self, texts: list[list[str]], settings: TermSettings
    ) -> tuple[Floats2D, NewTerms | None]:
        """Like `transform`, once the texts' unknown terms have joined the vocabulary, and those."""
        room = max(0, ROOM_FOR_RARE_TERMS - len(self.vocabulary))
        counts = count(row_by_row(plain(texts)), settings, self.vocabulary.tokenizer)
        found = self.vocabulary.find(counts.keys)
        new = np.flatnonzero((found < 0) & ~signs_among(counts, np.arange(len(found)), True))[:room]
        rows, profiles = self._rows(counts, found, settings, len(texts))
        found[new] = len(self.vocabulary)
        added = NewTerms.of(counts.keys[new], *terms.spell(counts, new)) if len(new) else None
        return self._finished(self._summed(rows, profiles, found)), added

    def contributions(
        self, texts: list[list[str]], settings: TermSettings, gaps: Array
    ) -> tuple[Longs, list[str], Array]:
        """How far each term takes its row along that row's gap, with the terms' rows and names."""
        counts = count(row_by_row(plain(texts)), settings, self.vocabulary.tokenizer)
        rows, profiles = self._rows(counts, self.vocabulary.find(counts.keys), settings, len(texts))
        owners, every = rows.owners(), np.arange(len(counts.keys))
        names = NewTerms.of(counts.keys, *terms.spell(counts, every)).names()
        along = rows.values * np.vecdot(profiles[rows.indices], gaps[owners])
        return owners, [names[term] for term in rows.indices.tolist()], along

    def _rows(
        self, counts: terms.Counts, found: Ints, settings: TermSettings, columns: int
    ) -> tuple[Sparse, Floats2D]:
        """A batch's rows over its own terms, and the profiles of those."""
        unknown_idf, own = self.vocabulary.unknown_idf, np.arange(len(found), dtype=np.int32)
        idf = np.where(found < 0, np.float32(unknown_idf), self.vocabulary.idf[found])
        rows = Sparse(*weigh(counts, own, idf, unknown_idf, settings.weighting, columns), len(own))
        return rows, _profiles_of(found, counts.keys, self.profiles, self.noise)

    def _summed(self, rows: Sparse, profiles: Floats2D, found: Ints) -> _Sums:
        places = found[rows.indices]
        random = (places < 0) | (places >= len(self.profiles))
        random_weight = np.bincount(rows.owners(), random * rows.values**2, len(rows.starts) - 1)
        known = informative(rows.starts, places, self.vocabulary.idle)
        return _Sums(product(rows, profiles), random_weight, known)

    def _sums(self, texts: list[list[str]], settings: TermSettings) -> _Sums:
        def summed(batch: list[str]) -> _Sums:
            counts = count(batch, settings, self.vocabulary.tokenizer)
            found = self.vocabulary.find(counts.keys)
            return self._summed(*self._rows(counts, found, settings, len(texts)), found)

        parts = in_parallel(summed, batches_of(texts))
        return _Sums._make(map(np.concatenate, zip(*parts, strict=True)))

    def _finished(self, found: _Sums) -> Floats2D:
        """Only the known part has the fixed length, so random profiles make a vector longer."""
        whole = squares(found.sums)
        known = np.maximum(whole - self.noise**2 * found.random_weight, whole / _LONGEST**2)
        factors = np.where(found.known, self.length / np.sqrt(known + 1e-20), np.nan)
        return np.asarray(found.sums * factors[:, None].astype(np.float32), np.float32)


def _coordinates(
    rows: Sparse, by_term: Sparse, mass: Array, dimensions: int, random: np.random.Generator
) -> Floats2D:
    """The texts on the leading singular vectors, by subspace iteration, centred and at length 1.

    As in correspondence analysis, terms are divided by the root of their mass, or the commonest
    would take the leading axes for themselves.
    """
    weights = (1 / (mass + mass.mean()))[:, None]
    size = min(dimensions + _SPARE_AXES, rows.width, len(rows.starts) - 1)
    points = product(
        rows, random.standard_normal((rows.width, size), np.float32) * np.sqrt(weights)
    )
    for _ in range(_ROUNDS + 1):
        strengths, basis = _orthonormal(points)
        points = product(rows, product(by_term, basis) * weights)
    strengths, basis = _orthonormal(points)
    points = unit_rows((basis * np.sqrt(strengths))[:, :dimensions])
    return unit_rows(points - points.mean(axis=0))


def _orthonormal(columns: Floats2D) -> tuple[Array, Floats2D]:
    """The singular values that are more than rounding, largest first, and their left vectors."""
    wide = columns.astype(np.float64)
    sums, turn = np.linalg.eigh(wide.T @ wide)
    kept = np.flatnonzero(sums > 1e-10 * sums[-1])[::-1]
    strengths = np.sqrt(sums[kept])
    return strengths, columns @ (turn[:, kept] / strengths).astype(np.float32)


@kernel
def _profiles_of(found: Ints, keys: Hashes, profiles: Floats2D, noise: float) -> Floats2D:
    """Each term's profile. A random one has a sign from the term's key in every dimension."""
    width = profiles.shape[1]
    own, size = np.empty((len(found), width), np.float32), np.float32(noise / np.sqrt(width))
    for term, place in enumerate(found):
        if 0 <= place < len(profiles):
            own[term] = profiles[place]
            continue
        state = keys[term]
        for dimension in range(width):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            own[term, dimension] = size if state >> np.uint64(63) else -size
    return own
