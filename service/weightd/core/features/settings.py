"""A model's `input`: how its data becomes a matrix."""

from dataclasses import replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple, Self

from marshmallow import ValidationError, fields, validate

from weightd.core.settings import Settings, setting
from weightd.schema import Json, Whole, choice, described, flag, number, whole

LONGEST_PHRASE, LONGEST_PIECE = 5, 8
WIDEST_WINDOW, HIGHEST_ORDER = 1001, 6
DEFAULT_SCALE = "standard"

#: The least and the greatest length of n-grams, or None for no n-grams.
Ngrams = list[int] | None


class Absent(Enum):
    """Marks n-grams that are left to the kind, as None means that they are switched off."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT


class TermSettings(NamedTuple):
    """How texts become weighted terms, with nothing left open."""

    weighting: str
    word_ngrams: Ngrams
    char_ngrams: Ngrams


def _ngram_range(about: str, longest: int) -> fields.List[int]:
    def check(pair: list[int]) -> None:
        if len(pair) != 2 or pair[0] > pair[1]:
            raise ValidationError("Give [low, high], with low at most high.")

    length = Whole(validate=validate.Range(1, longest))
    return fields.List(length, **described(about, validate=check, allow_none=True))


class InputSettings(Settings):
    """What is left out is chosen by the kind, and reported with the version."""

    noun = "input setting"

    type: str | None = setting(
        choice(None, "Taken from the data if absent.", "text", "numeric", "mixed")
    )
    weighting: str | None = setting(
        choice(
            None,
            "What a term's count becomes. `entropy` is `tfidf` that also stresses the terms which "
            "tell labels apart.",
            *("tfidf", "entropy", "counts", "binary"),
        )
    )
    word_ngrams: Ngrams | Absent = setting(
        _ngram_range("Lengths of word sequences, as `[low, high]`; null for none.", LONGEST_PHRASE),
        absent=ABSENT,
    )
    char_ngrams: Ngrams | Absent = setting(
        _ngram_range("Lengths of pieces of words, as `[low, high]`; null for none.", LONGEST_PIECE),
        absent=ABSENT,
    )
    max_features: int | None = setting(
        whole(None, "Keep this many of the most widespread terms.", low=1)
    )
    encoder: str | None = setting(
        fields.String(
            **described(
                "A sentence encoder whose embedding joins the terms: `minilm` or `mpnet` "
                "(English), `multilingual`, or another that the server offers.",
                allow_none=True,
            )
        )
    )
    embedding_weight: float | None = setting(
        number(
            None,
            "The embedding's length, where the terms have 1. A perceptron chooses it by "
            "cross-validation; elsewhere it is 1.25.",
            *(0.01, 100),
        )
    )
    kernel: str | None = setting(
        choice(
            None,
            "`rbf` lets a perceptron draw curved boundaries: through the embedding, or without one "
            "through numbers and categories. With an encoder, it is chosen by cross-validation.",
            *("linear", "rbf"),
        )
    )
    scale: str | None = setting(
        choice(
            None,
            "How numeric columns are scaled. `pooled` is `standard`, but many columns of "
            "one range, such as pixels, share a deviation.",
            *("standard", "pooled", "minmax", "center", "none"),
        )
    )
    snv: bool | None = setting(
        flag(None, "For spectra: give each row's numbers mean 0 and deviation 1, before `scale`.")
    )
    savgol_window: int | None = setting(
        whole(
            None,
            "For spectra: the odd width of a Savitzky–Golay filter, after `snv`.",
            3,
            WIDEST_WINDOW,
        )
    )
    savgol_order: int | None = setting(
        whole(None, "The degree of that filter's polynomial; 2 if absent.", 0, HIGHEST_ORDER)
    )
    savgol_derivative: int | None = setting(
        whole(None, "The derivative that it gives; 0, which smooths, if absent.", 0, HIGHEST_ORDER)
    )

    @cached_property
    def terms(self) -> TermSettings:
        """The settings for texts, with the usual values for those that are left out."""
        return self.terms_or([1, 2], [3, 4])

    def terms_or(self, word_ngrams: Ngrams, char_ngrams: Ngrams) -> TermSettings:
        """Like `terms`, with these n-grams for those that are left out."""
        return TermSettings(
            self.weighting or "tfidf",
            word_ngrams if self.word_ngrams is ABSENT else self.word_ngrams,
            char_ngrams if self.char_ngrams is ABSENT else self.char_ngrams,
        )

    def with_terms(self, terms: TermSettings) -> Self:
        weighting, words, chars = terms
        return replace(self, weighting=weighting, word_ngrams=words, char_ngrams=chars)

    def to_json(self) -> Json:
        """Only the settings that have a value. For n-grams, null is one."""
        return {
            name: value
            for name, value in super().to_json().items()
            if value is not (ABSENT if name.endswith("_ngrams") else None)
        }
