"""`weightd.Model`: the service's answers in process, by scikit-learn's conventions."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import weightd
from tests.samples import blobs, texts
from tests.server import ROOT
from weightd import Model
from weightd.core.kinds import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::weightd.WeightdWarning")

CASES = [(k, s) for k in KINDS for s in (texts, blobs) if (k, s) != ("rnn", blobs)]
TEXTS, TOPICS = texts().values()
NUMBERS, GROUPS = map(np.array, blobs().values())


def frame_of(count=90, seed=0):
    (vectors, labels), rng = blobs(count, seed).values(), np.random.default_rng(seed)
    frame = pd.DataFrame(vectors, columns=list("abcd"), index=rng.permutation(count) + 7)
    frame["plan"] = pd.Categorical(rng.choice(["free", "pro"], count))
    frame["seats"] = pd.array([None, *rng.integers(1, 5, count - 1)], "Int64")
    frame["text"] = [None, *texts(count, seed)["texts"][1:]]
    return frame.assign(label=labels)


@pytest.mark.parametrize(("kind", "sample"), CASES)
def test_every_kind_answers_as_the_service_and_they_trade_files(client, kind, sample, tmp_path):
    name, question = f"{kind}-{sample.__name__}", next(iter(sample(9, seed=2).values()))
    model, run = Model(kind).fit(*sample().values()), client.train(name, sample(), kind=kind)
    assert model.metrics_ == run["metrics"]
    assert len(model.history_) == client.history(name)["total"]
    if kind in ("perceptron", "som", "art"):
        model.partial_fit(*sample(6, seed=1).values())
        client.learn(name, *sample(6, seed=1).values())
        assert model.winner(question) == client.winner(name, question)
    expected = client.predict(name, question)
    model.save(tmp_path / "model.npz")
    client.import_model(f"{name}-copy", tmp_path / "model.npz")
    assert model.results(question) == client.predict(f"{name}-copy", question) == expected
    assert weightd.load(client.export(name)).results(question) == expected
    assert pickle.loads(pickle.dumps(model)).results(question) == expected
    assert model.evaluate(sample(seed=3)).items() <= client.evaluate(name, sample(seed=3)).items()


def test_a_frame_is_read_alike_in_process_by_the_client_and_as_a_file(client, tmp_path):
    frame, later = frame_of(), frame_of(12, seed=1).drop(columns="label")
    frame.to_csv(file := tmp_path / "rows.csv", index=False)
    client.train("frame", frame.drop(columns="label"), frame["label"])
    expected = client.predict("frame", later)
    for model in (Model().fit(frame), Model().fit(frame.iloc[:, :-1], frame["label"])):
        assert model.columns_.categories == ["plan"]
        assert model.results(later[later.columns[::-1]]) == expected
        assert model.results(later.to_dict("records")) == expected
    assert Model().fit(file).results(later) == expected


def test_lessons_go_on_after_a_pickle_and_in_the_service_as_without_a_break(client, tmp_path):
    client.train("turns", texts(30))
    client.learn("turns", ["violin soup"], ["music"])
    client.train("turns", texts(9, 1), append=True)
    client.relabel("turns", {"food": "meals"})
    model = weightd.load(client.export("turns", examples=True))
    for lesson in (["harp and cello"], ["music"]), (["violin soup"], ["meals"]):
        client.learn("turns", *lesson)
        model = pickle.loads(pickle.dumps(model.partial_fit(*lesson)))
    assert model.results(TEXTS) == client.predict("turns", TEXTS)
    model.save(tmp_path / "all.npz", examples=True)
    client.import_model("turns-back", tmp_path / "all.npz")
    assert client.examples("turns-back") == client.examples("turns")
    assert client.train("turns-back")["data"]["rows"] == client.train("turns")["data"]["rows"]


def test_partial_fit_starts_a_model_as_learn_does(client):
    model = Model()
    client.create("started")
    for start in (0, 1, 30):
        lesson = TEXTS[start : 2 * start + 1], TOPICS[start : 2 * start + 1]
        model.partial_fit(*lesson, classes=sorted(set(TOPICS)))
        client.learn("started", *lesson)
    assert model.results(TEXTS) == client.predict("started", TEXTS)


def test_a_saved_file_has_the_rows_only_on_request(tmp_path):
    model, file = Model().fit(TEXTS, TOPICS), tmp_path / "model"
    for examples in (False, True):
        model.save(file, examples=examples)
        assert (TEXTS[0].encode() in file.read_bytes()) == examples


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_can_be_cloned_and_cross_validated(kind):
    data = TEXTS if kind == "rnn" else NUMBERS
    model = Model(kind, {"epochs": 40} if kind == "rnn" else {"seed": 3})
    assert clone(model).get_params() == model.get_params()
    scores = cross_val_score(model, data, GROUPS, cv=2, error_score="raise")
    assert max(scores) < 0 if kind == "pca" else min(scores) > 0.8


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc_ovr", "neg_log_loss"])
def test_a_grid_search_tunes_a_step_of_a_pipeline(scoring):
    pipeline = make_pipeline(StandardScaler(), Model("pca", {"components": 3}), Model())
    grid = {"model-2__params__epochs": [1, 20], "model-2__input__scale": ["none"]}
    codes = np.array([10, -1, 2])[np.unique(GROUPS, return_inverse=True)[1]]
    search = GridSearchCV(pipeline, grid, cv=2, scoring=scoring, error_score="raise")
    search.fit(NUMBERS, codes)
    assert search.best_score_ > (-0.2 if scoring == "neg_log_loss" else 0.99)
    assert search.best_estimator_[-1].params["epochs"] == search.best_params_[next(iter(grid))]
    assert search.predict(NUMBERS).tolist() == codes.tolist()


def test_sparse_rows_and_probabilities_by_cross_validation():
    pipeline = make_pipeline(TfidfVectorizer(), Model())
    found = cross_val_predict(pipeline, TEXTS, TOPICS, cv=2, method="predict_proba")
    assert np.unique(TOPICS)[found.argmax(axis=1)].tolist() == TOPICS
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-12)


@pytest.mark.parametrize(
    "labels", [[True, False, False], [1, 20, 3], [1.0, 0.0, 2.0], ["01", "1", " NA "], [1, "b", 2]]
)
def test_labels_come_back_as_they_were_given(labels):
    for data in (NUMBERS, pd.DataFrame(NUMBERS)):
        predicted = Model().fit(data, labels * 30).predict(data[:3]).tolist()
        assert [(label, type(label)) for label in predicted] == [(it, type(it)) for it in labels]


def test_targets_are_told_from_labels():
    total = NUMBERS.sum(axis=1)
    for y in (total, total.round(), total[:, None], np.column_stack([total, -total])):
        model = Model().fit(NUMBERS, y)
        assert is_regressor(model)
        assert model.predict(NUMBERS).shape == np.squeeze(y).shape
        assert model.score(NUMBERS, y) > 0.99
    assert is_classifier(Model().fit(NUMBERS, total.astype(int)))
    whole = Model("pls", task="regression")
    assert min(cross_val_score(whole, NUMBERS, total.astype(int), scoring="r2", cv=2)) > 0.99


def test_lists_of_labels_are_answered_in_the_form_that_they_came_in():
    lists = [
        [topic] + ["soup"] * ("soup" in text) for text, topic in zip(TEXTS, TOPICS, strict=True)
    ]
    model = Model().fit(TEXTS, lists)
    assert sorted(model.predict(["soup bread soup"])[0]) == ["food", "soup"]
    matrix = np.array([[name in row for name in ("sport", "soup", "food")] for row in lists], int)
    model = Model().fit(TEXTS, matrix)
    assert model.predict(["soup bread soup", "goal coach"]).tolist() == [[0, 1, 1], [1, 0, 0]]
    assert model.predict_proba(TEXTS).shape == matrix.shape
    assert model.score(TEXTS, matrix) > 0.9


def test_lists_of_labels_on_two_distinct_inputs_are_answered_as_trained():
    model = Model().fit(["soup", "goal"] * 9, [["food", "hot"], ["sport"]] * 9)
    assert list(map(sorted, model.predict(["soup", "goal"]))) == [["food", "hot"], ["sport"]]


def test_the_callers_labels_are_not_kept_and_padded_ones_score():
    frame, labels = pd.DataFrame({"text": TEXTS}), [f" {label}" for label in TOPICS]
    model = Model().fit(frame, labels)
    assert model.score(frame, labels) == 1
    model.fit(TEXTS, labels)
    labels[:] = ["changed"] * len(labels)
    assert b"changed" not in pickle.dumps(model)


def test_a_matrix_of_labels_is_answered_as_one_after_loading(tmp_path):
    matrix = pd.get_dummies(pd.Series(TOPICS)).astype(int)
    Model().fit(TEXTS, matrix).save(tmp_path / "model.npz")
    assert weightd.load(tmp_path / "model.npz").predict(TEXTS).tolist() == matrix.values.tolist()


def test_targets_that_began_as_whole_numbers_do_not_become_labels():
    model = Model().partial_fit([[1], [2], [3]], [100.0, 250.0, 31.0])
    with pytest.raises(weightd.Invalid, match="task='regression'"):
        model.partial_fit([[1]], [1.5])


def test_a_bad_row_of_a_later_block_is_refused_before_any_result():
    numbers = np.zeros((40_000, 4))
    numbers[39_000, 1] = 1e99
    with pytest.raises(weightd.Invalid, match="Row 39001, column 'x1'"):
        next(Model().fit(NUMBERS, GROUPS).stream(numbers)[1])


def test_binary_scorers_get_one_column_of_probabilities():
    assert cross_val_score(Model(), NUMBERS, GROUPS == "a", scoring="roc_auc", cv=2).min() == 1


def test_threads_that_teach_one_model_lose_no_lesson():
    model = Model().fit(TEXTS, TOPICS)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: model.partial_fit([f"w{n} a"], [f"l{n}"]).predict(TEXTS), range(24))
        )
    assert len(model.classes_) == 27


def test_a_frame_of_targets_is_matched_by_name():
    targets = pd.DataFrame({"sum": NUMBERS.sum(axis=1), "first": NUMBERS[:, 0]})
    model = Model().fit(NUMBERS, targets)
    assert list(model.results(NUMBERS[:1])[0]["values"]) == ["sum", "first"]
    assert model.score(NUMBERS, targets[["first", "sum"]]) == model.score(NUMBERS, targets) > 0.9


def test_durations_and_bins_are_read_by_value():
    steps = pd.factorize(GROUPS)[0]
    frame = pd.DataFrame({"wait": pd.to_timedelta(steps, "s"), "bin": pd.cut(NUMBERS[:, 0], 3)})
    model = Model().fit(frame, GROUPS)
    assert model.columns_.categories == ["bin"]
    assert model.results(frame.astype({"wait": "timedelta64[ms]"})) == model.results(frame)


def test_labels_that_the_model_lacks_are_named_in_a_warning():
    with pytest.warns(weightd.WeightdWarning, match="does not know the labels 0, 1"):
        Model().fit(NUMBERS, GROUPS == "a").score(NUMBERS, (GROUPS == "a") * 1)


def test_without_labels_a_map_predicts_units_and_a_projection_transforms():
    model = Model("som", {"rows": 2, "cols": 2}).fit(NUMBERS)
    units = model.predict([*NUMBERS[:2], [None] * 4]).tolist()
    assert units == [*(result["unit"] for result in model.winner(NUMBERS[:2])), -1]
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "transform")
    assert Model("pca", {"components": 2}).fit_transform(NUMBERS).shape == (90, 2)


def test_a_row_without_evidence_gets_a_label_only_with_a_warning():
    model = Model().fit(TEXTS, TOPICS)
    with pytest.warns(weightd.WeightdWarning, match="no answer for 2 of 3 rows"):
        assert model.predict(["", "goal", None]).tolist() == ["food", "sport", "food"]
    assert model.results([""])[0]["label"] is None
    assert model.predict_proba([""]).tolist() == [[1 / 3] * 3]
    assert model.score(["", "goal"], ["food", "sport"]) == 0.5


def test_the_callers_array_is_neither_changed_nor_kept():
    numbers = NUMBERS.copy()
    model, twin = Model().fit(numbers, GROUPS), Model().fit(NUMBERS, GROUPS)
    np.testing.assert_array_equal(numbers, NUMBERS)
    numbers[:] = 0
    for each in (model, twin):
        each.partial_fit(NUMBERS[:1] + 1, ["b"])
    assert model.results(NUMBERS) == twin.results(NUMBERS)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: Model().predict(TEXTS), "Call `fit` first"),
        (lambda m: Model("perceptorn").fit(TEXTS, TOPICS), "Did you mean 'perceptron'"),
        (lambda m: Model(params={"epoch": 1}).fit(TEXTS, TOPICS), "Did you mean 'epochs'"),
        (lambda m: m.set_params(epochs=3), "params__epochs"),
        (lambda m: m.fit(TEXTS, TOPICS[1:]), "90 rows but 89 labels"),
        (lambda m: m.fit(frame_of(), TOPICS), "given twice"),
        (lambda m: m.fit([1, 2, 3], [0, 1, 0]), "one row or one column"),
        (lambda m: m.fit([[1.0], [np.inf]], [0, 1]), "finite"),
        (lambda m: m.fit(np.array([[1.0], [np.inf]]), [0, 1]), "finite"),
        (lambda m: m.fit([[1, 2], [3]], [0, 1]), "Row 2 has 1 values"),
        (lambda m: m.predict("soup"), "Put a single text in a list"),
        (lambda m: m.predict([]), "no rows"),
        (lambda m: m.predict(NUMBERS), "takes text, not numbers"),
        (lambda m: m.results(TEXTS, topk=1), "Did you mean 'top_k'"),
        (lambda m: m.partial_fit(["soup"], ["Food"]), "looks like 'food'"),
        (lambda m: weightd.load(ROOT / "examples/tickets.csv"), "no weightd export"),
    ],
)
def test_a_slip_is_refused_with_its_cause_and_changes_nothing(call, cause):
    model = Model().fit(TEXTS, TOPICS)
    before = model.results(TEXTS)
    with pytest.raises(weightd.WeightdError, match=cause):
        call(model)
    assert model.results(TEXTS) == before


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("weightd.Client()", ["numpy", "numba", "marshmallow"]),
        (
            "weightd.Model().fit(['a', 'b'], [0, 1]).predict(['a'])",
            ["flask", "sqlalchemy", "sklearn", "weightd.core.kinds.som"],
        ),
    ],
)
def test_only_what_is_used_is_imported(code, absent):
    script = f"import sys, weightd; {code}; print([m for m in {absent} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
