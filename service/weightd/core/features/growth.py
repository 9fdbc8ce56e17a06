"""Features that start from a first lesson and gain the terms of later ones."""

from dataclasses import dataclass

import numpy as np

from weightd.core.arrays import Floats, Ints, Longs
from weightd.core.compiled import kernel
from weightd.core.dataset import Dataset
from weightd.core.features import Features, terms
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.features.settings import DEFAULT_SCALE, InputSettings
from weightd.core.features.sparse_categories import with_ones
from weightd.core.features.vocabulary import ROOM_FOR_RARE_TERMS, NewTerms, count, row_by_row
from weightd.core.features.weighting import weigh
from weightd.errors import Invalid
from weightd.limits import Limits


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Rows over only the features that they have, so that the work is theirs and not the model's.

    Column `i` of `matrix` is the feature `places[i]`, once `new_terms` have joined the vocabulary.
    """

    matrix: Matrix
    places: Longs
    new_terms: NewTerms | None = None

    @classmethod
    def of(cls, features: Features, data: Dataset, taught: int, room: int) -> Excerpt:
        """The first `taught` rows may bring `room` new terms, and each must have a feature."""
        vectors = new_terms = None
        if features.latent is not None:
            vectors, new_terms = features.latent.taught(data.texts, features.settings.terms)
        dense, places = features.dense(data, vectors), np.arange(features.dense_width)
        excerpt = cls(Matrix(dense), places, new_terms)
        if (vocabulary := features.vocabulary) is not None and data.texts:
            counts = count(row_by_row(data.texts), features.settings.terms, vocabulary.tokenizer)
            found, unknown_idf = vocabulary.find(counts.keys), vocabulary.unknown_idf
            brought = counts.terms[: counts.starts[taught * len(data.texts)]]
            if np.count_nonzero(found < 0) > ROOM_FOR_RARE_TERMS:
                brought = _without_rare(counts, brought, taught * len(data.texts))
            own, kept, idf, new = _admit(found, brought, vocabulary.idf, unknown_idf, room)
            weighting = unknown_idf, features.settings.terms.weighting, len(data.texts)
            excerpt = cls(
                Matrix(dense, Sparse(*weigh(counts, own, idf, *weighting), len(kept))),
                np.concatenate([places, features.dense_width + kept]),
                NewTerms.of(counts.keys[new], *terms.spell(counts, new)) if len(new) else None,
            )
        if features.sparse:
            excerpt = excerpt._with_terms(features.sparse.terms(data), features.dense_width)
        for row in np.flatnonzero(~excerpt.matrix.known()[:taught])[:1]:
            full = not (room or features.latent) and any(
                column[row].strip() for column in data.texts
            )
            raise Invalid(
                f"Row {row + 1} has no word that the model knows, and the vocabulary is full. "
                "Raise `max_features` and train again."
                if full
                else f"Row {row + 1} has nothing to learn from: no term and no value."
            )
        return excerpt

    def _with_terms(self, terms: Ints, dense_width: int) -> Excerpt:
        """With a 1 for each of `terms`, which is anything × rows and has -1 for none."""
        rows, used = self.matrix.terms or Sparse.empty(len(self.matrix)), np.setdiff1d(terms, -1)
        columns = np.where(terms < 0, -1, rows.width + used.searchsorted(terms))
        matrix = Matrix(self.matrix.dense, with_ones(rows, columns, rows.width + len(used)))
        return Excerpt(matrix, np.concatenate([self.places, dense_width + used]), self.new_terms)

    def whole(self) -> Matrix:
        """The rows over all features."""
        dense, rows = self.matrix.dense, self.matrix.terms
        if rows is None:
            return self.matrix
        own = (self.places[dense.shape[1] :] - dense.shape[1]).astype(np.int32)
        width = int(own.max(initial=0)) + 1
        return Matrix(dense, rows._replace(indices=own[rows.indices], width=width))


def _without_rare(counts: terms.Counts, brought: Ints, texts: int) -> Ints:
    """As in a run, very many terms lose those of a single text. Each text keeps its first."""
    kept = counts.facts[brought, terms.TEXTS] > 1
    firsts = counts.starts[:texts]
    kept[firsts[firsts < len(kept)]] = True
    return brought.compress(kept)


@kernel
def _admit(
    found: Ints, brought: Ints, idf: Floats, unknown_idf: float, room: int
) -> tuple[Ints, Longs, Floats, Longs]:
    """Number a batch's known terms, and the first `room` unknown ones that a lesson `brought`.

    Gives each term's number or -1, each number's place in the vocabulary and idf, and the new ones.
    """
    own, wanted = np.full(len(found), -1, np.int32), np.zeros(len(found), np.bool_)
    places, new = np.empty(len(found), np.int64), np.empty(len(found), np.int64)
    sizes = np.empty(len(found), np.float32)
    for term in brought:
        wanted[term] = True
    kept = added = 0
    for term, place in enumerate(found):
        if place >= 0:
            places[kept], sizes[kept] = place, idf[place]
        elif wanted[term] and added < room:
            places[kept], sizes[kept], new[added] = len(idf) + added, unknown_idf, term
            added += 1
        else:
            continue
        own[term] = kept
        kept += 1
    return own, places[:kept], sizes[:kept], new[:added]


def room_for_terms(features: Features, units: int, limits: Limits) -> int:
    """How many more terms a model of `units` units may take."""
    most = limits.affordable_features(max(1, units))
    if given := features.settings.max_features:
        most = features.dense_width + given
    return max(0, min(most, limits.max_weights // max(1, units)) - features.width)


def require_scalable(data: Dataset, settings: InputSettings) -> None:
    """Refuse a first lesson whose rows are too few to scale numbers by."""
    scale = settings.scale or DEFAULT_SCALE
    numbers = data.numbers
    varies = np.fmax.reduce(numbers, axis=0) > np.fmin.reduce(numbers, axis=0)
    if numbers.shape[1] and scale != "none" and not varies.any():
        raise Invalid(
            f"The scale {scale!r} is taken from the first rows, and these have no number that "
            "varies. Send more rows at once, train first, or set `input.scale` to 'none'."
        )


def unseen_categories(features: Features, data: Dataset) -> int:
    """How many cells name a category that has no column. Only training adds columns."""
    return sum(1 for _ in features.unknown_cells(data))
