"""Options that say how to read a file and which column is what."""

from typing import Any

from marshmallow import Schema, fields, validate

from weightd.formats.delimiters import DELIMITERS
from weightd.schema import Whole, described, one_of


class Names(fields.List[str]):
    """Column names as a list, or as one string that may hold several between commas."""

    def __init__(self, about: str) -> None:
        super().__init__(fields.String(), **described(about))

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        entries = [value] if isinstance(value, str) or type(value) is int else value
        if isinstance(entries, list):
            entries = [str(entry) if type(entry) is int else entry for entry in entries]
        return super()._deserialize(entries, *args, **kwargs)


class FileOptions(Schema):
    delimiter = one_of("What separates a file's cells. Detected if absent.", *DELIMITERS)
    decimal = one_of("The decimal mark, for files where it is ambiguous.", "point", "comma")
    sheet = fields.String(**described("The sheet of a workbook, if several hold data."))
    header = fields.Boolean(**described("Whether a file's first row names its columns."))
    header_row = Whole(
        **described(
            "The line that does, from 1, if a title hides it.", validate=validate.Range(1, 1000)
        )
    )
    skip_rows = Names(
        "Rows under the header that are not data, such as `1`, `1:3`, or `-1` for the last. "
        "`none` keeps every row."
    )
    encoding = fields.String(
        **described("Of a text file, such as `windows-1252`. Detected if absent.")
    )


class RoleOptions(Schema):
    text_column = Names("Columns of text.")
    label_column = fields.String(**described("The column of labels."))
    target_column = Names("Columns of numbers to predict.")
    id_column = fields.String(**described("The column of ids, which results echo."))
    group_column = fields.String(**described("Rows that share this are held out together."))
    feature_columns = Names("The only input columns: names, or ranges such as `a:f` or `2:9`.")
    category_columns = Names("Columns of categories, even if they look like numbers or texts.")
    ignore = Names("Columns to leave out. They are not stored.")
    label_separator = fields.String(**described("What joins several labels in one cell."))
