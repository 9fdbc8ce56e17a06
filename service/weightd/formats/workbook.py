"""Excel workbooks (.xlsx): one sheet to a table."""

from collections.abc import Sequence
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
from weightd.formats.header import SAMPLE, file_table, filled, find_header
from weightd.formats.table import Column, Table, name_key, plain_number
from weightd.formats.workbook_sizes import checked_archive
from weightd.limits import Limits
from weightd.schema import Json


def read_workbook(content: bytes, options: Json, limits: Limits) -> Table:
    archive = checked_archive(content, limits)
    try:
        sheet = _choose(CalamineWorkbook.from_filelike(archive), options.get("sheet"))
        records = sheet.to_python(preserve_errors=True, empty_as_none=True)
    except BaseException as error:
        # A panic of the reader is no Exception, and its class cannot be imported.
        panic = type(error).__name__ == "PanicException"
        if panic or isinstance(error, CalamineError | ValueError | OverflowError):
            raise Unreadable(f"The workbook is damaged: {error}.") from None
        raise
    head = [list(map(_cell, record)) for record in records[:SAMPLE]]
    header = find_header(head, options.get("header"))
    rows = [row for row in records[header.end :] if filled(row[:1]) or filled(row)]
    columns = [_column(cells) for cells in zip(*rows, strict=True)]
    skipped = len(records) - header.end - len(rows)
    source = f"the sheet {quoted(sheet.name)}"
    return file_table(header, columns, source, skipped, options.get("decimal"))


def _choose(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        known = [sheet.name for sheet in sheets]
        alike = [name for name in known if name_key(name) == name_key(wanted)]
        if not (names := [wanted] if wanted in known else alike):
            raise Invalid(f"There is no sheet {quoted(wanted)}. {suggestion(wanted, known)}")
    loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    used = (sheet for sheet in loaded if sheet.height)
    if (sheet := next(used, None)) is None:
        raise Invalid("The data has no rows: the sheet is empty.")
    if next(used, None) is not None:
        raise Invalid(f"Several sheets hold data. Add sheet=NAME, one of {listed(names)}.")
    return sheet


def _column(cells: Sequence[Any]) -> Column:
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
