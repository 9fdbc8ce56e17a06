"""Which sign separates a file's cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from weightd.errors import Invalid, quoted
from weightd.formats.column_types import names_text
from weightd.formats.header import SAMPLE, names_a_role, usual_width
from weightd.formats.numbers import is_missing, looks_numeric

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}

_HEAD = 1 << 21
csv.field_size_limit(_HEAD + 1)
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_QUOTED = r'"(?:[^"\\]++|\\.|"")*+"?'
_TOKEN = re.compile(rf"{_QUOTED}|[^ \t]+")
_SPACES_OR_QUOTED = re.compile(rf"{_QUOTED}|[ \t]+", re.DOTALL)
_COMMENTS = re.compile(r"(?:^#[ \t][^\n]*+\n?)++", re.MULTILINE)
_COMMENT_SIGN = re.compile(r"^#[ \t]+", re.MULTILINE)


def head_of(text: str) -> str:
    """Enough to judge the layout by: 64 kB, or 2 MB if lines are long or cells are quoted."""
    short = text[: 1 << 16]
    return short if short.count("\n") > 10 and '"' not in short else text[:_HEAD]


def first_records(
    head: str, delimiter: str, count: int = SAMPLE
) -> tuple[list[list[str]], list[int]]:
    """The records, and where each ends."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(head):
            end = line.end()
            yield line[0]

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    found = [(record, end) for record in islice(reader, count)]
    return [record for record, _ in found], [place for _, place in found]


def detect_delimiter(head: str) -> str:
    """The one that cuts most records into the same number of cells; ties go to the rarer sign."""
    if _has_columns_between_spaces(head):
        return "space"

    def regularity(name: str) -> float:
        records = first_records(head, DELIMITERS[name])[0]
        width, share = usual_width(records)
        named = any(len(record) > 1 and names_a_role(record) for record in records[:10])
        first = next(filter(None, records), [])
        if not named and len(first) == 1 and _is_one_column(records, DELIMITERS[name]):
            return 0
        # A header of several names counts even if no row fits it, so that the rows get the blame.
        return named + (share if width > 1 else 0.01 * (len(first) > 1))

    signs = [name for name, sign in DELIMITERS.items() if sign != " " and sign in head]
    scores = {name: regularity(name) for name in signs}
    best = max(scores, key=scores.__getitem__, default="tab")
    return best if scores.get(best) else "tab"


def spaces_as_tabs(text: str) -> str:
    """Each run of spaces between cells as one tab. Comments at the top may hold the header."""
    top = len(text) - len(_COMMENTS.sub("", text, 1)) if text.startswith("#") else 0
    text = _COMMENT_SIGN.sub("", text[:top]) + _COMMENTS.sub("", text[top:])
    if '"' not in text:
        return "\n".join(["\t".join(line.split()) for line in text.splitlines()])

    def replaced(found: re.Match[str]) -> str:
        if found[0].startswith('"'):
            return found[0]
        around = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        return "" if any(sign in "\r\n" for sign in around) else "\t"

    return _SPACES_OR_QUOTED.sub(replaced, text)


def _has_columns_between_spaces(head: str) -> bool:
    """Texts have spaces too, so the cells must be numbers or quoted. Asks if that leaves doubt."""
    lines = [_COMMENT_SIGN.sub("", it[0]).strip() for it in islice(_LINE.finditer(head), 20)]
    if not (lines := list(filter(None, lines))) or not any(" " in line for line in lines):
        return False
    records = [_TOKEN.findall(line) if '"' in line else line.split() for line in lines]
    width = max(
        Counter(map(len, records[1:] or records)).items(), key=lambda it: it[::-1], default=(0,)
    )[0]
    start = next((place for place, record in enumerate(records) if len(record) == width), 0)
    rows = [record for record in records[start:] if len(record) == width]
    if width < 2 or len(rows) < 0.7 * (len(records) - start - 1):
        return False
    above = records[start - 1] if start else []
    unquoted = [cell for row in (above, *rows) for cell in row if cell[0] + cell[-1] != '""']
    punctuated = (
        re.search("[,;|]$", c) or (re.search("[,;|]", c) and not looks_numeric(c)) for c in unquoted
    )
    tabs = [line.count("\t") for line in lines[start:]]
    tabbed = any(tabs) and (0 < tabs[-1] == width - 1 or len(set(tabs)) == 1 or '"' in head)
    if tabbed or any(punctuated) or (len(above) == 1 and above[0] in unquoted):
        return False
    columns = list(zip(*rows[1:] or rows, strict=True))
    words = sum(
        not all(c[0] == '"' or looks_numeric(c) or is_missing(c) for c in it) for it in columns
    )
    if 2 * words > width:
        return False
    if 2 * words == width or all(looks_numeric(" ".join(row)) for row in rows[1:] or rows):
        raise Invalid(
            f"Lines such as {quoted(' '.join(rows[-1]))} may hold one cell or {width}. Set the "
            "option delimiter=space for several columns, or delimiter=tab for one."
        )
    return True


def _is_one_column(records: list[list[str]], delimiter: str) -> bool:
    """Whether a lone first cell names numbers or texts with unquoted commas, and is no title."""
    first, *rest = filter(None, records)
    if any(record[0].strip().lower() == "text" for record in (first, *rest[:4])):
        return True
    if all(looks_numeric(delimiter.join(record)) for record in rest):
        return True
    cells = [cell for record in rest for cell in record]
    if delimiter != "," or any(map(looks_numeric, cells)):
        return False
    prose = sum(" " in cell for cell in cells) > len(cells) / 2
    return names_text(first[0]) or (prose and len(set(map(len, rest[-10:]))) > 1)
