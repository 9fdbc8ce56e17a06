"""Stored rows as the objects that replies show, and that `train` takes again."""

from collections.abc import Iterable

from weightd.core.network import results_of
from weightd.core.online.replay_buffer import Stored
from weightd.formats.matching import table_of
from weightd.formats.roles import NUMBER_COLUMN
from weightd.schema import Json


def objects_of(part: Stored) -> list[Json]:
    table = table_of(part.data)
    cells = {name: table.values(name) for name in table.names}
    return results_of(**{NUMBER_COLUMN: part.row_numbers.tolist()} | cells)


def by_number(parts: Iterable[Stored]) -> dict[int, Json]:
    return {row[NUMBER_COLUMN]: row for part in parts for row in objects_of(part)}
