"""Cells that hold labels: lists of them, and notes on labels that may not be what was meant."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from weightd.core.labels import number_key, spelling
from weightd.errors import Invalid, listed, quoted
from weightd.formats.table import name_key

_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d++)?"""
_LIST = re.compile(rf"\s*+[\[({{](?:[\s,]*+(?:{_ITEM}))*+[\s,]*+[\])}}]\s*+")
_SEPARATORS = "|;,#"


def written_list(cell: str) -> list[Any] | None:
    """The items of a list as Python, JSON or numpy print it. None for any other text."""
    if not _LIST.fullmatch(cell) or (cell.lstrip()[0] != "[" and not re.search("['\"]", cell)):
        return None
    items = re.findall(_ITEM, cell)
    return [_unquoted(item) if item[0] in "'\"" else item for item in items]


def _unquoted(item: str) -> str:
    def plain(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else escape[2]

    text = re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", plain, item[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def refuse_indicators(rows: list[list[Any]], name: str) -> None:
    """Rows of 0 and 1 would give every row the two labels 0 and 1."""
    width = len(rows[0])
    if width < 2 or any(len(row) != width for row in rows):
        return
    distinct = {tuple(map(spelling, row)) for row in rows}
    flags = all({"0", "1"}.issuperset(row) or {"true", "false"}.issuperset(row) for row in distinct)
    if flags and (len(distinct) > 1 or any(len(set(row)) < width for row in distinct)):
        raise Invalid(
            f"The column {quoted(name)} holds rows of 0 and 1, such as {quoted(rows[0])}. Give "
            "each row the list of its labels instead, such as [0, 2] for [1, 0, 1]."
        )


def label_key(label: str) -> str:
    """Equal for labels that look alike."""
    return name_key(label).rstrip(".")


def label_notes(labels: Iterable[Any], multi_label: bool) -> list[str]:
    """Labels such as "Food" and "food." stay two: only their owner knows if they are one."""
    texts = [label for label in dict.fromkeys(labels) if isinstance(label, str)]
    groups, notes = defaultdict(list), []
    for label in {spelling(text): text for text in texts}.values():
        groups[label_key(label)].append(label)
    if alike := [label for group in groups.values() if len(group) > 1 for label in group]:
        notes.append(f"These labels look alike, but were kept apart: {listed(alike)}.")
    for sign in "" if multi_label else _SEPARATORS:
        if joined := [it for it in texts if sign in it.strip(sign + " ") and not number_key(it)]:
            notes.append(
                f"{listed(joined, 3)}: each was taken for one label. If they join several, set the "
                f"option label_separator to {sign!r}."
            )
            break
    return notes
