"""Options that say how to read a file and which column is what."""

from typing import Any

from marshmallow import Schema, fields

from weightd.formats.delimited import DELIMITERS
from weightd.schema import described, one_of


class Names(fields.List[str]):
    """Column names as a list, or as one string that may hold several between commas."""

    def __init__(self, about: str) -> None:
        super().__init__(fields.String(), **described(about))

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return super()._deserialize([value] if isinstance(value, str) else value, *args, **kwargs)


class FileOptions(Schema):
    delimiter = one_of("What separates a file's cells. Detected if absent.", *DELIMITERS)
    decimal = one_of("The decimal mark, for files where it is ambiguous.", "point", "comma")
    sheet = fields.String(**described("The sheet of a workbook, if several hold data."))
    header = fields.Boolean(**described("Whether a file's first row names its columns."))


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
