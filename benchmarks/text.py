"""Text classification in process: weightd's perceptron against scikit-learn, fastText and VW."""

import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import print_table, timed
from tests.datasets import read_rows, read_texts, text_data
from tests.networks import fitted
from weightd.schema import Json

SETS = ("sms_spam", "trec", "banking77", "ag_news", "shopping_zh", "newsgroups20")
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]")

Classifier = Callable[[list[str]], Sequence[str]]


def sklearn_features() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )


def sklearn_pipeline() -> Any:
    """Word and character tf-idf into a linear SVM, not yet fitted."""
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    return make_pipeline(sklearn_features(), LinearSVC(C=0.5, random_state=0))


@cache
def tokenized(text: str) -> str:
    """Lower case with spaces between tokens, for the peers that only split at spaces."""
    return " ".join(_TOKEN.findall(text.lower()))


def train_sklearn(texts: list[str], labels: list[str]) -> Classifier:
    return sklearn_pipeline().fit(texts, labels).predict


def train_fasttext(texts: list[str], labels: list[str], loss: str = "softmax") -> Classifier:
    import fasttext

    names, codes = np.unique(labels, return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        lines = (f"__label__{codes[row]} {tokenized(texts[row])}\n" for row in _shuffled(texts))
        path.write_text("".join(lines), encoding="utf-8")
        model = fasttext.train_supervised(
            str(path), epoch=25, lr=0.5, wordNgrams=2, dim=50, thread=2, loss=loss, verbose=0
        )

    def classify(new: list[str]) -> list[str]:
        answers = model.predict([tokenized(text) for text in new])[0]
        return [str(names[int(best.removeprefix("__label__"))]) for (best,) in answers]

    return classify


def train_vowpal_wabbit(texts: list[str], labels: list[str]) -> Classifier:
    import vowpalwabbit

    def features(text: str) -> str:
        return "| " + tokenized(text).replace(":", "COLON").replace("|", "BAR")

    names, codes = np.unique(labels, return_inverse=True)
    folder = tempfile.TemporaryDirectory()
    data, passes, saved = (Path(folder.name, name) for name in ("train.vw", "cache", "model"))
    lines = (f"{codes[row] + 1} {features(texts[row])}\n" for row in _shuffled(texts))
    data.write_text("".join(lines), encoding="utf-8")
    options = f"--oaa {len(names)} --ngram 2 -b 24 --passes 5 --holdout_off --quiet".split()
    files = ["-d", str(data), "--cache_file", str(passes), "-f", str(saved)]
    vowpalwabbit.Workspace(arg_list=options + files).finish()

    def classify(new: list[str]) -> list[str]:
        with folder:
            model = vowpalwabbit.Workspace(arg_list=["-i", str(saved), "-t", "--quiet"])
        return [str(names[model.predict(features(text)) - 1]) for text in new]

    return classify


PEERS = {
    "scikit-learn": train_sklearn,
    "fastText": train_fasttext,
    "Vowpal Wabbit": train_vowpal_wabbit,
}


def _shuffled(texts: list[str]) -> list[int]:
    """These peers learn in file order, and some files are sorted by label."""
    return np.random.default_rng(0).permutation(len(texts)).tolist()


@cache
def peer_result(folder: Path, name: str, peer: str) -> tuple[float, float]:
    """A peer's seconds to train, with its input tokenized beforehand, and its accuracy."""
    train, (texts, truth) = read_texts(folder, f"{name}.train"), read_texts(folder, f"{name}.test")
    for text in train[0]:
        tokenized(text)
    # So that its imports are not timed.
    PEERS[peer](train[0][::20], train[1][::20])
    seconds, classify = timed(lambda: PEERS[peer](*train))
    return seconds, 100 * float(np.mean(np.asarray(classify(texts)) == truth))


def compare(folder: Path, name: str) -> tuple[Json, Json]:
    """Accuracy, and speed. weightd's times include its features, validation and calibration."""
    train, test = (text_data(*read_texts(folder, f"{name}.{part}")) for part in ("train", "test"))
    seconds, network = timed(lambda: fitted("perceptron", train))
    metrics = network.evaluate(test)
    own = 100 * metrics["accuracy"]
    peers = {peer: peer_result(folder, name, peer) for peer in PEERS}
    scores = {peer: accuracy for peer, (_, accuracy) in peers.items()}
    lead = {"Lead": own - max(scores.values()), "Calibration error": metrics["calibration_error"]}
    ratios = {f"× {peer}": theirs / seconds for peer, (theirs, _) in peers.items()}
    five_passes = timed(lambda: fitted("perceptron", train, epochs=5, validation=0))[0]
    ratios["× Vowpal Wabbit, 5 passes each, no validation"] = (
        peers["Vowpal Wabbit"][0] / five_passes
    )
    return {"Set": name, "weightd": own, **scores, **lead}, {
        "Set": name,
        "Seconds": seconds,
        **ratios,
    }


def novelty(folder: Path, labels: int = 8, draws: int = 5) -> Json:
    """How often `novel` is raised by a model that knows only some of banking77's labels."""
    train, test = (
        text_data(*read_texts(folder, f"banking77.{part}")) for part in ("train", "test")
    )
    shares = []
    for seed in range(draws):
        known = np.random.default_rng(seed).choice(np.unique(train.labels), labels, replace=False)
        network = fitted("perceptron", train.take(np.flatnonzero(np.isin(train.labels, known))))
        own = np.isin(test.labels, known)
        sides = (test.take(np.flatnonzero(side)) for side in (~own, own))
        shares.append([100 * network.evaluate(side)["novel_share"] for side in sides])
    others, owns = np.mean(shares, axis=0).tolist()
    return {"Other labels flagged %": others, "Own labels flagged %": owns}


def multi_label(folder: Path, with_peer: bool = True) -> list[Json]:
    """goemotions, against logistic regression with a threshold tuned on a tenth of the rows."""

    def read(part: str) -> tuple[list[str], list[list[str]]]:
        rows = read_rows(folder, f"goemotions.{part}")[1:]
        return [row[0] for row in rows], [row[1].split("|") for row in rows]

    train, test = read("train"), read("test")
    seconds, network = timed(lambda: fitted("perceptron", text_data(*train)))
    f1 = network.evaluate(text_data(*test))["micro_f1"]
    rows = [{"Tool": "weightd", "Micro-F1 %": 100 * f1, "Seconds": seconds}]
    if with_peer:
        seconds, f1 = timed(lambda: _logistic_micro_f1(*train, *test), repeats=1)
        rows.append({"Tool": "scikit-learn", "Micro-F1 %": 100 * f1, "Seconds": seconds})
    return rows


def _logistic_micro_f1(
    texts: list[str], sets: list[list[str]], test_texts: list[str], test_sets: list[list[str]]
) -> float:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    features, labels = sklearn_features(), MultiLabelBinarizer()
    rows, truth = features.fit_transform(texts), labels.fit_transform(sets)
    model = OneVsRestClassifier(LogisticRegression(solver="liblinear", dual=True, random_state=0))
    held = np.arange(len(texts)) % 10 == 0
    probabilities = model.fit(rows[~held], truth[~held]).predict_proba(rows[held])
    threshold = max(
        np.arange(0.05, 0.55, 0.025),
        key=lambda least: f1_score(truth[held], probabilities >= least, average="micro"),
    )
    answers = model.fit(rows, truth).predict_proba(features.transform(test_texts)) >= threshold
    return float(f1_score(labels.transform(test_sets), answers, average="micro"))


def latency(folder: Path, calls: int = 500) -> list[Json]:
    """One banking77 text a call, from the string to the answer."""
    train, texts = read_texts(folder, "banking77.train"), read_texts(folder, "banking77.test")[0]
    texts = texts[:: len(texts) // calls][:calls]
    network, pipeline = fitted("perceptron", text_data(*train)), train_sklearn(*train)
    options, singles = network.Options.defaults(), [text_data([text]) for text in texts]
    seconds = {
        "weightd": timed(lambda: [network.predict(one, options) for one in singles])[0],
        "scikit-learn": timed(lambda: [pipeline([text]) for text in texts], repeats=1)[0],
    }
    return [{"Tool": tool, "µs a call": 1e6 * total / calls} for tool, total in seconds.items()]


def run(folder: Path) -> None:
    accuracy, speed = zip(*(compare(folder, name) for name in SETS), strict=True)
    mean = {"Set": "mean", "Lead": float(np.mean([row["Lead"] for row in accuracy]))}
    print_table("Text classification: accuracy in percent", [*accuracy, mean])
    print_table("Text classification: training in process", speed)
    print_table("One text a call, in process", latency(folder))
    print_table("Off-topic texts: 8 of banking77's labels, mean of 5 draws", [novelty(folder)])
    print_table("Multi-label: goemotions", multi_label(folder))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
