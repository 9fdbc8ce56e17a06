"""One pass over a sheet's XML for its true size, which the stated one need not be.

A sheet can have millions of cells, and a callback from an XML parser for each took most of the time
of reading it.
"""

from weightd.core.arrays import Bytes, Longs
from weightd.core.compiled import kernel, step

_OPEN, _CLOSE, _SLASH, _COLON, _EQUALS, _BANG, _ASK, _DASH, _BRACKET = b"<>/:=!?-]"
_QUOTE, _APOSTROPHE, _SPACE, _ZERO, _NINE, _A, _Z = b"\"' 09AZ"
_C, _R, _T, _S, _V, _F = b"crtsvf"
_ROW, _INLINE = int.from_bytes(b"row"), int.from_bytes(b"is")
_HUGE = 1 << 40


@step
def _after(xml: Bytes, place: int, sign: int, count: int) -> int:
    """The place after the next `>` that follows `count` of this sign."""
    run = 0
    while place < len(xml) and not (xml[place] == _CLOSE and run >= count):
        run = run + 1 if xml[place] == sign else 0
        place += 1
    return place + 1


@step
def _reference(xml: Bytes, place: int) -> tuple[int, int, int]:
    """The column and row of a name such as B7, with 0 for a part that it lacks, and its end."""
    column = row = 0
    while place < len(xml) and _A <= xml[place] & 0xDF <= _Z:
        column, place = min(26 * column + (xml[place] & 0x1F), _HUGE), place + 1
    while place < len(xml) and _ZERO <= xml[place] <= _NINE:
        row, place = min(10 * row + (xml[place] & 0xF), _HUGE), place + 1
    return column, row, place


@kernel
def extent(xml: Bytes, lengths: Longs) -> tuple[int, int, int]:
    """The last row and column that hold something, and the bytes of the shared strings in use.

    `lengths` has those of the shared strings. The row is -1 if the XML is not as a sheet's must be.
    """
    row = column = cell_row = height = width = size = place = 0
    shared, in_cell, longest, end = False, False, lengths.max(), len(xml) - 3
    while place < end:
        place += 1
        if xml[place - 1] != _OPEN:
            continue
        closes = xml[place] == _SLASH
        place += closes
        if xml[place] == _ASK:
            place = _after(xml, place, _ASK, 1)
            continue
        if xml[place] == _BANG:
            if _A <= xml[place + 1] & 0xDF <= _Z:
                return -1, 0, 0  # A document type can declare entities.
            place = _after(xml, place + 3, _DASH if xml[place + 1] == _DASH else _BRACKET, 2)
            continue
        tag = 0
        while place < end and xml[place] > _SPACE and xml[place] != _CLOSE and xml[place] != _SLASH:
            tag = 0 if xml[place] == _COLON else min(256 * tag + xml[place], _HUGE)
            place += 1
        if closes:
            in_cell = in_cell and tag != _C
            continue
        if in_cell and tag in (_C, _ROW):
            return -1, 0, 0  # The reader would pass over it, and so count differently.
        named_column = named_row = name = references = 0
        shared = shared and tag != _C
        while place < end and xml[place] != _CLOSE:
            sign, place = xml[place], place + 1
            if sign in (_QUOTE, _APOSTROPHE):
                if name == _R and tag in (_C, _ROW):
                    named_column, named_row, place = _reference(xml, place)
                    references += 1
                    if place >= end or xml[place] != sign or references > 1:
                        return -1, 0, 0
                elif name == _T and tag == _C:
                    shared = shared or (xml[place] == _S and xml[place + 1] == sign)
                while place < end and xml[place] != sign:
                    place += 1
                place, name = place + 1, 0
            elif sign > _SPACE and sign != _EQUALS:
                name = min(256 * name + sign, _HUGE)
        if tag == _ROW:
            row, column = named_row or row + 1, 0
        elif tag == _C:
            column, cell_row = named_column or column + 1, named_row or row
            in_cell = xml[place - 1] != _SLASH
        elif tag in (_V, _F, _INLINE):
            height, width = max(height, cell_row), max(width, column)
            if shared and tag == _V:
                letters, index, after = _reference(xml, place + 1)
                plain = not letters and after < len(xml) and xml[after] == _OPEN
                # An index that is written in an unusual way counts as the longest string.
                size += int(lengths[index] if plain and index < len(lengths) else longest)
    return height, width, size
