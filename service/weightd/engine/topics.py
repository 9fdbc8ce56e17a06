"""The topics of some rows, as the units of a Gaussian ART network."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from weightd.core.arrays import Ints
from weightd.core.dataset import Dataset
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.core.identity import fingerprints
from weightd.core.jobs import make_job
from weightd.core.kinds import KINDS
from weightd.core.network import Epoch
from weightd.core.training import train
from weightd.engine.answering import stored_results
from weightd.limits import Limits
from weightd.schema import Json

_TERMS = 10
_ROWS_A_NOVEL_TOPIC, _FEWEST_NOVEL_TOPICS, _MOST_NOVEL_TOPICS = 8, 6, 30


def novel_topic_count(data: Dataset) -> int | None:
    """Most novel texts are stray ones. In many groups they part, while a new topic stays whole."""
    count = min(len(data) // _ROWS_A_NOVEL_TOPIC, _MOST_NOVEL_TOPICS)
    return count if data.texts and count >= _FEWEST_NOVEL_TOPICS else None


def topics_of(
    data: Dataset,
    count: int | None,
    encoder: str | None,
    embeddings: Embeddings,
    limits: Limits,
    on_epoch: Callable[[Epoch], object],
) -> tuple[list[Json], Ints]:
    """The topics, largest first, with the places of their `typical` rows; and each row's topic."""
    params = {"variant": "gaussian", "units": count and min(count, len(data))}
    job = make_job("art", data, params, {"encoder": encoder}, limits)
    network = train(KINDS["art"], replace(job, embeddings=embeddings), on_epoch)
    with embeddings.in_use():
        winners = (result["unit"] for result in stored_results(network, data))
        units = np.array([-1 if unit is None else unit for unit in winners])
    sizes = np.bincount(units + 1, minlength=network.unit_count + 1)[1:]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    described = network.describe_clusters(range(network.unit_count), _TERMS)
    places = {key: place for place, key in reversed(list(enumerate(fingerprints(data).tolist())))}
    topics = []
    for topic, unit in enumerate(order.tolist()):
        own = {key: described[unit][key] for key in ("terms", "profile") if key in described[unit]}
        columns = [
            {"term": it["feature"], "weight": it["difference"]} for it in own.get("profile", ())
        ]
        typical = [places[key] for key in network.typical_keys(unit).tolist()]
        topics.append(
            {"topic": topic, "size": int(sizes[unit]), "terms": columns, "typical": typical} | own
        )
    numbering = np.full(network.unit_count + 1, -1, np.int32)
    numbering[order] = np.arange(len(order))
    return topics, numbering[units]
