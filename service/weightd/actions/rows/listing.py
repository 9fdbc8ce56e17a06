"""Listing, searching and downloading the stored examples."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from weightd.actions.context import Service
from weightd.actions.documents import page_document
from weightd.actions.rows.pool import read_pool
from weightd.actions.training.embeddings import stored_embeddings
from weightd.core.arrays import Flags, Longs
from weightd.core.common.classification.label_sets import label_sets
from weightd.core.dataset import Dataset
from weightd.core.labels import spelling
from weightd.core.network import Network
from weightd.core.online.replay_buffer import Stored, among
from weightd.engine.reading import conformed
from weightd.engine.row_objects import objects_of
from weightd.engine.training_set import relabelled
from weightd.errors import Conflict, Invalid
from weightd.limits import Limits
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, examples, models, relabels
from weightd.store.paging import Page
from weightd.store.snapshots import Outdated

_CELL_FILTERS, _WINNER_FILTERS = ("id", "label", "contains"), ("unit", "cluster")
#: By `source`: whether the uploads count, and which other batches do.
_SOURCES = {
    None: (True, [examples.TAUGHT]),
    examples.UPLOADED: (True, []),
    examples.TAUGHT: (False, [examples.TAUGHT]),
    examples.TEST: (False, [examples.TEST]),
}


def list_examples(service: Service, name: str, options: Json, page: Page) -> Json:
    """The rows that pass every filter, oldest first, as objects that `train` takes again."""
    filters = {
        key: options[key] for key in _CELL_FILTERS + _WINNER_FILTERS if options.get(key) is not None
    }
    source, topic = options.get("source"), options.get("topic")
    if topic is not None and source not in (None, examples.POOLED):
        raise Invalid("Topics are of the pool, so `topic` takes no other `source`.")
    with service.database.read() as connection:
        model = models.get(connection, name)
        if source == examples.POOLED or topic is not None:
            parts = read_pool(connection, model, service.config).open_parts()
            if topic is not None:
                parts = list(among(parts, rows_of_topic(connection, model, topic)))
        else:
            with_uploads, sources = _SOURCES[source]
            uploads = model.uploads if with_uploads else []
            chosen, rules = (model.id, uploads, sources), relabels.read(connection, model.relabels)
            if not (filters or rules):
                # Only the blocks of this page need to be read.
                row_numbers = examples.numbers_of(connection, model.id, sources, uploads)
                wanted, total = _page_of(row_numbers, options, page)
                span = (int(wanted[0]), int(wanted[-1]) + 1) if len(wanted) else (0, 0)
                return _document(
                    among(examples.read(connection, *chosen, *span), wanted), total, page
                )
            parts = list(relabelled(examples.read(connection, *chosen), rules))
    parts = list(_filtered(service, name, parts, filters))
    row_numbers = np.concatenate([np.empty(0, np.int64), *(part.row_numbers for part in parts)])
    wanted, total = _page_of(row_numbers, options, page)
    return _document(among(parts, wanted), total, page)


def rows_of_topic(connection: Connection, model: Row, topic: int) -> Longs:
    if (found := analyses.find(connection, model.id, "topics")) is None:
        raise Conflict("There are no topics yet. Ask for `topics` first.")
    try:
        arrays = analyses.read(connection, model.id, found.token).arrays
    except Outdated:
        raise Conflict("The topics have just changed. Ask for them again.") from None
    return np.asarray(arrays["numbers"][arrays["topics"] == topic])


def _document(parts: Iterable[Stored], total: int, page: Page) -> Json:
    return page_document(
        "examples", [row for part in parts for row in objects_of(part)], total, page
    )


def _page_of(row_numbers: Longs, options: Json, page: Page) -> tuple[Longs, int]:
    """The page's example numbers, and how many rows it is drawn from."""
    total = len(row_numbers)
    if (count := options.get("sample")) is not None:
        row_numbers = np.sort(
            np.random.default_rng(options["seed"]).permutation(row_numbers)[:count]
        )
    return row_numbers[page.offset : page.offset + page.limit], total


def _filtered(service: Service, name: str, parts: list[Stored], filters: Json) -> Iterator[Stored]:
    parts = [
        own
        for part in parts
        for own in among([part], part.row_numbers[_matches(part.data, filters)])
    ]
    if not (wanted := {key: filters[key] for key in _WINNER_FILTERS if key in filters}):
        yield from parts
        return
    with service.cache.reading(name) as loaded:
        network = loaded.network
        for key in wanted.keys() - network.Result().fields.keys():
            raise Invalid(f"The rows of a {network.name} model have no {key}.")
        with stored_embeddings(service, name, {"uploads": None}).in_use():
            wins = [_wins(network, part.data, wanted, service.config) for part in parts]
    for part, own in zip(parts, wins, strict=True):
        yield from among([part], part.row_numbers[own])


def _matches(data: Dataset, filters: Json) -> Flags:
    flags, gaps = np.ones(len(data), np.bool_), [None] * len(data)
    by_key: Json = {"id": data.ids, "label": data.labels}
    for key, cells in by_key.items():
        if key in filters:
            wanted = set(map(spelling, filters[key]))
            spelled = (map(spelling, own) for own in label_sets(cells or gaps))
            flags &= [not wanted.isdisjoint(own) for own in spelled]
    if "contains" in filters:
        piece, found = filters["contains"].casefold(), np.zeros(len(data), np.bool_)
        columns: list[Any] = [*data.texts, *data.categories]
        for column in columns:
            found |= [cell is not None and piece in cell.casefold() for cell in column]
        flags &= found
    return flags


def _wins(network: Network, data: Dataset, wanted: Json, limits: Limits) -> Flags:
    try:
        data = conformed(data, network.features.columns, limits)
    except Invalid:
        return np.zeros(len(data), np.bool_)
    results = network.winner(data, network.Options.defaults())
    return np.array([wanted.items() <= result.items() for result in results])
