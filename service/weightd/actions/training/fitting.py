"""From a run to the version that it would make. Nothing here writes to the database."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.rows.recipes import stored_rows
from weightd.actions.rows.test_set import for_network, read_test_set
from weightd.actions.training.embeddings import Encoded, stored_embeddings
from weightd.actions.training.search import best_of, trial_job, with_trial
from weightd.actions.versions.creation import NewVersion
from weightd.actions.versions.label_settings import followed
from weightd.core.arrays import Flags, Hashes, Longs
from weightd.core.identity import fingerprints
from weightd.core.jobs import make_job, relabelled_params, resolved_params
from weightd.core.kinds import KINDS
from weightd.core.labels import new_labels, spelling
from weightd.core.network import Epoch, Job, Network
from weightd.core.settings import KindParams
from weightd.core.training import train
from weightd.core.validation import cross_validate, measure_on_test
from weightd.engine.training_set import TrainingRows, assemble, labels_of, without_skipped
from weightd.errors import Invalid, listed
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import Row, examples, models, pool_marks

OnEpoch = Callable[[Epoch], None]


class Fitted(NamedTuple):
    version: NewVersion
    #: What the run reports: the values that were chosen from the data, and any `trials`.
    settings: Json
    rows: int
    #: The numbers of the test rows that it was trained on too.
    seen_test_rows: Longs
    #: Each label's figures, on the rows that the version's metrics are from.
    per_label: list[Json]
    encoded: Encoded


def fit_run(
    service: Service, run: Row, replaced: Row | None, warnings: list[str], on_epoch: OnEpoch
) -> Fitted:
    """Train on the run's recipe, or on that of the version that it replaces."""
    kind, limits, outcome = KINDS[run.kind], service.config, {}
    recipe = run.recipe if replaced is None else replaced.recipe
    seen, skipped = run.end_example, [] if replaced is None else replaced.skipped
    if not run.with_taught:
        seen = 0 if replaced is None else replaced.seen
    if recipe["uploads"] is None:
        if replaced is None:
            raise Invalid("The upload that this run added to was taken back. Send both again.")
        warnings.append(
            f"The rows behind version {replaced.number} are not stored, so its replacement knows "
            "only the taught rows. Activate an earlier version, or import or train it again."
        )
    with service.database.read() as connection:
        stored = list(stored_rows(connection, run.model_id, recipe, end=run.end_example))
        test = read_test_set(connection, run.model_id, recipe)
        model = models.get(connection, run.model)
        defaults = followed(connection, model, recipe)["defaults"]
        drawn_keys = pool_marks.drawn_keys(connection, run.model_id)
    rows = assemble(without_skipped(stored, [*skipped, [seen, examples.END]]), kind, limits)
    warnings += rows.warnings
    job = make_job(
        run.kind,
        rows.data,
        recipe["params"],
        recipe["input"],
        limits,
        taught=rows.taught,
        warnings=warnings,
        defaults=defaults,
    )
    drawn = drawn_rows(rows, drawn_keys)
    job = replace(job, embeddings=stored_embeddings(service, run.model, recipe), drawn=drawn)
    if replaced is not None:
        network, recipe, job = _refit(kind, job, recipe, on_epoch)
    elif trials := run.settings.get("search"):
        network, outcome["trials"] = best_of(
            kind, job, trials, run.settings.get("search_metric"), on_epoch
        )
        best = next(trial["settings"] for trial in outcome["trials"] if trial["best"])
        job, recipe = replace(trial_job(job, best), warnings=warnings), with_trial(recipe, best)
    else:
        network = train(kind, job, on_epoch)
    state, source, repeated = VersionState(network, rows.examples), "run", rows.examples[:0]
    if network.metrics:
        cross_validate(network, job)
    else:
        state.examples, source, seen = rows.examples[:0], "learn", 0
    if test is not None and network.metrics:
        try:
            unseen = measure_on_test(network, job, for_network(test, network, limits).data)
            repeated = test.row_numbers[~unseen]
        except Invalid as error:
            warnings.append(f"The run is not scored on the test set. {error}")
    if unknown := new_labels(job.thresholds or (), network.labels):
        warnings.append(f"`thresholds` names labels that this version lacks: {listed(unknown)}.")
    per_label = network.metrics.pop("per_label", [])
    version = NewVersion(source, state, recipe, seen, skipped, run.id)
    settled = {
        "params": network.params.to_json(),
        "input": network.features.settings.to_json(),
    } | outcome
    encoded = Encoded(rows.examples, rows.data.texts, job.embeddings)
    return Fitted(version, settled, len(rows.data), repeated, per_label, encoded)


def drawn_rows(rows: TrainingRows, keys: Hashes) -> Flags | None:
    if rows.taught is None or not len(keys):
        return None
    drawn = rows.taught.copy()
    drawn[drawn] = np.isin(fingerprints(rows.data.take(np.flatnonzero(drawn))), keys)
    return drawn if drawn.any() else None


def _refit(
    kind: type[Network], job: Job[KindParams], recipe: Json, on_epoch: OnEpoch
) -> tuple[Network, Json, Job[KindParams]]:
    """A model must go on answering, so settings that the remaining rows do not allow give way.

    If taught rows are too few for any run, the network is blank, and has no metrics.
    """
    known = set(map(spelling, labels_of([job.data])))
    own = relabelled_params(
        kind.name, recipe["params"], lambda label: label if spelling(label) in known else None
    )
    refusals = []
    for params in (own, {}) if own else (own,):
        job = replace(job, params=resolved_params(kind.name, params))
        try:
            network = train(kind, job, on_epoch)
        except Invalid as error:
            refusals.append(error)
            continue
        for refusal in refusals:
            job.warnings.append(
                f"The default `params` were used, as the version's failed: {refusal}"
            )
        return network, recipe | {"params": params}, job
    if job.taught is None or not job.taught.all():
        raise refusals[0]
    job = replace(job, params=resolved_params(kind.name, own), taught=None, drawn=None)
    return kind.blank(job), recipe | {"params": own}, job
