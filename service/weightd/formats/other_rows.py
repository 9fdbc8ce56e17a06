"""Rows that are not data: a second header, units, totals and footers.

They stand at a table's ends, and are found by how they differ from the other rows. One that cannot
be data is skipped with a note. One that could be is named in a question.
"""

import re
from collections.abc import Sequence

import numpy as np

from weightd.errors import Invalid, listed, quoted
from weightd.formats.table import UNNAMED, Table
from weightd.formats.table_ends import COLUMNS, Finding, RowLayout, Rows, TableEnds

KEEP_ALL = "none"

_SPAN = re.compile(r"(-?[1-9]\d{0,11})(?:\s*(?::|\.\.|-)\s*(-?[1-9]\d{0,11}))?")


def data_rows(table: Table, layout: RowLayout, skip_rows: list[str] | None) -> Table:
    """The table without the rows that are not data. Refuses any ragged row that is left."""
    skipped = dict.fromkeys(_named_rows(skip_rows or [], table.size))
    findings: dict[int, Finding] = {}
    if skip_rows != [KEEP_ALL]:
        findings = dict.fromkeys(_repeated_headers(table), Finding("a repeat of the header", True))
        places = Rows(table.size, frozenset([*skipped, *findings]))
        if len(places) > 1:
            findings |= TableEnds(table, layout, places).findings()
    certain = {row: it.what for row, it in sorted(findings.items()) if it.certain}
    doubtful = {row: it.what for row, it in sorted(findings.items()) if not it.certain}
    if ragged := sorted(layout.ragged.keys() - {*skipped, *certain}):
        raise ragged_error([(row, *layout.ragged[row]) for row in ragged], table.names, layout)
    if doubtful and skip_rows is None:
        rows = ",".join(str(row + 1) for row in doubtful)
        table.row_question = (
            f"Some rows may not be data: {_described(table, doubtful)}. Set the option "
            f"skip_rows={rows} to skip them, or skip_rows={KEEP_ALL} if every row is data."
        )
    if certain:
        table.warnings.append(f"Rows that are not data were skipped: {_described(table, certain)}.")
        table.notes.append(table.warnings[-1])
    return _without(table, [*skipped, *certain], len(skipped))


def without_named_rows(table: Table, skip_rows: list[str]) -> Table:
    rows = _named_rows(skip_rows, table.size)
    return _without(table, rows, len(set(rows)))


def ragged_error(
    rows: list[tuple[int, int, int]], names: Sequence[str], layout: RowLayout, more: bool = False
) -> Invalid:
    """`rows` has each one's place, number of cells and line."""
    shown = [f"Row {row + 1} (line {line}) has {cells} cells" for row, cells, line in rows[:3]]
    advice = "Complete or remove them"
    if rows[0][1] > len(names):
        advice = f"Quote the cells that hold {layout.delimiter!r}"
    return Invalid(
        f"{'; '.join(shown)}, but there are {len(names)} columns ({listed(names, 4)}). Rows like "
        f"this: {len(rows):,}{' or more' if more else ''}. {advice}, or name rows that are not "
        "data in the option skip_rows, or the header's line in header_row."
    )


def _without(table: Table, rows: list[int], asked: int) -> Table:
    if not rows:
        return table
    if asked:
        table.notes.append(f"Rows that `skip_rows` names were skipped: {asked:,}.")
    if not len(kept := np.delete(np.arange(table.size), rows)):
        raise Invalid("The data has no rows but those that were skipped.")
    return table.take(kept)


def _named_rows(entries: list[str], size: int) -> list[int]:
    if entries in ([], [KEEP_ALL]):
        return []
    named = np.zeros(size, np.bool_)
    for part in ",".join(entries).split(","):
        ends = (
            [int(end) for end in span.groups(span[1])]
            if (span := _SPAN.fullmatch(part.strip()))
            else []
        )
        places = [end - 1 if end > 0 else size + end for end in ends]
        if not places or not 0 <= places[0] <= places[1] < size:
            raise Invalid(
                f"`skip_rows` takes rows from 1 to {size:,} under the header, such as 1, 1:3, or "
                f"-1 for the last; not {quoted(part)}."
            )
        named[places[0] : places[1] + 1] = True
    return np.flatnonzero(named).tolist()


def _described(table: Table, rows: dict[int, str]) -> str:
    first = table.take(np.array(list(rows)[:3]), table.names[:COLUMNS])
    cells = zip(*map(first.values, first.names), strict=True)
    shown = [
        f"row {row + 1} ({listed((c for c in own if c not in (None, '')), 3)}), as {what}"
        for (row, what), own in zip(rows.items(), cells, strict=False)
    ]
    return "; ".join(shown) + (f"; and {len(rows) - 3:,} more" if len(rows) > 3 else "")


def _repeated_headers(table: Table) -> list[int]:
    """Files that were joined end to end repeat their header, perhaps with its byte order mark."""
    names = [name for name in table.names[:COLUMNS] if not name.startswith(UNNAMED)]
    if len(names) < 2 or (table.header_question and not table.header_likely):
        return []
    rows = table.rows_holding(names[1], names[1])
    if not len(rows):
        return []
    found = table.take(rows, names)
    cells = zip(*map(found.values, names), strict=True)
    same = ([str(cell).strip("\ufeff ") for cell in row] == names for row in cells)
    return [row for row, flag in zip(rows.tolist(), same, strict=True) if flag]
