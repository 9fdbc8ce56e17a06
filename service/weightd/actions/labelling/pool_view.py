"""A pool's index in a web process, with what lessons and the active version make of its rows."""

import threading

import numpy as np

from weightd.actions.context import Service
from weightd.actions.labelling.pool_rows import pool_embeddings, stored_parts
from weightd.actions.labelling.requests import Analysis
from weightd.actions.rows.pool import model_columns
from weightd.actions.rows.recipes import recipe_of, stored_rows
from weightd.core.arrays import Flags, Longs
from weightd.core.dataset import Columns, with_answer
from weightd.core.identity import fingerprints
from weightd.core.network import Network
from weightd.core.online.replay_buffer import joined
from weightd.engine.pool import as_inputs
from weightd.schema import Json
from weightd.store import Connection, Row, analyses, examples

# What a call rates afresh, for each row that it suggests: rows, their characters, and their cells.
_ROWS, _CHARACTERS, _CELLS = 250, 20_000, 200_000
_FEWEST_SUGGESTED = 20


class PoolView:
    """Use it only under `lock`. Places count the rows of the index that are still stored."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._token = ""
        self._removals, self._seen = -1, 0

    def load(self, service: Service, connection: Connection, analysis: Analysis) -> None:
        model = analysis.model
        if analysis.token != self._token:
            self._token = ""
            self._load_index(service, connection, model, analysis.token)
            self._token, self._removals = analysis.token, -1
        if model.removals != self._removals:
            self.taught: Flags = np.zeros(len(self.numbers), np.bool_)
            self._removals, self._seen, self.lessons = model.removals, 0, 0
        recipe: Json = recipe_of(model) | {"uploads": []}
        for part in (
            stored_rows(connection, model.id, recipe, start=self._seen) if len(self.numbers) else ()
        ):
            answered = with_answer(part.data) & (part.row_numbers >= self._seen)
            for own in as_inputs([part], self._columns, service.config):
                self.taught |= np.isin(self.keys, fingerprints(own.data)[answered])
            self._seen, self.lessons = (
                int(part.row_numbers[-1]) + 1,
                self.lessons + int(answered.sum()),
            )

    def _load_index(self, service: Service, connection: Connection, model: Row, token: str) -> None:
        arrays = analyses.read(connection, model.id, token).arrays
        self.numbers: Longs = np.empty(0, np.int64)
        self._columns = model_columns(connection, model) or Columns()
        wanted = arrays.get("numbers", self.numbers)
        if not (
            parts := list(
                as_inputs(stored_parts(connection, model, wanted), self._columns, service.config)
            )
        ):
            return
        data, numbers, _ = joined(parts)
        kept = np.isin(wanted, numbers)
        self.numbers = wanted[kept]
        self.data = data.take(numbers.searchsorted(self.numbers))
        self.keys = fingerprints(self.data)
        self.points, self.reserved, self._captured = (
            arrays[it][kept] for it in ("points", "reserved", "captured")
        )
        self.typical = (np.cumsum(kept) - 1)[arrays["typical"][kept[arrays["typical"]]]]
        self.embeddings = pool_embeddings(service, model.id)
        self._certainty = np.full(len(self.numbers), np.inf)
        self._rated = np.zeros(len(self.numbers), np.int64)
        self._characters = sum(sum(map(len, column)) for column in self.data.texts) / len(self.data)

    def still_stored(self, connection: Connection, model_id: int) -> Flags:
        """Captured rows give way to newer ones."""
        if not self._captured.any():
            return ~self._captured
        oldest = examples.outline(connection, model_id, examples.CAPTURED_SOURCES)[1]
        return ~self._captured | (self.numbers >= oldest)

    def least_certain(self, network: Network, open_rows: Longs, count: int, wanted: int) -> Longs:
        """`count` of the open rows, for `wanted` suggestions.

        Rating every row after each lesson would take too long. So a call rates those that were
        least certain before, and as many that have waited longest.
        """
        share = min(
            _ROWS,
            _CHARACTERS / max(self._characters, 1),
            _CELLS / max(network.features.dense_width, 1),
        )
        half = max(count, int(share * max(wanted, _FEWEST_SUGGESTED)) // 2)
        rated = open_rows[self._rated[open_rows] > 0]
        rows = rated[np.argsort(self._certainty[rated], kind="stable")[:half]]
        others = open_rows[~np.isin(open_rows, rows)]
        oldest = others[np.argsort(self._rated[others], kind="stable")[: 2 * half - len(rows)]]
        rows = np.concatenate([rows, oldest])
        with self.embeddings.in_use():
            self._certainty[rows] = network.certainty(self.data.take(rows))
        self._rated[rows] = self._rated.max() + 1
        return rows[np.argsort(self._certainty[rows], kind="stable")[:count]]
