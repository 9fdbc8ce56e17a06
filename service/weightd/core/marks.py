"""Unicode normalization sorts each run of combining marks, in time that grows with its square."""

import re
import unicodedata
from functools import cache

# What Unicode's stream-safe text format allows. No language needs more.
_MOST_MARKS = 30
_HARMLESS_LENGTH = 256


@cache
def _runs() -> re.Pattern[str]:
    """Some letters, such as the halfwidth sound marks, become marks only when decomposed."""
    signs = map(chr, (*range(0x300, 0x3100), *range(0xA000, 0xAC00), *range(0xFB00, 0x1F000)))
    marks = "".join(s for s in signs if unicodedata.combining(unicodedata.normalize("NFKD", s)[0]))
    return re.compile(f"([{marks}]{{{_MOST_MARKS}}})[{marks}]+")


# Far quicker to search for than the marks themselves: that many signs in a row from their blocks.
_SUSPECT = re.compile("[\u0300-\u30ff\ua000-\uabff\ufb00-\U0001efff]" + f"{{{_MOST_MARKS + 1}}}")


def without_long_marks(text: str) -> str:
    """The text with each run of marks cut to a length that normalizes quickly."""
    if len(text) <= _HARMLESS_LENGTH or not _SUSPECT.search(text):
        return text
    return _runs().sub(r"\1", text)
