"""What a workbook would take in memory, found before its reader spends any.

The reader fills the whole rectangle around a sheet's cells and copies a shared string into each
cell that uses it. It ends the process if that does not fit, and a sheet's stated size may be wrong.
"""

import io
import re
import zipfile
import zlib
from functools import lru_cache, reduce
from xml.parsers import expat

import numpy as np

from weightd.errors import Invalid, Unreadable, UnsupportedFormat
from weightd.limits import Limits

_UNPACKED = "The workbook's size in bytes when unpacked"
_DAMAGE = (zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, RuntimeError, ValueError)
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_USE = re.compile(rb' t="s"[^<>]*><v>(\d{1,9})</v></c>')
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*+</f>(?:<v ?/>|<v></v>)?</c>')
_STATED_COUNT = re.compile(rb"""\suniqueCount\s*=\s*["'][^"']*["']""")


def checked_archive(content: bytes, limits: Limits) -> io.BytesIO:
    """The workbook's XML parts, packed anew, so that the reader sees only what was measured."""
    try:
        parts = _parts(content, limits)
        shared = [name for name in parts if name.lower().endswith("sharedstrings.xml")]
        strings = [text for name in shared for text in _SHARED_STRING.split(parts[name])[1:]]
        lengths = np.array([*map(len, strings), 0])
        for xml in parts.values():
            if b"sheetData" in xml:
                _check_sheet(xml, lengths, limits)
    except (*_DAMAGE, LookupError, OverflowError) as error:
        raise Unreadable(f"The workbook is damaged: {error}.") from None
    for name in shared:
        parts[name] = _STATED_COUNT.sub(b"", parts[name], count=1)
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    output.seek(0)
    return output


def _parts(content: bytes, limits: Limits) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [m for m in archive.infolist() if m.filename.endswith((".xml", ".rels"))]
        usual = {member.compress_type for member in members} <= {0, zipfile.ZIP_DEFLATED}
        if not usual or "xl/workbook.xml" not in archive.namelist():
            raise UnsupportedFormat("The zip file is no .xlsx workbook. Save it as .xlsx or CSV.")
        limits.require("max_body_bytes", sum(member.file_size for member in members), _UNPACKED)
        return {m.filename: archive.open(m).read(m.file_size) for m in members}


def _check_sheet(xml: bytes, lengths: np.ndarray, limits: Limits) -> None:
    height, width, shared = _extent(xml)
    limits.require("max_columns", width, "The number of columns")
    limits.require("max_sheet_cells", height * width, "The number of cells in a sheet's range")
    if b"<f>" in xml and (cell := _UNCALCULATED.search(xml)):
        raise Invalid(
            f"The formula in cell {cell[1][:12].decode()} was saved without its result. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    uses = np.array(_SHARED_USE.findall(xml), "S9").astype(np.int64)
    # A use that is written in an unusual way counts as the longest string.
    size = lengths.take(uses, mode="clip").sum() + max(0, shared - len(uses)) * lengths.max()
    limits.require("max_body_bytes", int(size), _UNPACKED)


def _extent(xml: bytes) -> tuple[int, int, int]:
    """The last row and column that hold something, and how many cells use a shared string."""
    row = column = height = width = shared = 0
    cell_row = ""

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cell_row, height, width, shared
        if ":" in tag:
            tag = tag.partition(":")[2]
        if tag == "c":
            reference = attributes.get("r", "")
            letters = reference.rstrip("0123456789")
            column = _column_number(letters[:8]) if letters else column + 1
            cell_row = reference[len(letters) :]
            shared += attributes.get("t") == "s"
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag in ("v", "is", "f"):
            height, width = max(height, int(cell_row or row)), max(width, column)

    def refuse(*declaration: object) -> None:
        raise ValueError("a sheet declares a document type")

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.StartDoctypeDeclHandler = refuse
    parser.Parse(xml, True)
    return height, width, shared


@lru_cache(maxsize=16_384)
def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + int(letter, 36) - 9, letters, 0)
