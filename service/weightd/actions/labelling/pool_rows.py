"""The pool as analyses see it: in the model's input columns, and with stored embeddings."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from weightd.actions.context import Service
from weightd.actions.rows.pool import model_columns, read_pool
from weightd.core.arrays import Flags, Floats2D, Hashes, Longs
from weightd.core.dataset import Columns, Dataset
from weightd.core.features.encoder.embeddings import Embeddings, keys_of
from weightd.core.features.encoder.embeddings import joined as joined_texts
from weightd.core.identity import fingerprints
from weightd.core.online.replay_buffer import Stored, among, joined
from weightd.core.state import State
from weightd.engine.pool import as_inputs
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, examples, models, versions
from weightd.store.snapshots import Outdated

#: The analysis that holds embeddings of the pool's texts.
VECTORS = "vectors"
#: The most different texts that an analysis encodes.
MOST_ENCODED = 10_000


class PoolRows(NamedTuple):
    data: Dataset
    numbers: Longs
    keys: Hashes
    #: Which rows a lesson has answered.
    taught: Flags

    @classmethod
    def read(cls, service: Service, name: str) -> PoolRows | None:
        with service.database.read() as connection:
            model = models.get(connection, name)
            pool, columns = (
                read_pool(connection, model, service.config),
                model_columns(connection, model),
            )
        if columns is None or not (parts := list(as_inputs(pool.parts, columns, service.config))):
            return None
        data, numbers, _ = joined(parts)
        return cls(data, numbers, fingerprints(data), np.isin(numbers, pool.taught))

    def take(self, rows: Longs) -> PoolRows:
        return PoolRows(
            self.data.take(rows), self.numbers[rows], self.keys[rows], self.taught[rows]
        )

    def sampled(self, most: int) -> Flags:
        """The rows of so many different open inputs. Later samples have mostly the same ones."""
        keys = np.unique(self.keys[~self.taught])
        return (
            self.keys <= keys[most - 1] if len(keys) > most else np.ones(len(self.keys), np.bool_)
        )


def pool_signature(connection: Connection, model: Row) -> Json:
    """What decides the pool's rows and their features, but for lessons and captured rows."""
    columns, settings = model_columns(connection, model) or Columns(), model.input
    if model.active_version is not None:
        settings = versions.get(connection, model, model.active_version).summary["input"]
    return {
        "uploads": model.uploads or [],
        "relabels": model.relabels,
        "pooled": [
            batch.id for batch in examples.batches_of(connection, model.id, [examples.POOLED])
        ][-1:],
        "inputs": [columns.texts, columns.numbers, columns.categories],
        "encoder": settings.get("encoder") if columns.texts else None,
    }


def pool_embeddings(service: Service, model_id: int) -> Embeddings:
    def fetch(encoder: str) -> Iterator[tuple[Hashes, Floats2D]]:
        with suppress(Outdated), service.database.read() as connection:
            stored = analyses.find(connection, model_id, VECTORS)
            if stored is not None and stored.signature["encoder"] == encoder:
                arrays = analyses.read(connection, model_id, stored.token).arrays
                yield arrays["keys"], arrays["vectors"]

    return Embeddings(fetch)


def vectors_of(embeddings: Embeddings, data: Dataset) -> Iterator[tuple[Json, State]]:
    """The signature and the content of the analysis `VECTORS`, if these rows were encoded."""
    for encoder, known in embeddings.vectors.items():
        keys = [
            key for key in dict.fromkeys(keys_of(joined_texts(data.texts)).tolist()) if key in known
        ]
        arrays = {
            "keys": np.array(keys, np.uint64),
            "vectors": np.array([known[k] for k in keys], "f"),
        }
        yield {"encoder": encoder}, State({}, arrays)


def stored_parts(connection: Connection, model: Row, numbers: Longs) -> list[Stored]:
    """Those of these rows that are still stored, from the pool, the training set or lessons."""
    if not len(numbers):
        return []
    sources, span = (
        [*examples.POOL_SOURCES, examples.TAUGHT],
        (int(numbers.min()), int(numbers.max()) + 1),
    )
    return list(among(examples.read(connection, model.id, model.uploads, sources, *span), numbers))
