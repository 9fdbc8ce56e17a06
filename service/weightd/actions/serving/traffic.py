"""Counting the rows that versions answer, and keeping some of their inputs under `capture`."""

import logging
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache, partial
from itertools import groupby

import numpy as np
import orjson

from weightd.actions.context import Service
from weightd.core.dataset import Dataset, concatenate, inputs_only
from weightd.core.identity import input_keys
from weightd.core.labelling.drift import DriftCounts
from weightd.core.labels import spelling
from weightd.core.online.replay_buffer import Stored
from weightd.errors import NotFound, Unavailable
from weightd.runtime.cache import Loaded
from weightd.runtime.traffic import Answered, Pending
from weightd.schema import Json
from weightd.store import Connection, Row, examples, models, traffic, versions

log = logging.getLogger(__name__)

_UNSURE, _SAMPLED_SHARE = 0.6, 0.02
# What a process holds between two writes.
_MOST_NOVELTIES, _MOST_CAPTURED = 200_000, 10_000
_MOST_LABELS, _HIGHEST_NOVELTY, _DAY = 100, 10.0, 86_400


def observe(service: Service, loaded: Loaded, data: Dataset, results: list[Json]) -> None:
    head, buffer = loaded.head, service.traffic
    if not (service.config.traffic_days or head.capture_json):
        return
    with buffer.lock:
        if (own := buffer.pending.get(key := (head.model_id, head.number))) is None:
            if not buffer.pending:
                buffer.write_soon(partial(_write, service))
            own = buffer.pending[key] = Answered(loaded.network.novelty_scale.ordinary)
        _count(own, results)
        if own.removals != head.removals:
            own.captured, own.captured_rows, own.removals = [], 0, head.removals
        if head.capture_json and own.captured_rows < (most := _most_captured(head.capture_json)):
            _capture(own, data, results, most)


def write_traffic(service: Service) -> None:
    service.traffic.write_now(partial(_write, service))


def _count(own: Answered, results: list[Json]) -> None:
    sums, labels = own.sums, own.labels
    sums["rows"] += len(results)
    for result in results:
        if (label := result.get("label")) is not None:
            # A dictionary takes True for 1.
            labels[label if type(label) is str else spelling(label)] += 1
        elif listed := result.get("labels"):
            labels.update(map(spelling, listed))
        if (probability := _probability(result)) is not None:
            own.probability += probability
            sums["rated"] += 1
        if result["novel"]:
            sums["novel"] += 1
        if "reason" in result:
            sums["unanswered"] += 1
    if len(own.novelties) < _MOST_NOVELTIES:
        own.novelties += [result["novelty"] for result in results]


def _probability(result: Json) -> float | None:
    """Of the answer, or of the likeliest of a list of labels."""
    if (found := result.get("probability", result.get("share"))) is None and result.get("top"):
        found = result["top"][0]["probability"]
    return None if found is None else float(found)


@lru_cache(maxsize=256)
def _most_captured(capture_json: str) -> int:
    return min(int(orjson.loads(capture_json)["max_rows"]), _MOST_CAPTURED)


def _capture(own: Answered, data: Dataset, results: list[Json], most: int) -> None:
    rows: dict[str, list[int]] = {}
    for row, result in enumerate(results):
        if result.get("taught"):
            continue
        # The draw comes first, or the random rows would lack the hard ones.
        if random.random() < _SAMPLED_SHARE:
            rows.setdefault(examples.SAMPLED, []).append(row)
        elif result["novel"] or "reason" in result or (_probability(result) or 1) < _UNSURE:
            rows.setdefault(examples.CAPTURED, []).append(row)
        else:
            continue
        own.captured_rows += 1
        if own.captured_rows == most:
            break
    own.captured += [(source, data.take(np.array(places))) for source, places in rows.items()]


def _write(service: Service, pending: Pending) -> None:
    """Counts are not worth an error, so those that cannot be written are dropped."""
    try:
        for (model_id, version), own in pending.items():
            with suppress(NotFound), service.database.write() as connection:
                model = models.lock(connection, model_id)
                if days := service.config.traffic_days:
                    _write_counts(connection, model, version, own, days)
                if model.capture and own.captured and own.removals == model.removals:
                    _write_captured(connection, model, own)
    except Unavailable as error:
        log.warning("Some traffic is not counted: %s", error.__cause__)


def _write_counts(
    connection: Connection, model: Row, version: int, own: Answered, days: float
) -> None:
    now, novelties = time.time(), np.array(own.novelties)
    known = set(map(spelling, versions.labels(connection, model.id, version)))
    labels = Counter(
        {
            name: rows
            for label, rows in own.labels.items()
            if (name := spelling(str(label))) in known
        }
    )
    novelty = float(novelties.clip(0, _HIGHEST_NOVELTY).mean()) * own.sums["rows"]
    added = dict(own.sums) | {"probability": own.probability, "novelty": novelty}
    for seconds in (traffic.MINUTE, traffic.HOUR):
        last = traffic.latest(connection, model.id, seconds, version)
        # Another replica's clock may be ahead.
        start = max(int(now) // seconds * seconds, last.start if last else 0)
        drift = DriftCounts(**last.sums["drift"]) if last else DriftCounts()
        if last and last.start == start:
            sums, counted = last.sums, labels + Counter(last.labels)
        else:
            sums, counted, drift = {}, labels, drift.continued()
            kept = _DAY * (days if seconds == traffic.HOUR else min(days, 1))
            traffic.expire(
                connection, model.id, seconds, (now - kept) // traffic.HOUR * traffic.HOUR
            )
        sums |= {name: sums.get(name, 0) + amount for name, amount in added.items()}
        sums["drift"] = asdict(drift.added(novelties, own.ordinary))
        place = {"model_id": model.id, "seconds": seconds, "start": start, "version": version}
        traffic.write(connection, place, sums, dict(counted.most_common(_MOST_LABELS)))


def _write_captured(connection: Connection, model: Row, own: Answered) -> None:
    for source, parts in groupby(sorted(own.captured, key=lambda it: it[0]), lambda it: it[0]):
        data = inputs_only(concatenate([data for _, data in parts]))
        if source == examples.CAPTURED and not data.ids:
            # A probe that repeats one input must not push all others out.
            data = data.take(np.sort(np.unique(input_keys(data), return_index=True)[1]))
        rows = Stored(data, models.take_numbers(connection, model, len(data)), taught=False)
        examples.add(connection, model.id, source, [rows], {})
    examples.keep_newest(connection, model.id, examples.CAPTURED_SOURCES, model.capture["max_rows"])
