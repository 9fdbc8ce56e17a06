"""Excel workbooks (.xlsx): one sheet to a table."""

from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from weightd.errors import Invalid, Unreadable, listed, quoted, suggestion
from weightd.formats.grid import grid_table
from weightd.formats.header import SAMPLE, filled, find_header
from weightd.formats.table import Column, Table, name_key, plain_number
from weightd.formats.table_ends import RowLayout
from weightd.formats.wide_rows import number_columns
from weightd.formats.workbook_sizes import UNCALCULATED, checked_archive
from weightd.limits import Limits
from weightd.schema import Json

_Place = tuple[int, int]


def read_workbook(content: bytes, options: Json, limits: Limits) -> Table:
    archive, merged = checked_archive(content, limits)
    try:
        sheet = _choose(CalamineWorkbook.from_filelike(archive), options.get("sheet"), merged)
        records = sheet.to_python(preserve_errors=True, empty_as_none=True)
        merges, corner = sheet.merged_cell_ranges if merged else [], sheet.start or (0, 0)
    except BaseException as error:
        # A panic of the reader is no Exception, and its class cannot be imported.
        panic = type(error).__name__ == "PanicException"
        if panic or isinstance(error, CalamineError | ValueError | OverflowError):
            raise Unreadable(f"The workbook is damaged: {error}.") from None
        raise
    # Lines count from the top of the sheet, as `header_row` does.
    head = [[None]] * corner[0] if "header_row" in options else []
    count = SAMPLE + options.get("header_row", 0)
    header = find_header(head + [list(map(_cell, record)) for record in records[:count]], options)
    records, top = records[header.end - len(head) :], corner[0] + header.end - len(head)
    _fill_merged(records, merges, top, corner[1])
    empty = [place for place, row in enumerate(records) if not (filled(row[:1]) or filled(row))]
    rows = [records[place] for place in np.delete(np.arange(len(records)), empty).tolist()]
    shape = RowLayout([place - count for count, place in enumerate(empty)])
    table = grid_table(header, _columns(rows), shape, f"the sheet {quoted(sheet.name)}", options)
    table.faults = _uncalculated(table)
    return table


def _fill_merged(
    records: list[list[Any]], merges: list[tuple[_Place, _Place]], top: int, left: int
) -> None:
    """A cell that is merged over several rows holds for each. `top` and `left` place `records`."""
    done: dict[int, int] = {}
    for (first, column), (last, _) in sorted(merges):
        first, last, column = first - top, min(last - top, len(records) - 1), column - left
        # Overlapping merges, which only a damaged file has, would take quadratic time.
        if done.get(column, -1) < first < last and 0 <= column < len(records[0]):
            for row in records[first + 1 : last + 1]:
                row[column] = records[first][column]
            done[column] = last


def _uncalculated(table: Table) -> dict[str, str]:
    faults = {}
    for name, column in table.cells.items():
        cells = column if isinstance(column, list) else ()
        if found := [c for c in cells if type(c) is str and c.startswith(UNCALCULATED)]:
            faults[name] = (
                f"The formula in cell {found[0].removeprefix(UNCALCULATED)[:12]} was saved without "
                f"its result. Cells like this in the column {quoted(name)}: {len(found):,}. Open "
                "the workbook in a spreadsheet program and save it again, or name the column in "
                "`ignore`."
            )
    return faults


def _choose(book: CalamineWorkbook, wanted: str | None, merged: bool) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        known = [sheet.name for sheet in sheets]
        alike = [name for name in known if name_key(name) == name_key(wanted)]
        if not (names := [wanted] if wanted in known else alike):
            raise Invalid(f"There is no sheet {quoted(wanted)}. {suggestion(wanted, known)}")
    loaded = (book.get_sheet_by_name(name, load_merged_cells=merged) for name in names)
    used = (sheet for sheet in loaded if sheet.height)
    if (sheet := next(used, None)) is None:
        raise Invalid("The data has no rows: the sheet is empty.")
    if next(used, None) is not None:
        raise Invalid(
            f"Several sheets hold data. Set the option sheet=NAME to one of {listed(names)}."
        )
    return sheet


def _columns(rows: list[list[Any]]) -> list[Column]:
    places = range(len(rows[0]) if rows else 0)
    numbers = number_columns(rows, places) if rows else {}
    return [numbers[p] if p in numbers else _column([row[p] for row in rows]) for p in places]


def _column(cells: list[Any]) -> Column:
    if set(map(type, cells)) <= {float, int, type(None)}:
        return np.array(cells, np.float64)
    return list(map(_cell, cells))


def _cell(cell: Any) -> Any:
    """A JSON value. Dates and errors such as #DIV/0! become the words that a CSV file has."""
    if isinstance(cell, float):
        return plain_number(cell)
    if isinstance(cell, str | int | None):
        return cell
    return cell.value if isinstance(cell, CellError) else str(cell)
