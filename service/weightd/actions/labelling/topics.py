"""`topics`: the groups of the pool's rows, or of the novel ones among them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from weightd.actions.context import Service
from weightd.actions.labelling.pool_rows import (
    MOST_ENCODED,
    PoolRows,
    pool_signature,
    stored_parts,
)
from weightd.actions.labelling.requests import Analysis, Pending, analysed
from weightd.actions.serving.traffic import write_traffic
from weightd.core.dataset import Dataset, inputs_only
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.core.network import Epoch
from weightd.core.state import State
from weightd.engine.answering import stored_results
from weightd.engine.options import kind_options
from weightd.engine.row_objects import by_number
from weightd.engine.topics import novel_topic_count, topics_of
from weightd.runtime.version_state import VersionState
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, versions

TOPICS = "topics"
_MOST_ROWS = 100_000


def list_topics(service: Service, name: str, options: Json) -> Json | Pending:
    def signature(connection: Connection, model: Row, stored: Json | None) -> Json:
        state = {"end": model.next_example, "removals": model.removals, "count": options["count"]}
        if options["novel"]:
            head = versions.head(connection, name)
            state["novel"] = [head.token, head.revision, head.defaults.get("novelty_rate")]
        return pool_signature(connection, model) | state

    write_traffic(service)
    return analysed(service, name, TOPICS, signature, options, partial(_reply, service))


def _reply(service: Service, analysis: Analysis) -> Json:
    model = analysis.model
    with service.database.read() as connection:
        found = analyses.read(connection, model.id, analysis.token).meta
        numbers = np.array([n for topic in found["topics"] for n in topic["typical"]], np.int64)
        parts = stored_parts(connection, model, numbers)
    rows = by_number([part._replace(data=inputs_only(part.data)) for part in parts])
    for topic in found["topics"]:
        topic["examples"] = [rows[number] for number in topic.pop("typical") if number in rows]
    return {"model": model.name, "token": analysis.token} | found


def find_topics(
    service: Service, run: Row, embeddings: Embeddings, on_epoch: Callable[[Epoch], None]
) -> tuple[State, Dataset | None]:
    """Also gives the rows that it looked at."""
    asked, none = run.settings["signature"], np.empty(0, np.int64)
    found = State({"topics": [], "rows": 0, "total": 0}, {"numbers": none, "topics": none})
    if (pool := PoolRows.read(service, run.model)) is None or pool.taught.all():
        return found, None
    sampled = pool.sampled(MOST_ENCODED if asked["encoder"] else _MOST_ROWS)
    rows = looked_at = pool.take(np.flatnonzero(sampled & ~pool.taught))
    found.meta.update(rows=len(rows.data), total=int(np.count_nonzero(~pool.taught)))
    count = asked["count"]
    if "novel" in asked:
        with service.database.read() as connection:
            head = versions.head(connection, run.model)
            network = VersionState.load(connection, head, head.updates).network
        own = kind_options(network, head.defaults, {}).deciding()
        with embeddings.in_use():
            novel = [result["novel"] for result in stored_results(network, rows.data, own)]
        rows = rows.take(np.flatnonzero(novel))
        count = count or novel_topic_count(rows.data)
    if len(rows.data):
        topics, codes = topics_of(
            rows.data, count, asked["encoder"], embeddings, service.config, on_epoch
        )
        found.meta["topics"] = [
            it | {"typical": rows.numbers[it["typical"]].tolist()} for it in topics
        ]
        found.arrays.update(numbers=rows.numbers, topics=codes)
    return found, looked_at.data
