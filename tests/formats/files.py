"""Writing rows in each format, and reading them as a `train` call does."""

import io

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from tests.samples import as_csv
from weightd.formats.matching import match_columns
from weightd.formats.reader import Body, open_body
from weightd.formats.roles import assign_roles
from weightd.limits import Limits

LIMITS = Limits()


def as_workbook(**sheets):
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(output := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return output.getvalue()


def as_parquet(columns, **options):
    pq.write_table(pa.table(columns), output := io.BytesIO(), **options)
    return output.getvalue()


def objects(header, rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


WRITERS = {
    "csv": as_csv,
    "tsv": lambda header, rows: as_csv(header, rows, delimiter="\t"),
    "semicolons": lambda header, rows: as_csv(header, rows, delimiter=";"),
    "json": lambda header, rows: orjson.dumps({"rows": objects(header, rows)}),
    "columns": lambda header, rows: orjson.dumps({"columns": header, "vectors": rows}),
    "lines": lambda header, rows: b"\n".join(map(orjson.dumps, objects(header, rows))),
    "xlsx": lambda header, rows: as_workbook(Data=[header, *rows]),
    "parquet": lambda header, rows: as_parquet(pa.Table.from_pylist(objects(header, rows))),
}


def table(content, media_type="", limits=LIMITS, **options):
    if not isinstance(content, bytes):
        content = content.encode() if isinstance(content, str) else orjson.dumps(content)
    return open_body(Body(content, media_type), limits).table(options)


def read(content, columns=None, limits=LIMITS, **options):
    """A dataset, in the roles of `columns` or in those that training would give it."""
    found = table(content, limits=limits, **options)
    return match_columns(found, columns or assign_roles(found, options, None)[0], options, limits)
