"""Rows that are typed on the command line, or come as lines of standard input."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from weightd.cli.failure import Failure


def is_file(argument: str) -> bool:
    return os.path.isfile(argument)  # noqa: PTH113 (Path fails on a long text)


def input_lines() -> list[str]:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure("Standard input is not UTF-8 text. For a data file, use --file -.") from None
    return re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r")) if text else []


def body_of(inputs: Sequence[str], described: list[dict[str, Any]]) -> dict[str, Any]:
    """The model's `described` inputs say whether "1,2" is a text."""
    if any(column["datatype"] == "BYTES" for column in described):
        return {"texts": list(inputs)}
    return {"vectors": [numbers_in(text, row) for row, text in enumerate(inputs, 1)]}


def numbers_in(text: str, row: int = 1) -> list[float | None]:
    try:
        return [float(cell) if cell else None for cell in re.split(r"\s*,\s*|\s+", text.strip())]
    except ValueError:
        advice = "For a table with a header, use --file."
        raise Failure(f"Row {row} is not numbers between commas: {text[:60]!r}. {advice}") from None
