"""The perceptron as a caller sees it."""

import json
from dataclasses import replace

import numpy as np
import orjson
import pytest

from tests.datasets import numeric_data, read_texts, text_data
from tests.networks import buffer_of, fitted
from weightd.core.dataset import Columns, Dataset
from weightd.core.features.settings import InputSettings
from weightd.core.kinds.perceptron import KIND
from weightd.core.network import Job, WeightTable
from weightd.core.state import pack, unpack
from weightd.core.training import teach
from weightd.errors import Invalid, TooLarge
from weightd.limits import Limits

TOPICS = {
    "film": "good film actor scene plot cinema director",
    "food": "tasty soup bread cheese dinner café straße",
    "sport": "goal match team coach league score referee",
}
FILLER = ["the", "a", "very", "was", "and", "it", "this", "so"]


def corpus(rows=300, seed=0, topics=TOPICS):
    """Texts sorted by label."""
    random = np.random.default_rng(seed)
    labels = sorted(list(topics) * (rows // len(topics)))
    words = [[*random.choice(TOPICS[t].split(), 3), *random.choice(FILLER, 3)] for t in labels]
    return [" ".join(random.permutation(text)) for text in words], labels


def ask(network, data, call="predict", **options):
    if isinstance(data, list):
        data = text_data(data) if isinstance(data[0], str) else numeric_data(data)
    results = getattr(network, call)(data, KIND.Options.load(options))
    assert KIND.Result(many=True).validate(orjson.loads(orjson.dumps(results))) == {}
    return results


def given(features, weights, labels=None, bias=None, input_type="numeric"):
    table = WeightTable(features, np.array(weights, float), labels, bias and np.array(bias))
    return KIND.from_weights(table, KIND.Params.load({}), input_type)


def targeted(data, targets, names=("y",)):
    columns = replace(data.columns, targets=list(names))
    return replace(data, columns=columns, targets=np.reshape(targets, (len(data), -1)))


def explained_sum(result):
    parts = result["explanation"]
    return parts["bias"] + parts["rest"] + sum(c["contribution"] for c in parts["contributions"])


@pytest.fixture(scope="module")
def topics():
    return fitted("perceptron", text_data(*corpus()))


def test_the_worked_example():
    words, weights = ["green", "egg", "ham", "spam"], [[0.12, -0.16, 0.03, -0.18]]
    network = given(words, weights, ["no", "yes"], [0.07], "text")
    (result,) = ask(network, ["green egg egg ham ham ham spam spam spam spam"], explain=True)
    assert (result["label"], result["score"]) == ("no", -0.76)
    added = {c["feature"]: c["contribution"] for c in result["explanation"]["contributions"]}
    assert added == {"green": 0.12, "egg": -0.32, "ham": 0.09, "spam": -0.72}
    assert result["explanation"]["rest"] == 0


def test_given_weights_apply_to_raw_values():
    assert ask(given(["a", "b"], [[2, -1]], bias=[0.5]), [[3, 1]])[0]["score"] == 5.5
    assert ask(given(["a"], [[1], [2]]), [[3], [-3]], "winner")[1]["unit"] == 0
    results = ask(given(["a"], [[1]], ["low", "high"]), [[0], [1e-9]])
    assert [result["label"] for result in results] == ["low", "high"]


@pytest.mark.parametrize(
    ("weights", "labels", "bias"),
    [
        ([[1]], ["a"], None),
        ([[1]], ["a", "b", "c"], None),
        ([[1], [2]], ["a", "a"], None),
        ([[1]], None, [1, 2]),
        ([[1e300]], None, None),
    ],
)
def test_given_weights_must_fit_together(weights, labels, bias):
    with pytest.raises(Invalid):
        given(["x"], weights, labels, bias)


@pytest.mark.parametrize("rule", ["margin", "rosenblatt", "averaged", "gradient"])
@pytest.mark.parametrize("names", [["film", "food"], list(TOPICS)])
def test_every_rule_learns_a_file_sorted_by_label(rule, names):
    data = text_data(*corpus(topics=names))
    network, again = (fitted("perceptron", data, rule=rule) for _ in range(2))
    assert network.evaluate(text_data(*corpus(seed=1, topics=names)))["accuracy"] > 0.97
    np.testing.assert_equal(pack(network).arrays, pack(again).arrays)
    assert ask(unpack(KIND, pack(network)), data) == ask(network, data)


def test_case_and_line_breaks_do_not_matter(topics):
    plain, *others = ask(topics, ["good film", "good\nfilm", "Good film\n"])
    assert others == [plain, plain]
    assert ask(topics, ["caf\u00e9"]) == ask(topics, ["cafe\u0301"])


def test_a_text_with_nothing_known_gets_no_label(topics):
    known, *unknown = ask(topics, ["soup", "a", "", "zzqx"], "winner", explain=True)
    assert known["label"] is not None
    for result in unknown:
        assert (result["label"], result["unit"], result["novel"]) == (None, None, True)
        assert "no feature" in result["reason"]


@pytest.mark.parametrize("weighting", ["entropy", "counts"])
def test_a_repeated_word_gives_probabilities_that_sum_to_one(weighting):
    network = fitted("perceptron", text_data(*corpus()), {"weighting": weighting})
    (result,) = ask(network, ["goal " * 500], top_k=9)
    assert result["label"] == result["top"][0]["label"] == "sport"
    assert sum(entry["probability"] for entry in result["top"]) == pytest.approx(1)


def test_tiny_data_trains_and_labels_come_back_as_sent():
    texts, labels = ["हिन्दी", "C", "1 2", "手机"], [1, "01", "NA", "null"]
    network = fitted("perceptron", text_data(texts, labels))
    assert [result["label"] for result in ask(network, texts)] == labels
    assert (network.metrics["measured_on"], network.metrics["accuracy"]) == ("cross_validation", 0)


def test_predicting_changes_nothing(topics):
    before = {name: array.copy() for name, array in pack(topics).arrays.items()}
    ask(topics, ["quantum chromodynamics of the soup"], explain=True)
    np.testing.assert_equal(pack(topics).arrays, before)


def test_held_out_rows_are_measured_honestly_and_still_learned():
    random = np.random.default_rng(0)
    texts = [f"w{n}" for n in random.permutation(90_000)[:400]] * 2
    data = text_data(texts, random.integers(0, 2, 400).tolist() * 2)
    network = fitted("perceptron", data)
    assert network.metrics["validation_error"] > 0.35
    assert network.evaluate(data)["accuracy"] == 1


def test_abstaining_and_novelty(topics):
    texts = ["goal match team was so very", "soup goal", "the quantum theory of gravity"]
    clear, torn, foreign = ask(topics, texts, min_probability=0.95, top_k=1)
    assert (clear["label"], clear["novel"], len(clear["top"])) == ("sport", False, 1)
    assert torn["label"] is None
    assert "0.95" in torn["reason"]
    assert foreign["novel"]
    assert topics.evaluate(text_data(*corpus(seed=1)))["novel_share"] < 0.15


def test_explanations_add_up_and_point_into_the_text_as_sent(topics):
    text = "ﬁne  Cafe\u0301, STRAßE: soups and soups"
    (whole,) = ask(topics, [text], explain=True, explain_terms=99)
    (short,) = ask(topics, [text], explain=True, explain_terms=1)
    assert whole["explanation"]["rest"] == 0
    for result in whole, short:
        assert explained_sum(result) == pytest.approx(result["score"], abs=1e-5)
    found = {
        item["feature"]: [text[start:end] for start, end in item["spans"]]
        for item in whole["explanation"]["contributions"]
    }
    assert found["café"] == ["Cafe\u0301"]
    assert found["strasse"] == ["STRAßE"]
    assert found["soups"] == ["soups", "soups"]


def test_units_list_their_terms(topics):
    for about in topics.describe(range(3), 3):
        assert {term["term"] for term in about["terms"]} <= set(TOPICS[about["label"]].split())


def test_evaluation_lists_confident_mistakes(topics):
    texts, labels = corpus(30, seed=1)
    labels[4] = "sport"
    metrics = topics.evaluate(replace(text_data(texts, labels), ids=list(range(100, 130))))
    (mistake,) = metrics["mistakes"]
    assert (mistake["row"], mistake["id"], mistake["predicted"]) == (5, 104, "film")
    assert metrics["coverage"][0] == {"min_probability": 0, "coverage": 1, "accuracy": 29 / 30}
    assert metrics["calibration_error"] < 0.1
    with pytest.raises(Invalid, match="need labels"):
        topics.evaluate(text_data(texts))


def test_the_weight_table_is_in_the_users_units():
    rows = np.random.default_rng(0).normal([100, -5], [20, 0.1], (90, 2))
    network = fitted("perceptron", numeric_data(rows, rows[:, 0] > 100))
    table = network.weight_table()
    scores = [result["score"] for result in ask(network, rows.tolist())]
    np.testing.assert_allclose(scores, rows @ table.weights[0] + table.bias, atol=1e-4)
    gap, mean, far = ask(network, [[90, np.nan], [90, rows[:, 1].mean()], [900, -5]])
    assert gap["score"] == pytest.approx(mean["score"])
    assert (gap["novel"], far["novel"]) == (False, True)


def test_texts_numbers_and_categories_feed_one_model():
    texts, topics = corpus(topics=["film", "food"])
    sizes = np.random.default_rng(0).choice([10.0, 50.0], (300, 1))
    channels = ["mail", "phone", None] * 100
    labels = [f"{topic} {size}" for topic, size in zip(topics, sizes[:, 0], strict=True)]
    columns = Columns(["subject", "body"], ["size"], ["channel"], "label")
    data = Dataset(columns, sizes, [["hello"] * 300, texts], [channels], labels)
    network = fitted("perceptron", data)
    assert network.evaluate(data)["accuracy"] > 0.97
    for result in ask(network, data.take(slice(3)), explain=True, explain_terms=99):
        assert result["explanation"]["rest"] == pytest.approx(0, abs=1e-5)
        assert "size" in [item["feature"] for item in result["explanation"]["contributions"]]


@pytest.mark.parametrize("rule", ["margin", "averaged", "gradient"])
@pytest.mark.parametrize("class_weight", ["balanced", {"1": 10}])
def test_class_weights_raise_a_rare_labels_recall(rule, class_weight):
    labels = (np.arange(1000) % 10 == 0).astype(int)
    data = numeric_data(np.random.default_rng(0).normal(labels[:, None], 1.2, (1000, 2)), labels)
    plain, weighted = (
        fitted("perceptron", data, rule=rule, class_weight=weight).evaluate(data)["per_label"][1]
        for weight in (None, class_weight)
    )
    assert weighted["recall"] > plain["recall"] + 0.2


def test_multi_label():
    texts, labels = corpus()
    other = np.random.default_rng(0).permutation(300)
    sets = [[labels[i], labels[j]] for i, j in enumerate(other)] + [[]] * 20
    texts = [f"{texts[i]} {texts[j]}" for i, j in enumerate(other)] + ["so it was"] * 20
    data = text_data(texts, sets)
    network = fitted("perceptron", data)
    both, neither, empty = ask(network, ["soup bread dinner goal team coach", "so it was", ""])
    assert sorted(both["labels"]) == ["food", "sport"]
    assert neither["labels"] == empty["labels"] == []
    assert len(ask(network, ["soup"], min_probability=0)[0]["labels"]) == 3
    assert network.evaluate(data)["micro_f1"] > 0.97
    assert network.metrics["micro_f1"] > 0.9


@pytest.mark.parametrize("rule", ["margin", "gradient"])
def test_regression(rule):
    rows = np.random.default_rng(0).normal(50, 10, (200, 2))
    data = targeted(numeric_data(rows), 1000 + rows @ [3, -2])
    network = fitted("perceptron", data, rule=rule)
    assert ask(network, [[60, 40]])[0]["value"] == pytest.approx(1100, abs=0.5)
    np.testing.assert_allclose(network.weight_table().weights, [[3, -2]], atol=0.02)
    both = targeted(numeric_data(rows), rows * 2, ["u", "v"])
    network = fitted("perceptron", both, rule=rule)
    assert ask(network, [[60, 40]])[0]["values"] == pytest.approx({"u": 120, "v": 80}, abs=0.5)
    each = {entry["target"]: entry for entry in network.evaluate(both)["per_target"]}
    assert each["v"]["r2"] > 0.999


def test_regression_on_texts():
    texts, labels = corpus()
    stars = [{"film": 1.0, "food": 3.0, "sport": 5.0}[label] for label in labels]
    network = fitted("perceptron", targeted(text_data(texts), stars))
    assert network.metrics["r2"] > 0.9
    assert ask(network, [""])[0]["value"] is None


@pytest.mark.parametrize(
    ("data", "params", "message"),
    [
        (text_data(["a", "b"]), {}, "needs an answer"),
        (text_data(["a", "b"], ["x", "x"]), {}, "only 'x'"),
        (text_data(["a", "b", "c"], ["x", "y", None]), {}, "Row 3 has no label"),
        (text_data(["a", "b"], ["ham", "spam"]), {"class_weight": {"spma": 2}}, "mean 'spam'"),
        (targeted(text_data(["a", "b"]), [1, np.nan]), {}, "Row 2: the target 'y' is missing"),
        (targeted(text_data(["a", "b"]), [1.0, 2.0]), {"rule": "averaged"}, "learns labels"),
    ],
)
def test_check_refuses(data, params, message):
    with pytest.raises(Invalid, match=message):
        KIND.check(Job(data, KIND.Params.load(params)))


def test_limits():
    data, params = text_data(*corpus()), KIND.Params.load({})
    with pytest.raises(TooLarge, match="WEIGHTD_MAX_LABELS"):
        KIND.check(Job(data, params, limits=Limits(max_labels=2)))
    with pytest.raises(TooLarge, match="WEIGHTD_MAX_WEIGHTS"):
        KIND.check(Job(data, params, InputSettings(max_features=10**9), Limits(max_weights=1000)))
    KIND.check(Job(data, params, InputSettings(max_features=10**9)))


@pytest.mark.parametrize(("name", "least"), [("banking77", 0.91), ("sms_spam", 0.99)])
def test_accuracy_on_public_data(data_folder, name, least):
    train, test = (text_data(*read_texts(data_folder, f"{name}.{p}")) for p in ("train", "test"))
    assert fitted("perceptron", train).evaluate(test)["accuracy"] >= least


ODD_DATA = {
    "constant column": numeric_data(np.ones((80, 1)), [0, 1] * 40),
    "all cells missing": numeric_data(np.full((80, 2), np.nan), [0, 1, 2, 3] * 20),
    "a label for each row": text_data([f"t{n}" for n in range(80)], list(range(80))),
    "mostly empty texts": text_data([""] * 79 + ["a"], [0, 1] * 40),
    "one row": targeted(numeric_data([[1.0]]), [2.0]),
    "constant target": targeted(numeric_data(np.arange(80.0)[:, None]), np.ones(80)),
    "huge numbers": targeted(numeric_data(np.arange(80.0)[:, None] * 1e12), np.arange(80) * 1e12),
    "one labelled row": text_data([f"t{n}" for n in range(80)], [["a", "b"]] + [[]] * 79),
}


@pytest.mark.parametrize("rule", ["margin", "gradient"])
@pytest.mark.parametrize("name", ODD_DATA)
def test_odd_data_gives_a_finite_model(name, rule):
    data = ODD_DATA[name]
    network = fitted("perceptron", data, {"scale": "none"}, rule=rule)
    answers = network.predict(data, KIND.Options.load({"explain": True}))
    json.dumps([pack(network).meta, answers, network.evaluate(data)], allow_nan=False)


@pytest.mark.parametrize("rule", ["margin", "gradient"])
def test_an_offset_in_the_target_costs_no_digits(rule):
    rows, offset = np.random.default_rng(0).normal(size=(300, 3)), 1.7e9
    data = targeted(numeric_data(rows), rows @ [1, 2, 3] + offset)
    network = unpack(KIND, pack(fitted("perceptron", data, rule=rule)))
    assert max(network.metrics["rmse"], network.evaluate(data)["rmse"]) < 0.02
    (result,) = ask(network, [[0.25, 0, 0]], explain=True)
    assert result["value"] == pytest.approx(offset + 0.25, abs=0.01)
    assert explained_sum(result) == pytest.approx(result["value"], abs=1e-4)
    assert network.weight_table().bias[0] == pytest.approx(offset, abs=0.01)
    assert network.describe(range(1), 0)[0]["bias"] == result["explanation"]["bias"]


def test_lessons_move_a_value_by_less_than_float32_can_tell_at_its_offset():
    rows, offset = np.random.default_rng(0).normal(size=(100, 3)), 1.7e9
    data = targeted(numeric_data(rows), rows @ [1, 2, 3] + offset)
    network, memory = KIND.blank(Job(data, KIND.Params.load({}))), buffer_of(data.take(slice(0)))
    for start in range(0, len(data), 10):
        teach(network, memory, data.take(slice(start, start + 10)))
    assert network.evaluate(data)["rmse"] < 0.1


def test_too_few_rows_warn_that_novel_is_unreliable():
    job = Job(text_data(*corpus(6)), KIND.Params.load({}))
    list(KIND.fit(job))
    assert "`novel` is unreliable" in job.warnings[0]
