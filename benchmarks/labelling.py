"""The labelling loop through a server, with the true labels as the labeller."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import print_table, timed
from benchmarks.over_http import csv_file, serving
from tests.datasets import read_texts, text_data
from tests.networks import fitted
from tests.samples import as_csv
from tests.server import Server, eventually
from weightd.core.arrays import Array
from weightd.core.features.encoder import Encoder
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.schema import Json

BUDGETS, BATCH, SEEDS, POOL_ROWS, FLIPPED = (500, 1000, 2000), 20, range(3), 10_003, 500


def run(folder: Path) -> None:
    with serving() as server:
        print_table("Accuracy by labels, %", list(accuracies(server, folder)))
        print_table("Seconds for 20 suggestions", list(waits(server, folder)))
        print_table(f"{FLIPPED} flipped labels of banking77", suspects(server, folder))


def shuffled(folder: Path, name: str, seed: int) -> tuple[list[str], list[str]]:
    """The same training rows for each seed, in another order."""
    texts, labels = read_texts(folder, f"{name}.train")
    rows = np.random.default_rng(0).permutation(len(texts))[:POOL_ROWS]
    rows = np.random.default_rng(seed).permutation(rows)
    return [texts[row] for row in rows], [labels[row] for row in rows]


def settle(server: Server, model: str) -> None:
    """A person takes longer over 20 rows than a refit does."""
    eventually(lambda: all(it["finished"] for it in server.get(f"{model}/runs")["runs"]))


def suggest(server: Server, model: str) -> list[Json]:
    return server.get(f"{model}/suggestions", limit=BATCH, wait=600)["suggestions"]


def with_suggestions(
    server: Server, rows: tuple[list[str], list[str]], test: bytes, input: Json, seed: int
) -> Iterator[float]:
    model = server.create(input=input, seed=seed)
    server.post(f"{model}/pool", {"texts": rows[0]})
    for taught in range(BATCH, BUDGETS[-1] + 1, BATCH):
        lesson = [row | {"label": rows[1][row["_number"]]} for row in suggest(server, model)]
        server.post(f"{model}/learn", {"rows": lesson})
        settle(server, model)
        if taught in BUDGETS:
            yield server.post(f"{model}/evaluate", data=test)["accuracy"]
    server.call("DELETE", model, status=204)


def small_text(strategy: str, pool: Array, labels: Array, test: Array, truth: Array) -> Array:
    """Logistic regression, from a random batch. It asks for 100 rows at a time."""
    import small_text as peer
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    names, codes = np.unique(labels, return_inverse=True)
    rows, known, found = peer.SklearnDataset(pool, codes, np.arange(len(names))), np.arange(100), []
    while len(found) < len(BUDGETS):
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            model = LogisticRegression(alpha=0.01, max_iter=300).fit(pool[known], codes[known])
        if len(known) in BUDGETS:
            found.append(np.mean(names[model.predict(test)] == truth))
        classifier = peer.SklearnClassifier(model, len(names))
        others = np.setdiff1d(np.arange(len(pool)), known)
        asked = getattr(peer, strategy)().query(classifier, rows, others, known, codes[known], 100)
        known = np.concatenate([known, asked])
    return np.array(found)


def accuracies(
    server: Server, folder: Path, names: tuple[str, ...] = ("banking77", "trec", "ag_news")
) -> Iterator[Json]:
    for name in names:
        test, body = (
            text_data(*read_texts(folder, f"{name}.test")),
            csv_file(folder, f"{name}.test"),
        )
        for encoder in (None, "minilm"):
            input, known, found = {"encoder": encoder}, Embeddings(), dict[str, list[object]]()
            for seed in SEEDS:
                rows = texts, labels = shuffled(folder, name, seed)
                own = {"suggestions": list(with_suggestions(server, rows, body, input, seed))}
                with known.in_use():
                    drawn = (text_data(texts[:count], labels[:count]) for count in BUDGETS)
                    networks = (fitted("perceptron", data, input, known) for data in drawn)
                    own["random rows"] = [it.evaluate(test)["accuracy"] for it in networks]
                    for strategy in ("BreakingTies", "PredictionEntropy") if encoder else ():
                        pool, new = map(Encoder.named(encoder).transform, ([texts], test.texts))
                        truths = np.array(labels), np.array(test.labels)
                        own[f"small-text {strategy}"] = list(
                            small_text(strategy, pool, truths[0], new, truths[1])
                        )
                for choice, figures in own.items():
                    found.setdefault(choice, []).append(figures)
            for choice, runs in found.items():
                means = dict(zip(map(str, BUDGETS), 100 * np.mean(runs, axis=0), strict=True))
                yield {"data": name, "encoder": encoder or "none", "choice": choice} | means


def waits(server: Server, folder: Path, encoder: str | None = None) -> Iterator[Json]:
    """Each text of banking77 is made distinct by two words of others."""
    texts, labels = shuffled(folder, "banking77", 0)
    words, random = " ".join(texts).split(), np.random.default_rng(0)
    for size in (100_000, 1_000_000):
        extra = random.integers(len(words), size=(size, 2)).tolist()
        pool = [f"{texts[n % len(texts)]} {words[a]} {words[b]}" for n, (a, b) in enumerate(extra)]
        model = server.create(input={"encoder": encoder})
        server.post(f"{model}/pool", data=as_csv(["text"], zip(pool)))
        times = []
        for _ in range(30):
            start = time.perf_counter()
            rows = suggest(server, model)
            times.append(time.perf_counter() - start)
            lesson = [row | {"label": labels[row["_number"] % len(texts)]} for row in rows]
            server.post(f"{model}/learn", {"rows": lesson})
            settle(server, model)
        later = times[10:]
        yield {"pool": size, "first": times[0], "median": median(later), "longest": max(later)}


def cleanlab(texts: list[str], labels: list[str]) -> Array:
    """The rows in order of doubt, from five folds of tf-idf and logistic regression."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline

    codes = np.unique(labels, return_inverse=True)[1]
    pipeline = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LogisticRegression(alpha=0.1)
    )
    probabilities = cross_val_predict(pipeline, texts, codes, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(codes, probabilities))


def suspects(server: Server, folder: Path) -> list[Json]:
    found: dict[str, list[tuple[float, int]]] = {"weightd": [], "cleanlab": []}
    for seed in SEEDS:
        (texts, labels), random = shuffled(folder, "banking77", seed), np.random.default_rng(seed)
        names, flipped = sorted(set(labels)), random.choice(len(texts), FLIPPED, replace=False)
        for row in flipped:
            labels[row] = str(random.choice([name for name in names if name != labels[row]]))
        model = server.trained({"texts": texts, "labels": labels})

        def ours(model: str = model) -> list[int]:
            rows = server.get(f"{model}/suspects", limit=FLIPPED, wait=600)["suspects"]
            return [row["_number"] for row in rows]

        for name, work in ("weightd", ours), ("cleanlab", lambda: cleanlab(texts, labels)):  # noqa: B023
            seconds, rows = timed(work, 1)
            found[name].append((seconds, int(np.isin(rows[:FLIPPED], flipped).sum())))
    means = {name: np.mean(runs, axis=0).tolist() for name, runs in found.items()}
    return [{"by": name, "found": it[1], "seconds": it[0]} for name, it in means.items()]
