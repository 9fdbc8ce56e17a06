"""A large JSON body of `vectors`, `texts` or `rows`, read a piece at a time.

Parsed whole, every number would be a Python object at once, which takes several times the memory
of the array and keeps the garbage collector busy. And one long parse stops every other thread.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from weightd.errors import Invalid, Unreadable
from weightd.formats.json_data import gathered, matrix_of
from weightd.formats.json_text import parse_json
from weightd.formats.table import require_shape
from weightd.limits import Limits

PIECE = 1 << 16
_START = re.compile(r'"vectors"\s*+:\s*+\[(?=\s*+\[)')
#: From this many characters on, a list is read in pieces.
LONG = 64 * PIECE
_BARE_LIST = re.compile(r'\s*+\[\s*+(?=["{])')
_LIST = re.compile(r'"(texts|rows)"\s*+:\s*+\[')
_BETWEEN_ITEMS = {
    "texts": re.compile(r'(?<!\\)"\s*+,(?=\s*+")'),
    "rows": re.compile(r"\}\s*+,(?=\s*+\{)"),
}
_END = re.compile(r"\]\s*+\]")
_BETWEEN_ROWS = re.compile(r"\]\s*+,(?=\s*+\[)")


def parse_document(text: str, limits: Limits) -> Any:
    """What `parse_json` gives, but a long list may be an array or a `Table` already."""
    if len(text) > PIECE and '"vectors"' in text and (start := _START.search(text)):
        try:
            return _with_array(text, start.end(), limits)
        except ValueError, Invalid, Unreadable:
            pass  # Anything but a plain matrix: the usual way reads it, or names the fault.
    elif len(text) > LONG and (start := _LIST.search(text, 0, PIECE)):
        with suppress(ValueError, Unreadable):
            return _with_table(text, start[1], start.end(), limits)
    elif len(text) > LONG and (start := _BARE_LIST.match(text)):
        with suppress(ValueError, Unreadable):
            key = "rows" if text[start.end()] == "{" else "texts"
            return _with_table(text, key, start.end(), limits, bare=True)
    return parse_json(text, limits)


def _with_table(text: str, key: str, start: int, limits: Limits, bare: bool = False) -> Any:
    """A piece that parses was cut between two items. From the first that does not, all is one."""
    head, document = f'{{"{key}":[' if bare else text[:start], dict[str, Any]()
    if parse_json(f"{head}]}}", limits).get(key) != []:
        raise ValueError("not the document's own list")

    def pieces(start: int) -> Iterator[list[Any]]:
        # Two brackets make the depth that of the document.
        with suppress(Unreadable, ValueError):
            while gap := _BETWEEN_ITEMS[key].search(text, start + _piece_length(text, start)):
                (piece,) = parse_json(f"[[{text[start : gap.start() + 1]}]]", limits)
                yield piece
                start = gap.end()
        if f'"{key}"' in (rest := text[start:]):
            raise ValueError("perhaps the key stands twice")
        document.update(parse_json(head + rest + ("}" if bare else ""), limits))
        if bare and len(document) > 1:
            raise ValueError("more than a list")
        yield document[key]

    table = gathered(pieces(start), key, limits)
    return document | {key: table}


def _piece_length(text: str, start: int) -> int:
    """Each column costs time in each piece, so pieces of wide rows are longer."""
    first = text[start : start + PIECE].partition("}")[0]
    return PIECE * min(max(1, first.count('":') // 8), 64)


def _with_array(text: str, start: int, limits: Limits) -> Any:
    end = _END.search(text, start)
    if end is None or text.count('"vectors"') > 1:
        raise ValueError("not one matrix")
    document = parse_json(text[:start] + text[end.end() - 1 :], limits)
    if not isinstance(document, dict) or document.get("vectors") != []:
        raise ValueError("not the document's own matrix")
    blocks, rows = [], 0
    for piece in _pieces(text, start, end.start() + 1):
        if len(piece) > 100 * PIECE or any(sign in piece for sign in '"{tf'):
            raise ValueError("not rows of numbers")
        blocks.append(block := matrix_of(parse_json(f"[{piece}]", limits)))
        rows += len(block)
        require_shape(rows, block.shape[1], limits)
        if (np.abs(block) >= 2**53).any():
            raise ValueError("perhaps long ids, which floats would round")
    return document | {"vectors": np.concatenate(blocks)}


def _pieces(text: str, start: int, end: int) -> Iterator[str]:
    while gap := _BETWEEN_ROWS.search(text, start + PIECE, end):
        yield text[start : gap.start() + 1]
        start = gap.end()
    yield text[start:end]
