"""What CSV files and sheets share: from the cells under a header to a table."""

from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from weightd.errors import Invalid, listed
from weightd.formats.csv_output import unguarded
from weightd.formats.header import Header
from weightd.formats.numbers import looks_numeric, read_numbers
from weightd.formats.other_rows import data_rows
from weightd.formats.roles import NUMBER_COLUMN
from weightd.formats.table import Column, Table, unique_names
from weightd.formats.table_ends import RowLayout
from weightd.schema import Json


def grid_table(
    header: Header, columns: list[Column], layout: RowLayout, source: str, options: Json
) -> Table:
    """The rows of data, with notes on how they were read. `source` starts the notes."""
    if not columns or not len(columns[0]):
        raise Invalid("The data has a header but no rows.")
    notes = [f"Read as {source}."]
    if header.titles:
        notes.append(f"Rows above the header were taken for a title: {listed(header.titles, 3)}.")
    if layout.gaps:
        notes.append(f"Empty rows were skipped: {len(layout.gaps):,}.")
    names = unique_names(header.names or [f"x{place}" for place in range(len(columns))])
    table = Table(
        len(columns[0]),
        dict(zip(names, columns, strict=True)),
        from_file=True,
        decimal=options.get("decimal"),
        notes=notes,
        header_question=header.question,
        header_likely=header.likely,
    )
    if NUMBER_COLUMN in names:
        # The rows were downloaded from a model.
        for name in names:
            cells = table.values(name)
            if (plain := list(map(unguarded, cells))) != cells:
                table.cells[name] = plain if type(table.cells[name]) is list else pa.array(plain)
    table = data_rows(table, layout, options.get("skip_rows"))
    if header.names:
        return table
    # Without a header, numbers are matched by position, like vectors, and one column is the text.
    with suppress(Invalid):
        return replace(table, cells={}, block=read_numbers(table, names))
    if len(columns) == 1 and not any(map(looks_numeric, table.values("x0")[:1])):
        return replace(table, cells={"text": table.cells["x0"]}, bare_text=True)
    return table
