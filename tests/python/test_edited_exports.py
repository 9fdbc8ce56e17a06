"""An export with any one field or array changed is refused, or gives a model that works."""

import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import weightd
from tests import samples
from tests.faults import ROUNDS
from tests.server import ROOT
from weightd.core.state import State
from weightd.errors import Invalid, WeightdError
from weightd.formats.export import read_export, write_export
from weightd.limits import Limits

pytestmark = pytest.mark.filterwarnings("ignore::weightd.WeightdWarning")

TEXTS, NUMBERS = samples.texts(30), samples.blobs(30)["vectors"]
MIXED = [
    {"text": text, "a": row[0], "b": row[1], "shop": "xyz"[place % 3]}
    for place, (text, row) in enumerate(zip(TEXTS["texts"], NUMBERS, strict=True))
]
STORES = [{"a": row % 7 / 2, "store": f"S{row % 210}"} for row in range(630)]
LABELS, TARGETS = TEXTS["labels"], [row[2] for row in NUMBERS]
CASES = {
    "perceptron": ("perceptron", {}, MIXED, LABELS),
    "lists": ("perceptron", {}, MIXED, [[label, "all"] for label in LABELS]),
    "targets": ("perceptron", {}, MIXED, TARGETS),
    "categories": ("perceptron", {}, STORES, LABELS * 21),
    "rbf": ("perceptron", {}, NUMBERS, LABELS),
    "sparse": ("perceptron", {}, *samples.many_labels(510, 2).values()),
    "som": ("som", {"rows": 3, "cols": 3}, MIXED, LABELS),
    "art": ("art", {}, NUMBERS, LABELS),
    "art on texts": ("art", {}, TEXTS["texts"], LABELS),
    "pca": ("pca", {}, MIXED, None),
    "lda": ("lda", {}, MIXED, LABELS),
    "pls": ("pls", {}, MIXED, TARGETS),
    "rnn": ("rnn", {"epochs": 1}, TEXTS["texts"], LABELS),
}
VALUES = [None, True, False, -1, 0, 3, 2**40, 1e300, -0.5, "", "x", [], [0], ["x"], [[]], {}]
ARRAYS = {
    "empty": lambda a: a[:0],
    "shorter": lambda a: a[:-1],
    "longer": lambda a: np.concatenate([a, a[-1:]]),
    "narrower": lambda a: a[..., :-1],
    "turned": lambda a: a.T,
    "reversed": lambda a: a[::-1],
    "flat": lambda a: a.ravel(),
    "of another type": lambda a: a.astype(np.longdouble),
    "zeros": np.zeros_like,
    "negative": lambda a: np.full_like(a, np.int64(-7)),
    "large": lambda a: np.full_like(a, np.int64(2**30 + 255)),
    "not numbers": lambda a: np.full_like(a, np.nan) if a.dtype.kind == "f" else a,
}


def edits(value):
    """Each change to one place of a JSON value, as (place, new value)."""
    yield from ((repr(other), other) for other in VALUES if repr(other) != repr(value))
    if isinstance(value, dict):
        for key, own in value.items():
            yield f"{key} gone", {name: it for name, it in value.items() if name != key}
            yield from ((f"{key}.{place}", value | {key: new}) for place, new in edits(own))
    elif isinstance(value, list) and value:
        yield from (("shorter", value[:-1]), ("longer", value + value[-1:]))
        yield from ((f"0.{place}", [new, *value[1:]]) for place, new in edits(value[0]))


def edited_files(file):
    for place, meta in edits(file.meta):
        if isinstance(meta, dict):
            yield place, State(meta, file.arrays)
    for name, array in file.arrays.items():
        yield f"{name} gone", State(file.meta, {k: a for k, a in file.arrays.items() if k != name})
        for how, change in ARRAYS.items():
            yield f"{name} {how}", State(file.meta, file.arrays | {name: change(array)})


def exported(case, path):
    kind, params, rows, answers = CASES[case]
    model = weightd.Model(kind, params, {"kernel": "rbf"} if case == "rbf" else {}).fit(
        rows, answers
    )
    with suppress(Invalid):
        model.partial_fit(rows[:1], answers and answers[1:2])
    model.save(path, examples=True)
    return read_export(path.read_bytes(), Limits())


def use(model, rows, answers, path):
    calls = [
        lambda: model.results(rows),
        lambda: model.results(rows, explain=True),
        lambda: model.winner(rows),
        lambda: model.evaluate(rows, answers),
        lambda: model.partial_fit(rows, answers).results(rows),
        lambda: model.save(path, examples=True),
    ]
    for call in calls:
        with suppress(WeightdError):
            call()


@pytest.mark.parametrize("case", CASES)
def test_no_edit_gets_past_the_import_and_then_fails(case, tmp_path):
    """CI tries a sample of the edits. ROUNDS=1 tries all."""
    path, (_, _, rows, answers) = tmp_path / "model.npz", CASES[case]
    files, faults, loaded = list(edited_files(exported(case, path))), [], 0
    if not ROUNDS:
        files = [files[at] for at in np.random.default_rng(0).permutation(len(files))[:30]]
    for place, file in files:
        path.write_bytes(write_export(file))
        try:
            model = weightd.load(path)
        except WeightdError:
            continue
        loaded += 1
        try:
            use(model, rows[:4], answers and answers[:4], tmp_path / "again.npz")
        except Exception as error:
            faults.append(f"{place}: {error!r:.100}")
    assert not faults, "\n".join(faults)
    assert 0 < loaded < len(files)


@pytest.mark.skipif(not ROUNDS or "NUMBA_BOUNDSCHECK" in os.environ, reason="ROUNDS=1 runs this")
def test_no_edit_takes_a_kernel_out_of_bounds(tmp_path):
    settings = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "pytest", __file__], cwd=ROOT, env=settings, check=True)


@pytest.mark.parametrize(
    "edit", ["columns.texts.[]", "multi_label.True", "params.seed.-1", "weights not numbers"]
)
def test_edits_that_would_break_later_calls_are_refused(edit, tmp_path):
    path = tmp_path / "model.npz"
    edited = dict(edited_files(exported("perceptron", path)))
    (place,) = (it for it in edited if it.startswith("network") and it.endswith(f".{edit}"))
    path.write_bytes(write_export(edited[place]))
    with pytest.raises(Invalid):
        weightd.load(path)
