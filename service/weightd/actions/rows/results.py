"""The active version's results for stored rows. They are no traffic, and are not counted."""

from collections.abc import Iterable, Iterator
from heapq import nlargest

import numpy as np

from weightd.actions.context import Service
from weightd.actions.documents import envelope
from weightd.actions.rows.recipes import recipe_of, stored_rows
from weightd.actions.training.embeddings import stored_embeddings
from weightd.core.online.replay_buffer import Stored
from weightd.engine.answering import stored_results
from weightd.engine.options import kind_options
from weightd.engine.pool import as_inputs
from weightd.formats.roles import NUMBER_COLUMN
from weightd.runtime.cache import Loaded
from weightd.schema import Json
from weightd.store import models

_MOST_NOVEL = 500


def numbered_results(
    service: Service, name: str, loaded: Loaded, parts: Iterable[Stored]
) -> Iterator[tuple[int, Json]]:
    """Without the rows that do not fit the version's columns."""
    network = loaded.network
    own = kind_options(network, loaded.head.defaults, {}).deciding()
    embeddings = stored_embeddings(service, name, {"uploads": None})
    for data, numbers, _ in as_inputs(parts, network.features.columns, service.config):
        with embeddings.in_use():
            results = list(stored_results(network, data, own))
        yield from zip(numbers.tolist(), results, strict=True)


def sample_results(service: Service, name: str, sample: int) -> Json:
    """Of a random sample, and of the most novel rows, which a sample would miss."""
    with service.database.read() as connection:
        model = models.get(connection, name)
        parts = list(stored_rows(connection, model.id, recipe_of(model)))
    numbers = np.concatenate([np.empty(0, np.int64), *(part.row_numbers for part in parts)])
    drawn = set(np.random.default_rng(0).permutation(numbers)[:sample].tolist())
    kept, novel = dict[int, Json](), list[tuple[int, Json]]()
    with service.cache.reading(name) as loaded:
        head = envelope(name, loaded)
        for number, result in numbered_results(service, name, loaded, parts):
            if number in drawn:
                kept[number] = result
            if result["novel"]:
                novel.append((number, result))
    kept.update(nlargest(_MOST_NOVEL, novel, key=lambda pair: pair[1]["novelty"]))
    results = [
        {NUMBER_COLUMN: number, "_answer": answer} | kept[number]
        for part in parts
        for number, answer in zip(part.row_numbers.tolist(), _answers(part), strict=True)
        if number in kept
    ]
    return head | {"total": len(numbers), "novel": len(novel), "results": results}


def _answers(part: Stored) -> list[object]:
    """Each row's stored label, or else its first target."""
    data = part.data
    if data.labels is None and data.targets is not None:
        return list(data.targets.reshape(len(data), -1)[:, 0].tolist())
    return list(data.labels or [None] * len(data))
