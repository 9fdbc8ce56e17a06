"""A model's `input`: how its data becomes a matrix."""

from marshmallow import Schema, ValidationError, fields, validate

from weightd.core.features.encoder import ENCODERS
from weightd.core.features.spectra import HIGHEST_ORDER, WIDEST_WINDOW
from weightd.core.features.vocabulary import LONGEST_PHRASE, LONGEST_PIECE
from weightd.schema import Whole, choice, described, flag, whole


def _ngram_range(about: str, longest: int) -> "fields.List[int]":
    def check(pair: list[int]) -> None:
        if len(pair) != 2 or pair[0] > pair[1]:
            raise ValidationError("Give [low, high], with low at most high.")

    length = Whole(validate=validate.Range(1, longest))
    return fields.List(length, **described(about, validate=check, allow_none=True))


def _offered(name: str) -> None:
    """Its refusal is a whole message, and passes through marshmallow as it is."""
    ENCODERS.require(name)


class InputSettings(Schema):
    """What is left out is chosen by the kind, and reported with the version."""

    type = choice(None, "Taken from the data if absent.", "text", "numeric", "mixed")
    weighting = choice(
        None,
        "What a term's count becomes. `entropy` is `tfidf` that also stresses the terms which tell "
        "labels apart.",
        *("tfidf", "entropy", "counts", "binary"),
    )
    word_ngrams = _ngram_range(
        "Lengths of word sequences, as `[low, high]`; null for none.", LONGEST_PHRASE
    )
    char_ngrams = _ngram_range(
        "Lengths of pieces of words, as `[low, high]`; null for none.", LONGEST_PIECE
    )
    max_features = whole(None, "Keep this many of the most widespread terms.", low=1)
    encoder = fields.String(
        **described(
            "A sentence encoder whose embedding joins the terms: `minilm` (English), "
            "`multilingual`, or another that the server offers.",
            validate=_offered,
            allow_none=True,
        )
    )
    scale = choice(None, "How numeric columns are scaled.", "standard", "minmax", "center", "none")
    snv = flag(None, "For spectra: give each row's numbers mean 0 and deviation 1, before `scale`.")
    savgol_window = whole(
        None,
        "For spectra: the odd width of a Savitzky–Golay filter, after `snv`.",
        3,
        WIDEST_WINDOW,
    )
    savgol_order = whole(
        None, "The degree of that filter's polynomial; 2 if absent.", 0, HIGHEST_ORDER
    )
    savgol_derivative = whole(
        None, "The derivative that it gives; 0, which smooths, if absent.", 0, HIGHEST_ORDER
    )
