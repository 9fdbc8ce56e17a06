import math
import tracemalloc
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.datasets import text_data
from weightd.core import threads
from weightd.core.dataset import Columns, Dataset
from weightd.core.features import Features, vocabulary
from weightd.core.features.settings import InputSettings
from weightd.core.features.terms import keys_of
from weightd.core.features.tokens import normalised, source_spans, words_of
from weightd.core.state import pack, unpack
from weightd.errors import Invalid

TEXTS = st.text("ab é\u0301中,_[]\n😀", max_size=30)
RANGES = st.sampled_from([None, [1, 1], [1, 2], [2, 3], [3, 5]])


def without_accents(word):
    return word.replace("é", "e").replace("á", "a")


def plain_terms(text, word_ngrams=(1, 2), char_ngrams=(3, 4)):
    """The counts of a text's word sequences, and of its pieces."""
    words, phrases, pieces = words_of(text), Counter(), Counter()
    for n in range(word_ngrams[0], word_ngrams[1] + 1) if word_ngrams and words else ():
        line = words if n == 1 else ["<s>", *words, "</s>"]
        phrases.update(" ".join(line[i : i + n]) for i in range(len(line) - n + 1))
    for n in range(char_ngrams[0], char_ngrams[1] + 1) if char_ngrams else ():
        for padded in (f"_{without_accents(word)}_" for word in words):
            pieces.update(f"[{padded[i : i + n]}]" for i in range(len(padded) - n + 1))
    return phrases, pieces


def named_rows(features, matrix):
    names = list(features.names)[features.dense_width :]
    rows = matrix.terms.scipy().toarray()
    return [{names[i]: row[i] for i in np.flatnonzero(row)} for row in rows]


def fit(texts, **settings):
    return Features.fit(text_data(texts), InputSettings(**settings), 10**6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Good\nfilm\n", ["good", "film"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("C 1 2", ["c", "1", "2"]),
        ("cafe\u0301 Café", ["café", "café"]),
        ("STRASSE Straße ﬁn Ａ", ["strasse", "strasse", "fin", "a"]),
        ("手机ok、です", ["手", "机", "ok", "、", "で", "す"]),
        ("don't!!", ["don", "'", "t", "!", "!"]),
        ("soft\xadware ❤\ufe0f", ["software", "❤"]),
        ("a\x00b\ud800c", ["a", "b", "c"]),
        (" \t", []),
    ],
)
def test_tokens(text, words):
    assert words_of(text) == words


@given(st.text() | st.text("e\u0301\u0323ßﬁ\xad\u1100\u1161\u11a8ｶﾞİ "))
def test_every_normalised_character_has_a_source(text):
    spans = source_spans(text)
    assert len(spans) == len(normalised(text))
    assert all(0 <= start < end <= len(text) for start, end in spans)


@given(st.lists(TEXTS, max_size=6), RANGES, RANGES)
def test_counts_match_a_plain_count(texts, words, chars):
    texts = [*texts, "a long enough text"]
    if not words and not chars:
        return
    features, matrix = fit(texts, weighting="counts", word_ngrams=words, char_ngrams=chars)
    expected = [sum(plain_terms(text, words, chars), Counter()) for text in texts]
    assert named_rows(features, matrix) == expected
    assert named_rows(features, features.transform(text_data(texts))) == expected
    np.testing.assert_array_equal(keys_of(list(features.names)), features.vocabulary.keys)


def test_tfidf_matches_the_formula_and_unknown_terms_count_in_the_length():
    texts = ["green eggs and ham", "spam spam eggs", "ham", ""]
    features, _ = fit(texts)
    frequency = Counter(term for text in texts for part in plain_terms(text) for term in part)
    new = "eggs " * 70 + "and toast"
    expected = {}
    for part, share in zip(plain_terms(new), (2 / 3, 1 / 3), strict=True):
        values = {
            term: (1 + math.log(count)) * (1 + math.log(5 / (1 + max(frequency[term], 1))))
            for term, count in part.items()
        }
        scale = math.sqrt(share) / math.hypot(*values.values())
        expected |= {term: value * scale for term, value in values.items() if frequency[term]}
    assert named_rows(features, features.transform(text_data([new])))[0] == pytest.approx(expected)


def test_entropy_weighting_matches_the_formula_and_ignores_hidden_rows():
    texts, classes = ["the cat", "the cat", "the dog", "a dog", "dog owl"], [0, 0, 1, 1, -1]
    settings = {"word_ngrams": [1, 1], "char_ngrams": None}
    features, _ = Features.fit(
        text_data(texts), InputSettings(**settings), 99, classes=np.array(classes, np.int32)
    )
    factors = features.vocabulary.idf / fit(texts, **settings)[0].vocabulary.idf

    def factor(*counts, scale=5 / 5.08):
        masses = np.array(counts) * scale + 0.5
        shares = masses / masses.sum()
        return math.sqrt(1.1 + (shares * np.log2(shares)).sum())

    assert list(features.names) == ["the", "cat", "dog", "a", "owl"]
    expected = [factor(2, 1), factor(2, 0), factor(0, 2), factor(0, 1), factor(1, 0, scale=1)]
    np.testing.assert_allclose(factors, expected, rtol=1e-5)
    assert features.settings.weighting == "entropy"
    assert fit(texts, weighting="entropy")[0].settings.weighting == "tfidf"


