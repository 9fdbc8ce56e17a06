"""Finding the rows that `forget` erases."""

from collections.abc import Iterator

import numpy as np

from weightd.actions.rows.pool import model_columns
from weightd.actions.rows.twins import Twins
from weightd.core.arrays import Flags, Hashes, Longs
from weightd.core.labels import Label, spelling
from weightd.core.online.replay_buffer import Stored, among
from weightd.engine.pool import without_answer
from weightd.errors import NotFound, listed
from weightd.limits import Limits
from weightd.schema import Json
from weightd.store import (
    Connection,
    Row,
    examples,
    relabels,
)


class FoundRows:
    """The stored rows that have some ids or numbers, and their twins in or from the pool."""

    def __init__(self, ids: list[Label], row_numbers: list[int], limits: Limits) -> None:
        self._ids, self._numbers = {spelling(id): id for id in ids}, np.array(row_numbers, np.int64)
        self._start, self._limits = 0, limits
        #: Each with its source.
        self._found: list[tuple[str, Stored]] = []
        self.keys: Hashes = np.empty(0, np.uint64)
        self._hidden = 0

    @property
    def parts(self) -> list[Stored]:
        return sorted((part for _, part in self._found), key=lambda part: part.row_numbers[0])

    def numbers_from(self, *sources: str) -> list[int]:
        return [n for own, part in self._found if own in sources for n in part.row_numbers.tolist()]

    def search(self, connection: Connection, model: Row) -> None:
        """Look at the blocks that have come since the last search."""
        start, columns = self._start, model_columns(connection, model)
        for source, block in examples.every_block(connection, model.id, start):
            wanted = np.isin(block.row_numbers, self._numbers)
            if self._ids and block.data.ids:
                wanted |= [id is not None and spelling(id) in self._ids for id in block.data.ids]
            self._add(source, block, wanted)
            self._start = int(block.row_numbers[-1]) + 1
        if columns is None or not self._found:
            return
        self.keys = Twins(self.parts, columns, self._limits).keys
        rules = relabels.read(connection, model.relabels)

        def sides(source: str, part: Stored) -> Iterator[tuple[bool, Stored]]:
            """Its rows of the pool, and its labelled ones."""
            unlabelled = without_answer(part, rules) | (source in examples.POOL_SOURCES)
            for side in (True, False) if source != examples.TEST else ():
                yield from (
                    (side, it) for it in among([part], part.row_numbers[unlabelled == side])
                )

        def found(side: bool) -> list[Stored]:
            return [it for pair in self._found for own, it in sides(*pair) if own == side]

        twins = {side: Twins(found(not side), columns, self._limits) for side in (True, False)}
        named = self.row_numbers()
        for source, block in examples.every_block(connection, model.id, start):
            for side, part in sides(source, block):
                self._add(source, part, twins[side].among(part) & ~np.isin(part.row_numbers, named))
        labelled = Twins(found(False), columns, self._limits)
        self._hidden = sum(int(labelled.among(part).sum()) for part in found(True))

    def same_input(self, connection: Connection, model: Row) -> list[int]:
        """The numbers of other rows with the input of any, such as their corrections."""
        if (columns := model_columns(connection, model)) is None:
            return []
        twins = Twins(self.parts, columns, self._limits)
        blocks = (block for _, block in examples.every_block(connection, model.id, 0))
        numbers = np.concatenate([block.row_numbers[twins.among(block)] for block in blocks])
        return list(np.setdiff1d(numbers, self.row_numbers()).tolist())

    def _add(self, source: str, block: Stored, wanted: Flags) -> None:
        self._found += [(source, part) for part in among([block], block.row_numbers[wanted])]

    def row_numbers(self) -> Longs:
        found = [np.empty(0, np.int64), *(part.row_numbers for part in self.parts)]
        return np.sort(np.concatenate(found))

    def report(self, name: str) -> Json:
        if not self.parts:
            asked = {"ids": list(self._ids.values()), "numbers": self._numbers.tolist()}
            named = " or ".join(f"the {key} {listed(them)}" for key, them in asked.items() if them)
            raise NotFound(f"The model {name!r} has no example with {named}.")
        ids = {spelling(id) for part in self.parts for id in part.data.ids or () if id is not None}
        return {
            "model": name,
            "forgotten": len(self.row_numbers()) - self._hidden,
            "unknown_ids": [id for spelled, id in self._ids.items() if spelled not in ids],
            "unknown_numbers": np.setdiff1d(self._numbers, self.row_numbers()).tolist(),
        }
