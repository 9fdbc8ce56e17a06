"""What monitoring reads: counts of answers, and the state of models and trainers."""

import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from weightd.actions.context import Service
from weightd.actions.serving.traffic import write_traffic
from weightd.actions.serving.traffic_history import point_of
from weightd.actions.training.heartbeat import BEAT_SECONDS
from weightd.errors import Unavailable
from weightd.schema import Json
from weightd.store import metrics, traffic

_MISSED_BEATS, _TRAFFIC_SECONDS = 3, 600


@dataclass(frozen=True)
class ModelState:
    name: str
    last_success: float | None
    predictions: float = 0
    abstentions: float = 0
    novel: float = 0


@dataclass(frozen=True)
class State:
    models: list[ModelState]
    queued: int
    running: int
    queue_age: float
    trainers: int
    heartbeat_age: float | None
    #: By model: the active version's figures of the last minutes, over all replicas.
    traffic: dict[str, Json]


def count_answers(service: Service, model_id: int, results: list[Json]) -> list[Json]:
    """Passes the results on."""
    abstentions = novel = 0
    for result in results:
        abstentions += "reason" in result
        novel += bool(result.get("novel"))
    amounts = (0, len(results)), (1, abstentions), (2, novel)
    if not service.answer_counts.add(model_id, *amounts):
        with suppress(Unavailable), service.database.read() as connection:
            service.answer_counts.keep_only({model.id for model in metrics.all_models(connection)})
        service.answer_counts.add(model_id, *amounts)
    return results


def read_state(service: Service) -> State:
    write_traffic(service)
    with service.database.read() as connection:
        models = metrics.all_models(connection)
        runs = metrics.open_runs(connection)
        ages = metrics.heartbeat_ages(connection)
        minutes = traffic.of_active_versions(connection, time.time() - _TRAFFIC_SECONDS)
    by_model = groupby(sorted(minutes, key=lambda row: row.name), lambda row: row.name)
    counts, now = service.answer_counts.totals(), time.time()
    queued, oldest = runs.get("queued", (0, now))
    return State(
        [ModelState(model.name, model.succeeded, *counts.get(model.id, ())) for model in models],
        queued=queued,
        running=runs.get("running", (0, now))[0],
        queue_age=max(0, now - oldest),
        trainers=sum(age < _MISSED_BEATS * BEAT_SECONDS for age in ages),
        heartbeat_age=min(ages, default=None),
        traffic={name: point_of(list(own)) for name, own in by_model},
    )