def two_columns(first, second):
    columns = Columns(["subject", "body"], numbers=["size"])
    return Dataset(columns, np.arange(len(first), dtype=float)[:, None], [first, second])


def test_batches_give_what_one_pass_gives(monkeypatch):
    words = np.random.default_rng(0).integers(0, 300, (2, 201, 5))
    data = two_columns(*([" ".join(f"w{n}" for n in row) for row in column] for column in words))
    classes = np.arange(201, dtype=np.int32) % 3
    whole, matrix = Features.fit(data, InputSettings(), 900, classes=classes)
    monkeypatch.setattr(vocabulary, "_SMALLEST_BATCH", 100)
    monkeypatch.setattr(vocabulary, "_LARGEST_BATCH", 1000)
    cut, cut_matrix = Features.fit(data, InputSettings(), 900, classes=classes)
    assert whole.width == 900
    np.testing.assert_equal(pack(cut).arrays, pack(whole).arrays)
    np.testing.assert_equal(tuple(cut_matrix.terms), tuple(matrix.terms))
    np.testing.assert_equal(tuple(cut.transform(data).terms), tuple(matrix.terms))


def test_text_columns_share_terms_and_are_scaled_apart():
    data = two_columns(["late parcel", ""], ["my parcel is very very late", "late"])
    features, matrix = Features.fit(data, InputSettings(), 999)
    apart = [
        features.vocabulary.transform([texts], features.settings.terms) for texts in data.texts
    ]
    expected = (apart[0].scipy() + apart[1].scipy()).toarray()
    np.testing.assert_allclose(matrix.terms.scipy().toarray(), expected)
    assert len(matrix.terms.values) == np.count_nonzero(expected)
    assert features.names[0] == "size"
    assert set(Features.fit(data, InputSettings(weighting="binary"), 999)[1].terms.values) == {1}


def test_max_features_keeps_the_most_widespread_terms():
    features, _ = fit(
        ["a b c", "a b d", "a e"], max_features=2, word_ngrams=[1, 1], char_ngrams=None
    )
    assert list(features.names) == ["a", "b"]


def test_both_accent_forms_give_one_row():
    forms = [unicodedata.normalize(form, "Crème brûlée") for form in ("NFC", "NFD")]
    first, second = named_rows(*fit(forms))
    assert first == second


def test_empty_texts_cannot_train():
    with pytest.raises(Invalid, match="no terms"):
        fit(["", " "])


def test_raw_features_are_plain_counts():
    features = Features.raw(["Egg", "green  egg", "don't", "[_sp]", "<s> green"], "text")
    matrix = features.transform(text_data(["green egg egg, don't spam"]))
    assert matrix.terms.scipy().toarray().tolist() == [[2, 1, 1, 1, 1]]


def test_every_learned_name_can_be_given_back():
    names = list(fit(["a_b [c] <s> हिन्दी 中文 ____"])[0].names)
    assert list(Features.raw(names, "text").names) == names


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([" "], "never match"),
        (["a b c d e f"], "never match"),
        (["[a,b]"], "never match"),
        (["Egg", "egg"], "same term"),
    ],
)
def test_raw_features_refuse(names, message):
    with pytest.raises(Invalid, match=message):
        Features.raw(names, "text")


def test_top_terms_are_words():
    features, _ = fit(["green egg"], word_ngrams=[1, 1])
    weights = np.array([{"green": 1, "egg": 2}.get(name, 9) for name in features.names], float)
    assert features.top_terms(weights, 1) == [{"term": "egg", "weight": 2}]
    assert features.top_terms(-weights, 1) == []


def test_a_stored_vocabulary_needs_its_tokenizer():
    features, matrix = fit(["green egg"])
    state = pack(features)
    again = unpack(Features, state).transform(text_data(["green egg"]))
    np.testing.assert_equal(tuple(again.terms), tuple(matrix.terms))
    state.meta["vocabulary"]["tokenizer"] += 1
    with pytest.raises(Invalid, match="tokenizer"):
        unpack(Features, state)


def test_fitting_holds_no_second_copy_of_the_rows(monkeypatch):
    monkeypatch.setattr(vocabulary, "_SMALLEST_BATCH", 1000)
    monkeypatch.setattr(vocabulary, "_LARGEST_BATCH", 5000)
    monkeypatch.setattr(threads, "CORES", 2)
    words = np.random.default_rng(0).choice(
        [f"{n * 7919:012b}{n:x}word" for n in range(20)], (9000, 5)
    )
    data = text_data([" ".join(row) for row in words.tolist()])
    tracemalloc.start()
    terms = Features.fit(data, InputSettings(char_ngrams=[2, 6]), 10**6)[1].terms
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * (terms.indices.nbytes + terms.values.nbytes)
