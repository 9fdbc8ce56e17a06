"""Maps and ART with default settings as finders of anomalies, groups and topics."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.art import penguins
from benchmarks.measure import print_table, timed
from benchmarks.som import blobs
from tests.datasets import numeric_data, read_numbers, read_texts, text_data
from tests.networks import fitted
from weightd import Model
from weightd.core.arrays import Array
from weightd.core.dataset import Dataset
from weightd.core.features.encoder import Encoder
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.schema import Json

#: For each kind, the parameter that sets the number of groups, and the field that names a row's.
GROUPS = {"som": ("clusters", "cluster"), "art": ("units", "unit")}
SEEDS = range(3)
TEXT_ROWS = 6000

Tables = dict[str, tuple[Array, Array]]


def run(folder: Path) -> None:
    tables = read_tables(folder)
    print_table("Anomalies: AUC, and false alarms at a rate of 1%", anomalies(tables))
    print_table("Scoring 100,000 rows against a model of 100,000", scoring())
    print_table("Groups in tables: adjusted Rand index", table_groups(tables))
    print_table(f"Topics in {TEXT_ROWS:,} texts: adjusted Rand index", topics(folder))
    print_table("Seconds to group the training texts", text_speed(folder))
    print_table("Labelled texts", labelled_texts(folder))


def read_tables(folder: Path) -> Tables:
    """Of penguins, the four measurements of the birds that have them."""
    birds = penguins(folder)
    measured = ~np.isnan(birds.numbers).any(axis=1)
    tables = {name: read_numbers(folder, name) for name in ("iris", "wine", "digits", "mnist5k")}
    tables["penguins"] = birds.numbers[measured, :4], np.array(birds.labels)[measured]
    return {name: (numbers, np.array(labels)) for name, (numbers, labels) in tables.items()}


def with_mean(rows: list[Json]) -> list[Json]:
    means = {name: float(np.mean([row[name] for row in rows])) for name in list(rows[0])[1:]}
    return [*rows, {"data": "mean"} | means]


def held_out_classes(numbers: Array, labels: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Each class in turn is the fault. Gives 60% of the others, all other rows, and their flags."""
    random = np.random.default_rng(0)
    for label in np.unique(labels):
        ordinary = random.permutation(np.flatnonzero(labels != label))
        trained = ordinary[: int(0.6 * len(ordinary))]
        rest = np.setdiff1d(np.arange(len(labels)), trained)
        yield numbers[trained], numbers[rest], labels[rest] == label


