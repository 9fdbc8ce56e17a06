"""fastText's training files: a text on each line, with labels such as `__label__spam` in it."""

import re

from weightd.formats.table import Table, require_shape
from weightd.limits import Limits

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
# A CSV file can have such labels too, with a delimiter between them and the text.
_FIRST_LINE = re.compile(
    r"\s*+(__label__[^\s,;]++,?\s|[^\t\n]*? __label__[^\s,;]++ *+\r?$)", re.MULTILINE
)


def is_fasttext(text: str) -> bool:
    return "__label__" in (head := text[: 1 << 16]) and bool(_FIRST_LINE.match(head))


def read_fasttext(text: str, limits: Limits) -> Table:
    """If any line has several labels, every row gets a list."""
    require_shape(text.count("\n"), 2, limits)
    texts, labels = [], []
    for line in text.split("\n" if "\n" in text else "\r"):
        if line and not line.isspace():
            parts = _LABEL.split(line)
            texts.append(" ".join(filter(None, map(str.strip, parts[::2]))).removeprefix(", "))
            labels.append([label.removesuffix(",") for label in parts[1::2]])
    several = max(map(len, labels)) > 1
    answers = (
        {"labels": labels} if several else {"label": [own[0] if own else None for own in labels]}
    )
    notes = ["Read as a fastText file."]
    return Table(
        len(texts), {"text": texts, **answers}, bare_text=True, from_file=True, notes=notes
    )
