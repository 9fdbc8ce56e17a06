"""Honest figures for a trained network of any kind: by cross-validation, or on a test set."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from weightd.core.arrays import Flags, Longs
from weightd.core.common.classification.evaluation import outcomes, summary
from weightd.core.common.classification.validation import SMALL_DATA, Split, split_rows
from weightd.core.dataset import Dataset, has_labels, has_targets
from weightd.core.identity import input_keys
from weightd.core.labels import Label, label_codes, new_labels
from weightd.core.metrics import ANSWER_METRICS
from weightd.core.network import Epoch, Job, Network
from weightd.core.settings import HoldoutParams, KindParams
from weightd.core.totals import Totals
from weightd.core.training import train
from weightd.errors import Invalid
from weightd.schema import Json

# Some inputs repeat in any traffic. A test set with more repeats is a copy of the training rows.
_NATURAL_REPEATS = 0.25
_REPLACED = {*ANSWER_METRICS, "accuracy_interval", "rmse_interval", "rmse_by_target"}
_REPLACED |= {"confusion", "per_label"}


def cross_validate(network: Network, job: Job[KindParams]) -> None:
    """Replace figures from the training rows, if the data is small enough to train again."""
    kind, data = type(network), job.data
    answers = "accuracy" in kind.metric_names and (has_labels(data) or has_targets(data))
    if network.metrics["measured_on"] != "training" or not answers:
        return
    switched_off = isinstance(job.params, HoldoutParams) and job.params.validation == 0
    if len(data) >= SMALL_DATA or switched_off:
        return
    split, results = folded(job, network.labels), []
    try:
        for other, rows in fold_networks(kind, job, split):
            with job.embeddings.in_use():
                results += other.results(data.take(rows), kind.measuring_options(job))
        if not results:
            raise Invalid("All rows are alike.")
        data = data.take(np.concatenate([fold.measured for fold in split.folds]))
        measured = outcomes(Totals(), data, results).metrics()
    except Invalid:
        job.warnings.append(
            "There are too few distinct rows to hold some out, so the metrics are measured on the "
            "training rows."
        )
        return
    error = 1 - measured["accuracy"] if "accuracy" in measured else measured.get("rmse")
    _replace(network, summary(measured | {"validation_error": error}, split.measured_on, len(data)))


def folded(job: Job[KindParams], labels: list[Label]) -> Split:
    """Folds, however many rows there are."""
    data, strata = job.data, None
    if has_labels(data) and not data.columns.multi_label:
        strata = label_codes(data.labels or [], labels)
    return split_rows(job, None, 1, strata, folds_below=np.inf)


def fold_networks(
    kind: type[Network],
    job: Job[KindParams],
    split: Split,
    on_epoch: Callable[[Epoch], object] = lambda _: None,
) -> Iterator[tuple[Network, Longs]]:
    """For each fold, a network that has not seen it, and the rows to measure that on."""
    for place, fold in enumerate(split.folds):

        def report(epoch: Epoch, place: int = place) -> None:
            on_epoch(Epoch((place + epoch.progress) / len(split.folds), {}))

        kept = job.data.take(np.flatnonzero(~fold.held))
        own = replace(job, data=kept, warnings=[], taught=None, drawn=None)
        yield train(kind, own, report), fold.measured


def _repeats(test: Dataset, others: Iterable[Dataset]) -> Flags:
    keys = [input_keys(data) for data in others]
    return np.isin(input_keys(test), np.concatenate(keys) if keys else [])


def copied_from(test: Dataset, trained: Iterable[Dataset]) -> Flags:
    """The test rows that were trained on, unless they are as few as in any traffic."""
    seen = _repeats(test, trained)
    return seen if seen.mean() > _NATURAL_REPEATS else np.zeros_like(seen)


def measure_on_test(network: Network, job: Job[KindParams], test: Dataset) -> Flags:
    """Replace the figures by those on the test rows that the network has not seen. Flags those."""
    seen = copied_from(test, [job.data])
    if job.taught is not None:
        seen |= _repeats(test, [job.data.take(np.flatnonzero(job.taught))])
    if seen.any():
        job.warnings.append(
            f"{seen.sum():,} of the {len(test):,} test rows were trained on or taught too, and so "
            "are left out of the metrics."
        )
    if not seen.all():
        rows = test.take(np.flatnonzero(~seen))
        measured = network.evaluate(rows, network.measuring_options(job))
        if new_labels((row["label"] for row in measured.get("per_label", ())), network.labels):
            # No version may keep a label that only test rows have, or `forget` would miss it.
            measured.pop("confusion", None)
        own = {name: measured[name] for name in network.metric_names if name in measured}
        if own:
            _replace(network, own | summary(measured, "test", len(rows)))
    return ~seen


def _replace(network: Network, figures: Json) -> None:
    """`validation_error` and `validation_loss` belong to the history, and stay unless given."""
    old = network.metrics
    kept = {k: v for k, v in old.items() if k not in _REPLACED or k.startswith("validation_")}
    network.metrics = kept | figures
