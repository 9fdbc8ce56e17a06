"""JSON and JSON Lines to Python values, within the limits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from weightd.errors import Unreadable, quoted
from weightd.limits import Limits

_DEFAULT_LIMITS = Limits()
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_OTHER = bytes(set(range(256)) - set(b'[]{}",'))


def parse_json(text: str, limits: Limits = _DEFAULT_LIMITS) -> Any:
    _check_size(text, limits)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise _refusal(f"The body is not valid JSON: {error}", error) from None


def parse_lines(text: str, limits: Limits, piece_length: int) -> Iterator[list[Any]]:
    """A value for each line that is not blank, for about so many characters at a time."""
    sign, start, number = _line_end(text), 0, 0
    while start < len(text):
        end = text.find(sign, start + piece_length) % (len(text) + 1)
        _check_size(piece := text[start:end], limits)
        values = []
        for line in piece.split(sign):
            number += 1
            try:
                if line and not line.isspace():
                    values.append(orjson.loads(line))
            except orjson.JSONDecodeError as error:
                raise _refusal(f"Line {number} is not valid JSON: {error.msg}", error) from None
        yield values
        start = end + 1


def has_lines(text: str) -> bool:
    """Whether one JSON value ends a line and another starts the next, as no document allows."""
    if (sign := _line_end(text)) not in text:
        return False
    end = text.find(sign, len(text[:1000]) - len(text[:1000].lstrip()))
    before, after = text[max(0, end - 100) : end], text[end : end + 100]
    return end > 0 and before.rstrip()[-1:] + after.lstrip()[:1] in ("}{", "][")


def _line_end(text: str) -> str:
    return "\n" if "\n" in text else "\r"


def _refusal(reason: str, error: orjson.JSONDecodeError) -> Unreadable:
    return Unreadable(f"{reason}, at {quoted(error.doc[error.pos : error.pos + 20])}.")


def _check_size(text: str, limits: Limits) -> None:
    """Measure nesting and count values from the punctuation outside strings."""
    many = len(text) > limits.max_cells
    short = len(text) < 200_000 and not many
    if short and text.count("[") + text.count("{") <= limits.max_json_depth:
        return
    content = text.encode()
    if "\\" in text:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(content.translate(None, _OTHER if many else _OTHER + b","), np.uint8)
    marks = marks[~np.logical_xor.accumulate(marks == ord('"'))]
    depth = _STEPS[marks].cumsum(dtype=np.int32).max(initial=0)
    limits.require("max_json_depth", int(depth), "The depth of nesting in the JSON")
    limits.require("max_cells", int(np.count_nonzero(marks == ord(","))), "The number of values")
