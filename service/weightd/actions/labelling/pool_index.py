"""The index of a pool: a sample of its different inputs, with their layout."""

from dataclasses import replace

import numpy as np

from weightd.actions.context import Service
from weightd.actions.labelling.pool_rows import MOST_ENCODED, PoolRows, pool_signature
from weightd.core.dataset import Dataset
from weightd.core.features.encoder.embeddings import Embeddings
from weightd.core.jobs import make_job
from weightd.core.labelling.selection import Layout
from weightd.core.state import State
from weightd.schema import Json
from weightd.store import Connection, Row, examples

INDEX = "index"
_MOST_ROWS, _LESSONS_A_SAMPLE = 15_000, 2500
# One input in so many is kept for random suggestions, so that the hard ones are still among them.
_RESERVED = 12


def index_signature(connection: Connection, model: Row, stored: Json | None) -> Json:
    """Captured rows come all the time, so they count once they are a tenth of the open rows."""
    end, lessons = model.next_example, examples.outline(connection, model.id, [examples.TAUGHT])[0]
    if stored is not None:
        pooled = examples.outline(connection, model.id, examples.POOL_SOURCES)[0]
        newer = examples.outline(connection, model.id, examples.CAPTURED_SOURCES, stored["end"])[0]
        if newer <= min(max(pooled - lessons, 0), _MOST_ROWS) / 10:
            end = stored["end"]
    return pool_signature(connection, model) | {"end": end, "samples": lessons // _LESSONS_A_SAMPLE}


def build_index(service: Service, run: Row, embeddings: Embeddings) -> tuple[State, Dataset | None]:
    """Also gives its rows. It keeps those that lessons answered, as `undo` may bring them back."""
    if (rows := PoolRows.read(service, run.model)) is None:
        return State({}, {}), None
    encoder = run.settings["signature"]["encoder"]
    chosen = np.flatnonzero(rows.sampled(MOST_ENCODED if encoder else _MOST_ROWS))
    rows = rows.take(np.sort(chosen[np.unique(rows.keys[chosen], return_index=True)[1]]))
    job = make_job(run.kind, rows.data, {}, {"encoder": encoder}, service.config)
    with embeddings.in_use():
        layout = Layout.of(replace(job, embeddings=embeddings))
    with service.database.read() as connection:
        captured, sampled = (
            examples.numbers_of(connection, run.model_id, [it]) for it in examples.CAPTURED_SOURCES
        )
    numbers, keys = rows.numbers[layout.rows], rows.keys[layout.rows]
    reserved = (keys % np.uint64(_RESERVED) == 0) & ~np.isin(numbers, captured)
    arrays = {
        "numbers": numbers,
        "points": layout.points,
        "typical": layout.typical,
        "reserved": reserved | np.isin(numbers, sampled),
        "captured": np.isin(numbers, captured) | np.isin(numbers, sampled),
    }
    return State({}, arrays), rows.data