def sensors(seed: int) -> tuple[Array, Array, Array]:
    """20 columns that follow 3 causes. A fault shifts one by 5 deviations of its noise."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(4000, 3)) @ random.normal(size=(3, 20))
    rows += random.normal(0, 0.1, rows.shape)
    rows[np.arange(300), random.integers(20, size=300)] += 0.5
    return rows[1000:], rows[:1000], np.arange(1000) < 300


def detectors(rows: Array) -> dict[str, Callable[[Array], Array]]:
    """The peers, fitted to standardized columns."""
    from sklearn.ensemble import IsolationForest
    from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
    from sklearn.preprocessing import StandardScaler

    scaled = StandardScaler().fit(rows).transform
    near = NearestNeighbors(n_neighbors=5, n_jobs=-1).fit(scaled(rows))
    factor = LocalOutlierFactor(novelty=True, n_jobs=-1).fit(scaled(rows))
    forest = IsolationForest(random_state=0).fit(scaled(rows))
    return {
        "5 neighbours": lambda new: near.kneighbors(scaled(new))[0].mean(axis=1),
        "LOF": lambda new: -factor.score_samples(scaled(new)),
        "isolation forest": lambda new: -forest.score_samples(scaled(new)),
    }


def anomalies(tables: Tables) -> list[Json]:
    from sklearn.metrics import roc_auc_score

    def scored(trained: Array, new: Array, faults: Array) -> Json:
        figures = {name: roc_auc_score(faults, it(new)) for name, it in detectors(trained).items()}
        for kind in GROUPS:
            results = fitted(kind, numeric_data(trained)).results(numeric_data(new))
            figures[kind] = roc_auc_score(faults, [result["novelty"] for result in results])
            figures[f"{kind} alarms %"] = 100 * np.mean(
                [r["novel"] for r in results], where=~faults
            )
        return figures

    def line(name: str, cases: Any) -> Json:
        return with_mean([{"data": name} | scored(*case) for case in cases])[-1] | {"data": name}

    rows = [line(name, held_out_classes(*table)) for name, table in tables.items()]
    return [*with_mean(rows), line("made-up sensors", map(sensors, SEEDS))]


def scoring() -> list[Json]:
    """Ours build a whole result for each row, and the peer only finds its distances."""
    from sklearn.neighbors import NearestNeighbors

    lines = []
    for width in (4, 16):
        trained, new = np.split(blobs(200_000)[:, :width], 2)
        near = NearestNeighbors(n_neighbors=5, n_jobs=-1).fit(trained)
        line = {"columns": width, "5 neighbours s": timed(lambda: near.kneighbors(new))[0]}  # noqa: B023
        for kind in GROUPS:
            with warnings.catch_warnings(action="ignore"):
                model = Model(kind).fit(trained)
            seconds = timed(lambda: model.results(new))[0]  # noqa: B023
            line |= {f"{kind} s": seconds, f"{kind} ×": line["5 neighbours s"] / seconds}
        lines.append(line)
    return lines


def rand_indices(data: Dataset, labels: Array, input: Json, found: Embeddings) -> Json:
    """Means over seeds, with the number of groups given and with it left to the model."""
    from sklearn.metrics import adjusted_rand_score

    def grouped(kind: str, params: Json) -> tuple[float, int]:
        with found.in_use():
            results = fitted(kind, data, input, found, **params).results(data)
        groups = [str(result[GROUPS[kind][1]]) for result in results]
        return adjusted_rand_score(labels, groups), len(set(groups) - {"None"})

    line = {}
    for kind, (setting, _) in GROUPS.items():
        given = [grouped(kind, {setting: len(set(labels)), "seed": seed})[0] for seed in SEEDS]
        free, count = grouped(kind, {})
        line |= {kind: float(np.mean(given)), f"{kind}, free": free, f"{kind}'s groups": count}
    return line


def k_means(points: Array, labels: Array) -> float:
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_rand_score

    runs = (KMeans(len(set(labels)), n_init=10, random_state=seed) for seed in SEEDS)
    return float(np.mean([adjusted_rand_score(labels, run.fit_predict(points)) for run in runs]))


def table_groups(tables: Tables) -> list[Json]:
    from sklearn.preprocessing import scale

    return with_mean(
        [
            {"data": name, "k-means": k_means(scale(numbers), labels)}
            | rand_indices(numeric_data(numbers), labels, {}, Embeddings())
            for name, (numbers, labels) in tables.items()
        ]
    )


def lsa(texts: list[str]) -> Array:
    """100 dimensions at length 1, without words that over a tenth of the texts have."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    rows = TfidfVectorizer(sublinear_tf=True, max_df=0.1, min_df=2).fit_transform(texts)
    return normalize(TruncatedSVD(100, random_state=0).fit_transform(rows))


def topics(folder: Path) -> list[Json]:
    """On the test files, which had no say in the defaults."""
    lines = []
    for name in ("ag_news", "banking77", "newsgroups20"):
        texts, labels = map(
            np.array, read_texts(folder, f"{name}.test"), (object, str), strict=True
        )
        some = np.random.default_rng(0).permutation(len(texts))[:TEXT_ROWS]
        data, labels, found = text_data(texts[some].tolist()), labels[some], Embeddings()
        with found.in_use():
            vectors = Encoder.named("minilm").transform(data.texts)
        for encoder, points in ((None, lsa(data.texts[0])), ("minilm", vectors)):
            line = {"data": name, "encoder": encoder or "none", "k-means": k_means(points, labels)}
            lines.append(line | rand_indices(data, labels, {"encoder": encoder}, found))
    return lines


def text_speed(folder: Path) -> list[Json]:
    """The peer is k-means from one start on LSA. Ours also name groups and fit a detector."""
    from sklearn.cluster import KMeans

    lines = []
    for name in ("banking77", "ag_news", "newsgroups20"):
        texts, labels = read_texts(folder, f"{name}.train")
        count, data = len(set(labels)), text_data(texts)
        peer = timed(lambda: KMeans(count, random_state=0).fit(lsa(texts)))[0]  # noqa: B023
        seconds = timed(lambda: fitted("art", data, units=count))[0]  # noqa: B023
        lines.append({"data": name, "art s": seconds, "peer s": peer, "×": peer / seconds})
    return lines


def labelled_texts(folder: Path) -> list[Json]:
    lines = []
    for name in ("newsgroups20", "ag_news", "banking77"):
        data, test = (
            text_data(*read_texts(folder, f"{name}.{part}")) for part in ("train", "test")
        )
        line: Json = {"data": name}
        for kind in GROUPS:
            seconds, network = timed(lambda: fitted(kind, data), 1)  # noqa: B023
            metrics = network.evaluate(test)
            line |= {f"{kind} %": 100 * metrics["accuracy"], f"{kind} s": seconds}
            line[f"{kind} novel %"] = 100 * metrics["novel_share"]
        lines.append(line)
    return lines
