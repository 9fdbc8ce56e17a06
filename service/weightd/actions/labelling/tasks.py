"""A trainer's work on a run that analyses a model's rows."""

from collections.abc import Callable

from weightd.actions.context import Service
from weightd.actions.labelling.pool_index import INDEX, build_index
from weightd.actions.labelling.pool_rows import VECTORS, pool_embeddings, vectors_of
from weightd.actions.labelling.suspects import SUSPECTS, find_suspects
from weightd.actions.labelling.topics import find_topics
from weightd.actions.labelling.validation import VALIDATION, validate
from weightd.actions.training.embeddings import Holding
from weightd.core.network import Epoch
from weightd.core.threads import one_blas_thread
from weightd.store import Row, analyses, runs


def analyse(
    service: Service, run: Row, holding: Holding, on_epoch: Callable[[Epoch], None]
) -> None:
    name, embeddings = run.settings["analysis"], pool_embeddings(service, run.model_id)
    with one_blas_thread():
        if name == SUSPECTS:
            found, rows = find_suspects(service, run, on_epoch), None
        elif name == VALIDATION:
            found, rows = validate(service, run, on_epoch), None
        elif name == INDEX:
            found, rows = build_index(service, run, embeddings)
        else:
            found, rows = find_topics(service, run, embeddings, on_epoch)
    for signature, vectors in vectors_of(embeddings, rows) if rows else ():
        with holding() as (connection, _):
            analyses.write(connection, run, VECTORS, signature, vectors)
    with holding() as (connection, _):
        analyses.write(connection, run, name, run.settings["signature"], found)
        runs.end(connection, run.id, "succeeded", progress=1.0)
