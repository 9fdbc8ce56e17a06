"""Texts and tables to matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from weightd.core.arrays import Array, Ints, require_shape, tidy
from weightd.core.dataset import Columns, Dataset, has_labels
from weightd.core.features.categories import split_levels
from weightd.core.features.encoder import USUAL_LENGTH, Encoder
from weightd.core.features.idle_terms import informative
from weightd.core.features.kernel import Kernel
from weightd.core.features.kernel_widths import LINEAR_SHARE, embedding_kernel, table_kernel
from weightd.core.features.latent import LatentFit, LatentSpace
from weightd.core.features.matrix import Matrix, Sparse
from weightd.core.features.numeric import Scaling
from weightd.core.features.settings import DEFAULT_SCALE, InputSettings
from weightd.core.features.sparse_categories import SparseCategories
from weightd.core.features.spectra import check_filters, filtered
from weightd.core.features.vocabulary import NewTerms, Vocabulary, is_piece
from weightd.core.labels import distinct_labels, label_codes
from weightd.errors import Invalid
from weightd.schema import Json


@dataclass(eq=False)
class Features:
    """What a version remembers of its input.

    Numbers and categories come first, then any embedding and latent vector, then a kernel's
    features, and last the terms, which can grow. A latent space stands in for the terms.
    """

    columns: Columns
    settings: InputSettings
    scaling: Scaling
    dtype: str = "float32"
    vocabulary: Vocabulary | None = None
    encoder: Encoder | None = None
    #: The categories that have too many values for the dense block.
    sparse: SparseCategories | None = None
    kernel: Kernel | None = None
    latent: LatentSpace | None = None

    def __post_init__(self) -> None:
        require_shape("offset", self.scaling.offset, len(self.scaling.names(self.columns)))
        if self.scaling.embedded != sum(it.width for it in (self.encoder, self.latent) if it):
            raise Invalid("The embedding's columns do not go with the encoder.")
        covered = self.scaling.embedded or self.column_width
        own = self.kernel and (self.kernel.width, len(self.kernel.centre), self.dtype)
        if (own or self.scaling.expanded) and own != (self.scaling.expanded, covered, "float32"):
            raise Invalid("The kernel does not go with the columns.")
        columns, terms = self.columns, self.vocabulary is not None
        wanted = bool((columns.texts and not self.latent) or self.sparse)
        if terms != wanted or (self.scaling.embedded and not columns.texts):
            raise Invalid("The text columns do not go with the vocabulary or the encoder.")
        if not len(set(columns.inputs)) == len(columns.inputs) > 0:
            raise Invalid("A model needs input columns, each with a name of its own.")
        if self.dtype not in ("float32", "float64") or not (self.scaling.spread > 0).all():
            raise Invalid("The features need a float type, and spreads above zero.")
        if self.sparse:
            self.sparse.require_fit(len(columns.categories), len(self.vocabulary or ()))

    @classmethod
    def fit(
        cls,
        data: Dataset,
        settings: InputSettings,
        affordable: int,
        dtype: str = "float32",
        classes: Ints | None = None,
        sparse_categories: bool = False,
        strata: Array | None = None,
        latent: LatentFit | None = None,
    ) -> tuple[Features, Matrix]:
        """Learn the scaling and the vocabulary, and give the data's matrix.

        Without `max_features` in the settings, the vocabulary is cut to `affordable` features.
        `classes` numbers each row's label (-1 to leave it out) for the weighting `entropy`, which
        is then the default, and without them is plain `tfidf`. With `sparse_categories`, a column
        of very many values becomes terms. `strata` number the rows' answers, if not by their
        labels, to tell stop words by. `latent` is fitted to the data's texts.
        """
        given, scale = settings, settings.scale or DEFAULT_SCALE
        settings = replace(given.with_terms(given.terms), type=data.columns.input_type, scale=scale)
        if given.weighting in (None, "entropy"):
            settings = replace(settings, weighting="tfidf" if classes is None else "entropy")
        check_filters(data.numbers.shape[1], settings)
        data = filtered(data, settings)
        levels, many = split_levels(data, sparse_categories)
        scaling = Scaling.fit(data, scale, levels)
        unit_texts = data.texts and settings.weighting in ("tfidf", "entropy")
        if unit_texts and classes is not None and given.scale is None:
            scaling = scaling.by_relevance(data, classes)
        vocabulary = terms = encoder = vectors = None
        if data.texts and settings.encoder:
            length = settings.embedding_weight or USUAL_LENGTH
            share = LINEAR_SHARE if settings.kernel == "rbf" else 1
            encoder = Encoder.named(settings.encoder, length * share)
            vectors = encoder.transform(data.texts)
        elif settings.encoder:
            raise Invalid("An `encoder` reads texts, and the data has no text column.")
        if latent:
            vectors = _beside(vectors, latent.vectors, latent.space, data)
        if vectors is not None:
            scaling = scaling.with_embedding(vectors)
        kernel = None
        if settings.kernel == "rbf":
            if vectors is not None:
                kernel = embedding_kernel(vectors, length)
            elif len(scaling.offset):
                spread = None if given.scale or data.texts or data.categories else scaling.spread
                kernel = table_kernel(scaling.transform(data, dtype), spread)
            else:
                raise Invalid("The kernel `rbf` needs an `encoder`, numbers or a few categories.")
            scaling = scaling.with_kernel(kernel.width)
        if data.texts and not latent:
            most = settings.max_features or max(1, affordable - len(scaling.offset))
            vocabulary, terms = Vocabulary.fit(
                data.texts, settings.terms, most, classes, keep_rare=bool(settings.max_features)
            )
            if not len(vocabulary) + len(scaling.offset):
                raise Invalid(
                    "The texts give no terms: they are empty, or too short for `word_ngrams` and "
                    "`char_ngrams`."
                )
            if strata is None and has_labels(data) and not data.columns.multi_label:
                strata = label_codes(data.labels or [], distinct_labels(data.labels or []))
            vocabulary.add_stop_words(terms, settings.terms, strata)
        sparse = None
        if any(many):
            vocabulary = vocabulary or Vocabulary.empty()
            sparse = SparseCategories.added_to(vocabulary, data.columns.categories, many)
            terms = sparse.joined(terms or Sparse.empty(len(data)), data, len(vocabulary))
        space = latent.space if latent else None
        features = cls(
            data.columns, settings, scaling, dtype, vocabulary, encoder, sparse, kernel, space
        )
        return features, Matrix(features._dense(data, vectors), terms)

    @classmethod
    def raw(cls, names: list[str], input_type: str, dtype: str = "float32") -> Features:
        """The input as it comes, for weights that a user gives: raw values or raw word counts."""
        if input_type == "mixed":
            raise Invalid("Weights can be set for `text` or `numeric` input, not for `mixed`.")
        settings = InputSettings(type=input_type, scale="none")
        if input_type == "numeric":
            return cls(Columns(numbers=names), settings, Scaling.identity(len(names)), dtype)
        vocabulary, term_settings = Vocabulary.of(names)
        settings = settings.with_terms(term_settings)
        return cls(Columns(texts=["text"]), settings, Scaling.identity(0), dtype, vocabulary)

    @property
    def dense_width(self) -> int:
        return len(self.scaling.offset)

    @property
    def column_width(self) -> int:
        """How many dense features stand for the user's own columns."""
        return self.given_width - self.scaling.embedded

    @property
    def given_width(self) -> int:
        """How many dense features are not the kernel's."""
        return self.dense_width - self.scaling.expanded

    @property
    def width(self) -> int:
        return self.dense_width + len(self.vocabulary or ())

    @property
    def names(self) -> Sequence[str]:
        """Each feature's name. Terms are decoded only when they are asked for."""
        dense = self._dense_names
        return dense if self.vocabulary is None else _Names(dense, self.vocabulary)

    @cached_property
    def _dense_names(self) -> list[str]:
        return self.scaling.names(self.columns)

    def transform(self, data: Dataset) -> Matrix:
        if self.vocabulary is None:
            return Matrix(self.dense(data))
        if data.texts:
            terms = self.vocabulary.transform(data.texts, self.settings.terms)
        else:
            terms = Sparse.empty(len(data))
        if self.sparse:
            terms = self.sparse.joined(terms, data, len(self.vocabulary))
        matrix = Matrix(self.dense(data), terms)
        if (useful := informative(terms.starts, terms.indices, self.vocabulary.idle)).all():
            return matrix
        if self.encoder is not None:
            # An encoder knows words that the vocabulary does not.
            for row in np.flatnonzero(~useful).tolist():
                if self.vocabulary.is_idle(" ".join(column[row] for column in data.texts)):
                    matrix.dense[row, self.column_width :] = np.nan
        return Matrix(matrix.dense, terms.emptied(~useful & np.isnan(matrix.dense).all(axis=1)))

    def unknown_shares(self, terms: Sparse | None) -> Array | float:
        """How much of each text's squared length its unknown terms have. 0 for other input."""
        alone = len(self.columns.inputs) == len(self.columns.texts) == 1 and not self.encoder
        if terms is None or not alone or self.settings.weighting != "tfidf":
            return 0.0
        known = np.bincount(terms.owners(), terms.values**2, len(terms.starts) - 1)
        return np.asarray((1 - known).clip(0))

    def unknown_cells(self, data: Dataset) -> Iterator[tuple[int, int]]:
        """The row and the column of each category that has no feature."""
        codes = self.scaling.codes(data)
        if self.sparse:
            codes = list(map(np.maximum, codes, self.sparse.terms(data), strict=True))
        for column, (cells, own) in enumerate(zip(data.categories, codes, strict=True)):
            rows = np.flatnonzero(own < 0).tolist()
            yield from ((row, column) for row in rows if cells[row] is not None)

    def dense(self, data: Dataset, latent: Array | None = None) -> Array:
        """`latent` has the rows' latent vectors, if they are at hand."""
        data = filtered(data, self.settings)
        vectors = self.encoder.transform(data.texts) if self.encoder else None
        if self.latent is not None:
            if latent is None:
                latent = self.latent.transform(data.texts, self.settings.terms)
            vectors = _beside(vectors, latent, self.latent, data)
        return self._dense(data, vectors)

    def extend(self, new: NewTerms | None) -> None:
        vocabulary = self.latent.vocabulary if self.latent else self.vocabulary
        if new is not None and vocabulary is not None:
            vocabulary.extend(new)

    def _dense(self, data: Dataset, vectors: Array | None) -> Array:
        dense = self.scaling.transform(data, self.dtype)
        if vectors is not None:
            dense[:, self.column_width : self.given_width] = vectors
        if self.kernel is not None:
            self.kernel.fill(dense)
        return dense

    def expanded(self, given: Array) -> Array:
        """The dense block, from its first `given_width` columns."""
        return given if self.kernel is None else self.kernel.appended(given)

    def by_column(self, points: Array, places: Array | None = None) -> list[Json]:
        """Scaled points of the dense block by column name, in the user's units. Or some columns."""
        places = np.arange(self.column_width) if places is None else places
        names = list(map(self.scaling.names(self.columns).__getitem__, places.tolist()))
        cells = tidy(self.scaling.in_user_units(points)[:, places], self.scaling.offset[places])
        return [dict(zip(names, row, strict=True)) for row in cells]

    def top_terms(self, weights: Array, count: int) -> list[Json]:
        """The words and phrases with the largest weights above zero, as `term` and `weight`.

        `weights` has an entry for every feature. Pieces of words are left out, as hard to read,
        unless the vocabulary has nothing else.
        """
        if self.vocabulary is None:
            return []
        weights = weights[self.dense_width :]
        positive = np.flatnonzero(weights > 0)
        top: list[Json] = []
        for term in positive[np.argsort(-weights[positive], kind="stable")]:
            if len(top) == count:
                break
            name = self.vocabulary.name(term)
            if not (self.settings.terms.word_ngrams and is_piece(name)):
                top.append({"term": name, "weight": tidy(weights[term])})
        return top


def _beside(embedding: Array | None, latent: Array, space: LatentSpace, data: Dataset) -> Array:
    """An encoder knows words that the latent space does not, so only idle texts stay missing."""
    if embedding is None:
        return latent
    vectors = np.hstack([embedding, latent])
    for row in np.flatnonzero(np.isnan(latent[:, 0])).tolist():
        vectors[row, embedding.shape[1] :] = 0
        if space.vocabulary.is_idle(" ".join(column[row] for column in data.texts)):
            vectors[row] = np.nan
    return vectors


@dataclass(frozen=True, eq=False)
class _Names(Sequence[str]):
    dense: list[str]
    vocabulary: Vocabulary

    def __len__(self) -> int:
        return len(self.dense) + len(self.vocabulary)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[i] for i in range(len(self))[place]]
        term = range(len(self))[place] - len(self.dense)
        return self.dense[term] if term < 0 else self.vocabulary.name(term)
