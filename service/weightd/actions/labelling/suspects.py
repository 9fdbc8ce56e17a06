"""`suspects`: stored rows whose label is probably wrong.

A row has been reviewed, and is no suspect, once its input is taught again with any label.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from weightd.actions.context import Service
from weightd.actions.labelling.requests import Analysis, Pending, analysed
from weightd.actions.rows.recipes import recipe_of, stored_rows
from weightd.actions.training.embeddings import stored_embeddings
from weightd.core.arrays import Hashes
from weightd.core.dataset import with_answer
from weightd.core.identity import fingerprints
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.network import Epoch
from weightd.core.online.replay_buffer import among, joined
from weightd.core.state import State
from weightd.core.training import finished
from weightd.engine.row_objects import by_number
from weightd.engine.training_set import assemble, conforming
from weightd.errors import Invalid
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, examples
from weightd.store.snapshots import Outdated

SUSPECTS = "suspects"
_MOST_SUSPECTS = 10_000


def list_suspects(service: Service, name: str, options: Json) -> Json | Pending:
    return analysed(
        service, name, SUSPECTS, _signature, options, partial(_reply, service, options["limit"])
    )


def _signature(connection: Connection, model: Row, stored: Json | None) -> Json:
    """Lessons that only review suspects leave the list good."""
    if "suspects" not in KINDS[model.kind].optional_calls():
        raise Invalid(f"A {model.kind} model cannot check its labels. A perceptron can.")
    signature = recipe_of(model) | {"removals": model.removals}
    if stored is not None and stored == signature | {"end": stored["end"]}:
        if not len(taught := _taught_keys(connection, model, stored["end"])):
            return stored
        with suppress(Outdated):
            found = analyses.find(connection, model.id, SUSPECTS)
            if (
                found
                and np.isin(
                    taught, analyses.read(connection, model.id, found.token).arrays["keys"]
                ).all()
            ):
                return stored
    return signature | {"end": model.next_example}


def _taught_keys(connection: Connection, model: Row, start: int) -> Hashes:
    parts = examples.read(connection, model.id, [], [examples.TAUGHT], start)
    keys = (fingerprints(part.data)[part.row_numbers >= start] for part in parts)
    return np.concatenate([np.empty(0, np.uint64), *keys])


def _reply(service: Service, limit: int, analysis: Analysis) -> Json:
    model = analysis.model
    with service.database.read() as connection:
        found = analyses.read(connection, model.id, analysis.token)
        reviewed = _taught_keys(connection, model, analysis.signature["end"])
        places = np.flatnonzero(~np.isin(found.arrays["keys"], reviewed))
        numbers = found.arrays["numbers"][places[:limit]]
        rows = by_number(list(among(stored_rows(connection, model.id, recipe_of(model)), numbers)))
    pairs = zip(numbers.tolist(), places.tolist(), strict=False)
    suspects = [
        rows[n] | {"_guess": found.meta["guesses"][place]} for n, place in pairs if n in rows
    ]
    return {"model": model.name, "total": len(places), "suspects": suspects}


def find_suspects(service: Service, run: Row, on_epoch: Callable[[Epoch], None]) -> State:
    recipe, kind, limits = run.recipe, KINDS[run.kind], service.config
    with service.database.read() as connection:
        end = run.settings["signature"]["end"]
        stored = list(stored_rows(connection, run.model_id, recipe, end=end))
    if not any(with_answer(part.data).any() for part in stored):
        return State(
            {"guesses": []}, {"numbers": np.empty(0, np.int64), "keys": np.empty(0, np.uint64)}
        )
    rows = assemble(stored, kind, limits)
    job = make_job(run.kind, rows.data, recipe["params"], recipe["input"], limits)
    kind.check(job := replace(job, embeddings=stored_embeddings(service, run.model, recipe)))
    found = finished(kind.suspects(job), on_epoch)
    keys = fingerprints(rows.data.take(found.rows))
    every, _, taught = joined(list(conforming(stored, rows.data.columns, limits, [])))
    answered = with_answer(every)
    inputs, taught = fingerprints(every)[answered], taught[answered]
    taught[np.unique(inputs, return_index=True)[1]] = False
    kept = np.flatnonzero(~np.isin(keys, inputs[taught]))[:_MOST_SUSPECTS]
    arrays = {"numbers": rows.examples[found.rows[kept]], "keys": keys[kept]}
    return State({"guesses": [found.guesses[place] for place in kept.tolist()]}, arrays)
