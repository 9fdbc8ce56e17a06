"""The one reader of every call's data: a body in any format to a table and options."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from weightd.errors import Invalid, Unreadable, UnsupportedFormat, listed, quoted
from weightd.formats.binary import gunzip, read_npy
from weightd.formats.delimited import read_delimited
from weightd.formats.fasttext import is_fasttext, read_fasttext
from weightd.formats.json_data import (
    DATA_KEYS,
    gathered,
    read_document,
    read_list,
    without_pandas_layout,
)
from weightd.formats.json_matrix import LONG, parse_document
from weightd.formats.json_text import has_lines, parse_lines
from weightd.formats.other_rows import without_named_rows
from weightd.formats.table import Table
from weightd.limits import Limits
from weightd.schema import Json

MEDIA_TYPES = {
    "application/json": "json",
    "application/x-ndjson": "lines",
    "application/jsonl": "lines",
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/x-npy": "npy",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
# What clients send when nobody told them the type. Windows calls CSV an Excel file.
_VAGUE_TYPES = {
    "",
    "text/plain",
    "application/csv",
    "application/zip",
    "application/x-parquet",
    "application/jsonlines",
    "application/x-jsonlines",
    "application/gzip",
    "application/x-gzip",
    "application/octet-stream",
    "application/vnd.ms-excel",
    "application/x-www-form-urlencoded",
}
_SIGNATURES = {b"\x93NUMPY": "npy", b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx"}
_JSON_START = re.compile(r'\s*(\{|\[\s*([]"[{0-9-]|$))')
_UTF8 = "UTF-8"
# What spreadsheets and editors save in. Rarer ones would win on short files by chance.
_ENCODINGS = [
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "cp949", "gb18030", "big5hkscs"),
    *("euc_jis_2004", "cp874", "koi8-r", "mac-roman", "cp850"),
    *(f"cp{page}" for page in range(1250, 1257)),
]
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(slots=True)
class Body:
    content: bytes
    media_type: str = ""
    charset: str | None = None
    #: What a form held beside its file.
    fields: Json = field(default_factory=dict)


@dataclass(slots=True)
class Upload:
    """A body's own options, and its table once all options are known (None if it has none)."""

    read: Callable[[Json], Table | None]
    options: Json = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def table(self, options: Json) -> Table | None:
        if (table := self.read(options)) is None:
            return None
        table.notes += self.notes
        # CSV files and sheets have skipped their rows already, as those may be ragged.
        if "skip_rows" in options and table.origins is None:
            return without_named_rows(table, options["skip_rows"])
        return table


def open_body(body: Body, limits: Limits, encoding: Any = None) -> Upload:
    """`encoding` is the option of that name, which is needed before the body's own are known."""
    content = unpacked(body.content, limits)
    form = _format_of(content, body.media_type)
    if not content:
        if body.content or (form != "json" and body.media_type in MEDIA_TYPES):
            raise Invalid("The data has no rows: the file is empty.")
        return Upload(lambda options: None)
    if form == "npy":
        return Upload(lambda options: read_npy(content, limits))
    if form == "parquet" or form == "xlsx":
        return Upload(lambda options: _read_packed(form, content, options, limits))
    text, encoding = decode(content, str(encoding) if encoding else body.charset)
    if form is None and _JSON_START.match(text):
        form = "json"
    if form == "lines" or (form == "json" and has_lines(text)):
        upload = Upload(lambda options: gathered(parse_lines(text, limits, LONG), None, limits))
    elif form == "json":
        upload = open_document(parse_document(text, limits), limits)
    elif is_fasttext(text):
        upload = Upload(lambda options: read_fasttext(text, limits))
    else:
        upload = Upload(lambda options: read_delimited(text, options, limits))
    if form not in ("json", "lines") or encoding != _UTF8:
        upload.notes.append(f"The encoding was taken to be {encoding}.")
    return upload


def _read_packed(form: str | None, content: bytes, options: Json, limits: Limits) -> Table:
    """These readers are large, and most processes never need them."""
    if form == "parquet":
        from weightd.formats.parquet import read_parquet

        return read_parquet(content, limits)
    from weightd.formats.workbook import read_workbook

    return read_workbook(content, options, limits)


def open_document(document: Any, limits: Limits) -> Upload:
    """Parsed JSON: an object with data and options, or a list of rows."""
    if isinstance(document, list):
        return Upload(lambda options: read_list(document, limits))
    if not isinstance(document, dict):
        raise Invalid(f"Send a JSON object, not {quoted(document)}.")
    document = without_pandas_layout(document)
    own = {key: value for key, value in document.items() if key not in DATA_KEYS}
    return Upload(lambda options: read_document(document, limits), own)


def unpacked(content: bytes, limits: Limits) -> bytes:
    return gunzip(content, limits) if content.startswith(b"\x1f\x8b") else content


def decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and its encoding, which is detected if it is not given and not UTF-8."""
    if encoding is None:
        # Plain letters in UTF-16 are valid UTF-8 too, with a NUL beside each.
        if b"\0" not in content[:2]:
            with suppress(UnicodeDecodeError):
                return content.decode().removeprefix("\ufeff"), _UTF8
        import chardet

        found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)
        if (encoding := found["encoding"]) is None:
            raise UnsupportedFormat(
                f"This is a file of the type {found['mime_type']}, not a table or text. Send CSV, "
                "JSON, .xlsx, Parquet or .npy."
            )
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
        text.encode()  # Some encodings let halves of surrogate pairs through.
    except LookupError:
        raise UnsupportedFormat(f"The encoding {quoted(encoding)} is unknown.") from None
    except ValueError as error:
        raise Unreadable(
            f"The file is not in {encoding}: {error}. Save it as UTF-8, or set the option "
            "`encoding`, for instance to windows-1252."
        ) from None
    return text, encoding


def _format_of(content: bytes, media_type: str) -> str | None:
    """None for text of a vague type."""
    if content.startswith(_OLD_OFFICE):
        raise UnsupportedFormat(
            "This is an .xls file or a workbook with a password. Save it as plain .xlsx or CSV."
        )
    if media_type in MEDIA_TYPES:
        return MEDIA_TYPES[media_type]
    if media_type not in _VAGUE_TYPES:
        raise UnsupportedFormat(
            f"The Content-Type {quoted(media_type)} is not supported. Send {listed(MEDIA_TYPES)}."
        )
    return next((form for start, form in _SIGNATURES.items() if content.startswith(start)), None)
