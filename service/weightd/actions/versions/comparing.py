"""Versions on the model's test set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.documents import envelope
from weightd.actions.rows.recipes import stored_rows
from weightd.actions.rows.test_set import for_network, no_test_set, read_test_set
from weightd.core.arrays import Longs
from weightd.core.common.classification.evaluation import summary
from weightd.core.comparison import (
    Difference,
    answer_of,
    paired_difference,
    row_losses,
    same_answer,
)
from weightd.core.labels import Relabel
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored, among
from weightd.core.settings import KindOptions
from weightd.core.validation import copied_from
from weightd.engine.row_objects import objects_of
from weightd.engine.training_set import conforming, renamed
from weightd.errors import Conflict
from weightd.formats.roles import NUMBER_COLUMN
from weightd.limits import Limits
from weightd.runtime.cache import Loaded
from weightd.schema import Json
from weightd.store import models, relabels, versions


class Scored(NamedTuple):
    """A network's results for the test rows that it was not taught."""

    rows: Stored
    results: list[Json]

    @classmethod
    def of(cls, network: Network, test: Stored, limits: Limits) -> Scored:
        rows = for_network(test, network, limits)
        results = network.results(rows.data)
        fair = [not result.get("taught") for result in results]
        return cls(rows, results).among(rows.row_numbers[fair])

    def among(self, row_numbers: Longs) -> Scored:
        if not len(places := np.flatnonzero(np.isin(self.rows.row_numbers, row_numbers))):
            raise Conflict(
                "Every test row was taught or trained on, so none is left to measure on."
            )
        (rows,) = among([self.rows], row_numbers)
        return Scored(rows, [self.results[place] for place in places])


def difference(first: Scored, second: Scored) -> Difference | None:
    """On the rows that both have. None if they do not answer in the same way."""
    sides = first.among(second.rows.row_numbers), second.among(first.rows.row_numbers)
    labelled = [side.rows.data.labels is not None for side in sides]
    if labelled[0] != labelled[1]:
        return None
    before, after = (row_losses(side.rows.data, side.results) for side in sides)
    return paired_difference(before, after, labelled[0])


def evaluate_on_test(
    service: Service, name: str, loaded: Loaded, options: KindOptions, with_rows: bool
) -> Json:
    rows = scored_on_test(service, name, loaded).rows
    metrics = loaded.network.evaluate(rows.data, options.deciding())
    for mistake in metrics.get("mistakes", ()):
        mistake[NUMBER_COLUMN] = int(rows.row_numbers[mistake["row"] - 1])
        for key in () if with_rows else ("text", "id", "target", "error"):
            mistake.pop(key, None)
    return envelope(name, loaded) | {"rows": len(rows.data), "measured_on": "test"} | metrics


def compare(
    service: Service, name: str, versions_asked: Sequence[int], limit: int, with_rows: bool
) -> Json:
    """Without `with_rows`, the rows on which the versions differ are only named."""
    with (
        service.cache.reading(name, versions_asked[0]) as one,
        service.cache.reading(name, versions_asked[1]) as other,
    ):
        first, second = (scored_on_test(service, name, loaded) for loaded in (one, other))
        first, second = first.among(second.rows.row_numbers), second.among(first.rows.row_numbers)
        sides = [
            {"version": loaded.head.number, "updates": loaded.state.updates}
            | {"metrics": _figures(loaded.network, scored.rows)}
            for loaded, scored in ((one, first), (other, second))
        ]
    answers = list(zip(*(map(answer_of, side.results) for side in (first, second)), strict=True))
    rules = _missing_relabels(service, name, versions_asked)
    differing = [
        place
        for place, pair in enumerate(answers)
        if not same_answer(*map(renamed, pair, rules, strict=True))
    ]
    shown = among([second.rows], second.rows.row_numbers[differing[:limit]])
    rows = [row for part in shown for row in objects_of(part)]
    found = difference(first, second)
    return {
        "model": name,
        "measured_on": "test",
        "rows": len(answers),
        "versions": sides,
        "difference": found and found._asdict(),
        "differing": len(differing),
        "examples": [
            (row if with_rows else {NUMBER_COLUMN: row[NUMBER_COLUMN]})
            | {"_answers": answers[place]}
            for row, place in zip(rows, differing, strict=False)
        ],
    }


def _figures(network: Network, rows: Stored) -> Json:
    metrics = network.evaluate(rows.data)
    figures = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
    return figures | summary(metrics, "test", len(rows.data))


def scored_on_test(service: Service, name: str, loaded: Loaded) -> Scored:
    """Without the rows that the version was trained on, by the same rule as in its run."""
    model_id, limits = loaded.head.model_id, service.config
    with service.database.read() as connection:
        recipe = versions.get(connection, models.get(connection, name), loaded.head.number).recipe
        if (test := read_test_set(connection, model_id, recipe)) is None:
            raise Conflict(no_test_set(name))
        uploaded = list(stored_rows(connection, model_id, recipe, sources=[]))
    test = for_network(test, loaded.network, limits)
    trained = conforming(among(uploaded, loaded.state.examples), test.data.columns, limits, [])
    copied = copied_from(test.data, (part.data for part in trained))
    return Scored.of(loaded.network, test, limits).among(test.row_numbers[~copied])


def _missing_relabels(
    service: Service, name: str, versions_asked: Sequence[int]
) -> list[list[Relabel]]:
    """For each of two versions, the relabellings that only the other has."""
    with service.database.read() as connection:
        model = models.get(connection, name)
        one, other = (
            set(versions.get(connection, model, n).recipe["relabels"]) for n in versions_asked
        )
        return [relabels.read(connection, list(ids)) for ids in (other - one, one - other)]
