"""Listing, searching and downloading the stored examples."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from weightd.actions.context import Service
from weightd.actions.documents import page_document
from weightd.actions.rows.pool import read_pool
from weightd.actions.rows.results import numbered_results
from weightd.core.arrays import Flags, Longs
from weightd.core.common.classification.label_sets import label_sets
from weightd.core.dataset import Dataset
from weightd.core.labels import spelling
from weightd.core.online.replay_buffer import Stored, among
from weightd.core.state import State
from weightd.engine.row_objects import by_number
from weightd.engine.training_set import relabelled
from weightd.errors import Conflict, Invalid
from weightd.formats.roles import NUMBER_COLUMN
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, examples, models, relabels
from weightd.store.paging import Page
from weightd.store.snapshots import Outdated

_RESULT_FILTERS, _NUMBER_FILTERS = ("unit", "cluster", "novel"), ("number", "topic", "guess")
_FILTERS = ("id", "label", "contains", *_RESULT_FILTERS, *_NUMBER_FILTERS)
#: By `source`: whether the uploads count, and which other batches do.
_SOURCES = {
    None: (True, [examples.TAUGHT]),
    examples.UPLOADED: (True, []),
    examples.TAUGHT: (False, [examples.TAUGHT]),
    examples.TEST: (False, [examples.TEST]),
}


def list_examples(service: Service, name: str, options: Json, page: Page) -> Json:
    """The rows that pass every filter, oldest first, as objects that `train` takes again."""
    filters = {key: options[key] for key in _FILTERS if options.get(key) is not None}
    source, token, guesses = options.get("source"), options.get("token"), dict[int, object]()
    with service.database.read() as connection:
        model = models.get(connection, name)
        if "topic" in filters:
            if source not in (None, examples.POOLED):
                raise Invalid("Topics are of the pool, so `topic` takes no other `source`.")
            source, arrays = examples.POOLED, _latest(connection, model, "topics", token).arrays
            filters["topic"] = arrays["numbers"][arrays["topics"] == filters["topic"]]
        if validated := "guess" in filters or options.get("mistakes"):
            found = _latest(connection, model, "validation", token)
            guesses = _guesses(found, filters.get("guess"), options["mistakes"])
            filters["guess"] = list(guesses)
            source = examples.TEST if found.meta["metrics"]["measured_on"] == "test" else source
        if source == examples.POOLED:
            parts = read_pool(connection, model, service.config).open_parts()
        else:
            with_uploads, sources = _SOURCES[source]
            uploads = model.uploads if with_uploads else []
            chosen, rules = (model.id, uploads, sources), relabels.read(connection, model.relabels)
            if not (filters or rules):
                # Only the blocks of this page need to be read.
                row_numbers = examples.numbers_of(connection, model.id, sources, uploads)
                wanted, total = _page_of(row_numbers, options, page)
                span = (int(wanted[0]), int(wanted[-1]) + 1) if len(wanted) else (0, 0)
                rows = _objects(examples.read(connection, *chosen, *span), wanted)
                return page_document("examples", rows, total, page)
            parts = list(relabelled(examples.read(connection, *chosen), rules))
    row_numbers = _passing(service, name, parts, filters)
    if validated:
        row_numbers = np.array(list(guesses), np.int64)[np.isin(list(guesses), row_numbers)]
    wanted, total = _page_of(row_numbers, options, page)
    rows = _objects(parts, wanted)
    if validated:
        rows = [row | {"_guess": guesses[row[NUMBER_COLUMN]]} for row in rows]
    return page_document("examples", rows, total, page)


def _latest(connection: Connection, model: Row, call: str, token: str | None) -> State:
    with suppress(Outdated):
        if found := analyses.find(connection, model.id, call):
            return analyses.read(connection, model.id, token or found.token)
    if token:
        raise Conflict("The rows have since been grouped or measured anew, so this list is gone.")
    raise Conflict(f"Ask for `{call}` first.")


def _guesses(found: State, labels: list[str] | None, mistakes: bool) -> dict[int, object]:
    """By row number, the worst first."""
    guesses, numbers, losses = (
        found.meta["guesses"],
        found.arrays["numbers"],
        found.arrays["losses"],
    )
    wanted = _with_any(guesses, labels) if labels else np.ones(len(guesses), np.bool_)
    places = np.flatnonzero(wanted & (losses > 0) if mistakes else wanted)
    places = places[np.argsort(-losses[places], kind="stable")]
    return {int(numbers[place]): guesses[place] for place in places.tolist()}


def _objects(parts: Iterable[Stored], numbers: Longs) -> list[Json]:
    rows = by_number(among(parts, numbers))
    return [rows[number] for number in numbers.tolist() if number in rows]


def _page_of(row_numbers: Longs, options: Json, page: Page) -> tuple[Longs, int]:
    """The page's example numbers, and how many rows it is drawn from."""
    total = len(row_numbers)
    if (count := options.get("sample")) is not None:
        row_numbers = np.sort(
            np.random.default_rng(options["seed"]).permutation(row_numbers)[:count]
        )
    return row_numbers[page.offset : page.offset + page.limit], total


def _passing(service: Service, name: str, parts: list[Stored], filters: Json) -> Longs:
    kept = [part.row_numbers[_matches(part.data, filters)] for part in parts]
    numbers = np.concatenate([np.empty(0, np.int64), *kept])
    for key in filters.keys() & _NUMBER_FILTERS:
        numbers = numbers[np.isin(numbers, filters[key])]
    if not (wanted := {key: filters[key] for key in filters.keys() & _RESULT_FILTERS}):
        return numbers
    with service.cache.reading(name) as loaded:
        for key in wanted.keys() - loaded.network.Result().fields.keys():
            raise Invalid(f"The rows of a {loaded.network.name} model have no {key}.")
        results = numbered_results(service, name, loaded, among(parts, numbers))
        return np.array([n for n, result in results if wanted.items() <= result.items()], np.int64)


def _with_any(cells: list[Any], names: list[str]) -> Flags:
    wanted = set(map(spelling, names))
    return np.array([not wanted.isdisjoint(map(spelling, own)) for own in label_sets(cells)], bool)


def _matches(data: Dataset, filters: Json) -> Flags:
    flags = np.ones(len(data), np.bool_)
    by_key: Json = {"id": data.ids, "label": data.labels}
    for key in filters.keys() & by_key:
        flags &= _with_any(by_key[key] or [None] * len(data), filters[key])
    if "contains" in filters:
        piece, found = filters["contains"].casefold(), np.zeros(len(data), np.bool_)
        columns: list[Any] = [*data.texts, *data.categories]
        for column in columns:
            found |= [cell is not None and piece in cell.casefold() for cell in column]
        flags &= found
    return flags
