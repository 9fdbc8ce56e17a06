"""`validation`: the active version's answers to rows that it has not learned, and their metrics.

Those rows are the test set. Without one, each stored row is answered by a network that was trained
on the other folds.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from weightd.actions.context import Service
from weightd.actions.labelling.requests import Analysis, Pending, analysed
from weightd.actions.rows.recipes import stored_rows
from weightd.actions.training.embeddings import stored_embeddings
from weightd.actions.training.fitting import drawn_rows
from weightd.actions.versions.comparing import scored_on_test
from weightd.core.dataset import with_answer
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.labels import distinct_labels
from weightd.core.network import Epoch, Network
from weightd.core.online.replay_buffer import Stored
from weightd.core.state import State
from weightd.core.validation import fold_networks, folded
from weightd.engine.training_set import assemble, labels_of
from weightd.engine.validation import validated
from weightd.errors import Conflict
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, examples, models, pool_marks, versions

VALIDATION = "validation"


def read_validation(service: Service, name: str, options: Json) -> Json | Pending:
    return analysed(service, name, VALIDATION, _signature, options, partial(_reply, service))


def _signature(connection: Connection, model: Row, _: Json | None) -> Json:
    head = versions.head(connection, model.name)
    summary = versions.get(connection, model, head.number).summary
    if not (summary["labels"] or summary["columns"]["targets"]):
        raise Conflict("The model has neither labels nor targets to be measured by.")
    return {
        "version": [head.number, head.updates],
        "removals": model.removals,
        "thresholds": model.defaults.get("thresholds"),
    }


def _reply(service: Service, analysis: Analysis) -> Json:
    with service.database.read() as connection:
        metrics: Json = analyses.read(connection, analysis.model.id, analysis.token).meta["metrics"]
    version, updates = analysis.signature["version"]
    head = {"model": analysis.model.name, "version": version, "updates": updates}
    return head | {"token": analysis.token} | metrics


def validate(service: Service, run: Row, on_epoch: Callable[[Epoch], None]) -> State:
    asked = run.settings["signature"]
    with service.database.read() as connection:
        model = models.get(connection, run.model)
        recipe = versions.get(connection, model, asked["version"][0]).recipe
        has_test_set = examples.outline(connection, model.id, [examples.TEST])[0]
    embeddings = stored_embeddings(service, run.model, recipe)
    with embeddings.in_use():
        if has_test_set:
            with service.cache.reading(run.model, asked["version"][0]) as loaded:
                pairs = [(loaded.network, scored_on_test(service, run.model, loaded).rows)]
                return validated(pairs, loaded.network.labels, asked["thresholds"], "test")
        with service.database.read() as connection:
            stored = list(stored_rows(connection, model.id, recipe))
            drawn = pool_marks.drawn_keys(connection, model.id)
        if not any(with_answer(part.data).any() for part in stored):
            raise Conflict("The model has no stored rows to be measured on. Give it a test set.")
        rows = assemble(stored, KINDS[run.kind], service.config)
        settings = recipe["params"], recipe["input"], service.config
        job = make_job(run.kind, rows.data, *settings, taught=rows.taught)
        job = replace(job, embeddings=embeddings, drawn=drawn_rows(rows, drawn))
        if not (split := folded(job, labels := distinct_labels(labels_of([rows.data])))).folds:
            raise Conflict("The model has too few different rows to be measured on.")
        folds: Iterable[tuple[Network, Stored]] = (
            (network, Stored(rows.data.take(places), rows.examples[places], taught=False))
            for network, places in fold_networks(KINDS[run.kind], job, split, on_epoch)
        )
        return validated(folds, labels, asked["thresholds"], split.measured_on)
