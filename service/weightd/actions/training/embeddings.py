"""Stored vectors, so that each of a model's rows is encoded once and not in every run."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.core.arrays import Floats2D, Hashes, Longs
from weightd.core.features.encoder.embeddings import Embeddings, joined, keys_of
from weightd.schema import Json
from weightd.store import Connection, Row, embeddings, models, versions

#: A transaction with the locked model, which happens only while the trainer holds the run.
Holding = Callable[[], AbstractContextManager[tuple[Connection, Row]]]
_BLOCKS_AT_ONCE, _ROWS_AT_ONCE = 256, 4096


def stored_embeddings(service: Service, name: str, recipe: Json) -> Embeddings:
    """With those of the active version's uploads, whose texts a new upload often repeats."""

    def fetch(encoder: str) -> Iterator[tuple[Hashes, Floats2D]]:
        with service.database.read() as connection:
            uploads, model = list(recipe["uploads"] or ()), models.get(connection, name)
            if model.active_version is not None:
                uploads += (
                    versions.get(connection, model, model.active_version).recipe["uploads"] or ()
                )
            yield from embeddings.read(connection, model.id, encoder, uploads)

    return Embeddings(fetch)


class Encoded(NamedTuple):
    """A run's rows, by their rising numbers and their texts, and the vectors that it has."""

    examples: Longs
    texts: list[list[str]]
    found: Embeddings

    def save(self, holding: Holding) -> None:
        """In short transactions."""
        for encoder in self.found.vectors:
            start: int | None = int(self.examples[0])
            while start is not None:
                with holding() as (connection, model):
                    start = self._save_some(connection, model.id, encoder, start)

    def _save_some(
        self, connection: Connection, model_id: int, encoder: str, start: int
    ) -> int | None:
        """Gives the example at which to go on."""
        known, saved = self.found.vectors[encoder], 0
        blocks = embeddings.blocks_without(connection, model_id, encoder, start, _BLOCKS_AT_ONCE)
        for block_id, first, size in blocks:
            rows = slice(*self.examples.searchsorted([first, first + size]))
            keys = keys_of(joined([column[rows] for column in self.texts])).tolist()
            if keys := [key for key in keys if key in known]:
                vectors = np.array([known[key] for key in keys], np.float32)
                embeddings.add(connection, block_id, encoder, np.array(keys, np.uint64), vectors)
            if (saved := saved + len(keys)) >= _ROWS_AT_ONCE:
                return first + size
        return sum(blocks[-1][1:]) if len(blocks) == _BLOCKS_AT_ONCE else None
