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
from weightd.formats.json_data import matrix_of
from weightd.formats.json_text import parse_json
from weightd.formats.table import require_shape
from weightd.limits import Limits

PIECE = 1 << 16
_START = re.compile(r'"vectors"\s*+:\s*+\[(?=\s*+\[)')
_LONG = 64 * PIECE
_LIST = re.compile(r'"(texts|rows)"\s*+:\s*+\[')
_BETWEEN_ITEMS = {
    "texts": re.compile(r'(?<!\\)"\s*+,(?=\s*+")'),
    "rows": re.compile(r"\}\s*+,(?=\s*+\{)"),
}
_END = re.compile(r"\]\s*+\]")
_BETWEEN_ROWS = re.compile(r"\]\s*+,(?=\s*+\[)")


def parse_document(text: str, limits: Limits) -> Any:
    """What `parse_json` gives, but perhaps with an array as `vectors`."""
    if len(text) > PIECE and (start := _START.search(text)):
        try:
            return _with_array(text, start.end(), limits)
        except (ValueError, Invalid, Unreadable):
            pass  # Anything but a plain matrix: the usual way reads it, or names the fault.
    elif _LONG < len(text) <= limits.max_cells and (start := _LIST.search(text, 0, PIECE)):
        with suppress(ValueError, Unreadable):
            return _with_list(text, start[1], start.end(), limits)
    return parse_json(text, limits)


def _with_list(text: str, key: str, start: int, limits: Limits) -> Any:
    """A piece that parses was cut between two items. From the first that does not, all is one."""
    head, items = text[:start], []
    if parse_json(f"{head}]}}", limits).get(key) != []:
        raise ValueError("not the document's own list")
    # Two brackets make the depth that of the document.
    with suppress(Unreadable, ValueError):
        while gap := _BETWEEN_ITEMS[key].search(text, start + PIECE):
            (piece,) = parse_json(f"[[{text[start : gap.start() + 1]}]]", limits)
            items += piece
            start = gap.end()
    document = parse_json(head + (rest := text[start:]), limits)
    if f'"{key}"' in rest:
        raise ValueError("perhaps the key stands twice")
    return document | {key: items + document[key]}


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
