"""What a workbook would take in memory, found before its reader spends any.

The reader fills the whole rectangle around a sheet's cells and copies a shared string into each
cell that uses it. It ends the process if that does not fit, and a sheet's stated size may be wrong.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from weightd.core.threads import in_parallel
from weightd.errors import TooLarge, Unreadable, UnsupportedFormat
from weightd.formats.sheet_extent import extent
from weightd.limits import Limits
from weightd.memory import reserve

#: Starts the text that takes the place of a formula without a result. The cell's name follows.
UNCALCULATED = "#UNCALCULATED in "

_SMALL_RANGE = 1_000_000
_UNPACKED = "The workbook's size in bytes when unpacked"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_FORMULA_CELL = re.compile(
    rb'<c r="(\w+)"(?![^<>]* t="(?:str|e|b)")[^<>]*+>'
    rb"<f\b[^<>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v>([^<]*+)</v>)?</c>"
)
_STATED_COUNT = re.compile(rb"""\suniqueCount\s*=\s*["'][^"']*["']""")


def checked_archive(content: bytes, limits: Limits) -> tuple[io.BytesIO, bool]:
    """The workbook's XML parts, packed anew, so that the reader sees only what was measured.

    Also whether it may have merged cells, which cost the reader a second pass.
    """
    try:
        parts = _parts(content, limits)
        shared = [name for name in parts if name.lower().endswith("sharedstrings.xml")]
        strings = [text for name in shared for text in _SHARED_STRING.split(parts[name])[1:]]
        lengths = np.array([*map(len, strings), 0])
        recalculates = b'fullCalcOnLoad="1"' in parts["xl/workbook.xml"]
        sheets = {name: xml for name, xml in parts.items() if b"sheetData" in xml}

        def check() -> None:
            for xml in sheets.values():
                _check_sheet(xml, lengths, limits)

        def pack() -> tuple[io.BytesIO, bool]:
            with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
                for name, xml in parts.items():
                    if name in shared:
                        xml = _STATED_COUNT.sub(b"", xml, count=1)
                    if name in sheets and b"</f>" in xml:
                        xml = _with_marked_formulas(xml, recalculates)
                    archive.writestr(name, xml)
            output.seek(0)
            return output, any(b"mergeCell" in xml for xml in sheets.values())

        works: list[Callable[[], Any]] = [pack, check]
        packed: tuple[io.BytesIO, bool] = in_parallel(lambda work: work(), works)[0]
    except (*_DAMAGE, LookupError, OverflowError) as error:
        raise Unreadable(f"The workbook is damaged: {error}.") from None
    return packed


def _parts(content: bytes, limits: Limits) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [m for m in archive.infolist() if m.filename.endswith((".xml", ".rels"))]
        usual = {member.compress_type for member in members} <= {0, zipfile.ZIP_DEFLATED}
        if not usual or "xl/workbook.xml" not in archive.namelist():
            raise UnsupportedFormat("The zip file is no .xlsx workbook. Save it as .xlsx or CSV.")
        limits.require("max_body_bytes", size := sum(m.file_size for m in members), _UNPACKED)
        reserve(3 * size)
        return {m.filename: archive.open(m).read(m.file_size) for m in members}


def _check_sheet(xml: bytes, lengths: np.ndarray, limits: Limits) -> None:
    height, width, size = extent(np.frombuffer(bytearray(xml), np.uint8), lengths)
    if height < 0:
        raise ValueError("a sheet declares a document type, or a cell has no proper name")
    limits.require("max_columns", width, "The number of columns")
    limits.require("max_sheet_cells", height * width, "The number of cells in a sheet's range")
    limits.require("max_body_bytes", size, _UNPACKED)
    # A filled cell takes some 30 bytes of XML, and an empty one in the range as many of memory.
    if height * width > _SMALL_RANGE + len(xml):
        raise TooLarge(
            f"A sheet reaches to row {height:,} and column {width:,}, but is nearly empty. Delete "
            "the cells that lie far outside its table."
        )


def _with_marked_formulas(xml: bytes, recalculates: bool) -> bytes:
    """Programs that cannot calculate store nothing, or 0 for all and a request to calculate."""
    zeros = recalculates and all(
        cell[2] in (None, b"", b"0") for cell in _FORMULA_CELL.finditer(xml)
    )

    def marked(cell: re.Match[bytes]) -> bytes:
        if cell[2] and not zeros:
            return cell[0]
        return b'<c r="%s" t="str"><v>%s%s</v></c>' % (cell[1], UNCALCULATED.encode(), cell[1])

    return _FORMULA_CELL.sub(marked, xml)
